// mandelbrot [FILE]: draws the Mandelbrot set on one thread, then with For, and compares the times.

#include <png.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <array>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <jobpool/jobpool.hpp>
#include <mutex>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace {

namespace fs = std::filesystem;
using Pixels = std::vector<std::array<png_byte, 3>>;

struct View {
  int width = 1280, height = 800, iterations = 2000;
  double real = -0.7436, imag = 0.1313, zoom = 1300;
};

// The hue shows how soon c = a + bi escapes, and the shade how near to the set it lies.
std::array<double, 3> Colour(double a, double b, double pixel_size, int iterations) {
  double x = 0, y = 0, dx = 0, dy = 0;  // z, and its derivative by c
  int n = 0;
  for (; x * x + y * y < 1e6; ++n) {
    if (n == iterations) return {};
    std::tie(dx, dy) = std::pair(2 * (x * dx - y * dy) + 1, 2 * (x * dy + y * dx));
    std::tie(x, y) = std::pair(x * x - y * y + a, 2 * x * y + b);
  }
  const double radius = std::hypot(x, y);
  const double distance = radius * std::log(radius) / std::hypot(dx, dy) / pixel_size;
  const double shade = std::isfinite(distance) ? std::tanh(std::sqrt(16 * distance)) : 0;
  const double hue = 3.2 * std::log(n + 6 - std::log2(std::log(radius)));
  const auto wave = [&](double phase) { return shade * (0.52 + 0.48 * std::cos(hue + phase)); };
  return {wave(0), wave(0.7), wave(1.4)};
}

// A pixel is the mean of four points. It depends on no other, so any thread gives the same bytes.
void DrawRow(const View& view, int row, Pixels& pixels) {
  const double size = 4 / view.zoom / view.width;
  for (int column = 0; column < view.width; ++column) {
    std::array<double, 3> sum{};
    for (const double down : {0.25, 0.75}) {
      for (const double right : {0.25, 0.75}) {
        const double a = view.real + (column + right - view.width / 2.0) * size;
        const double b = view.imag - (row + down - view.height / 2.0) * size;
        const auto colour = Colour(a, b, size, view.iterations);
        for (std::size_t i = 0; i < 3; ++i) sum[i] += colour[i];
      }
    }
    const int index = row * view.width + column;
    auto& pixel = pixels[static_cast<std::size_t>(index)];
    for (std::size_t i = 0; i < 3; ++i) pixel[i] = static_cast<png_byte>(sum[i] / 4 * 255);
  }
}

// Draws the rows with `loop`, and returns the seconds taken. On a terminal the progress is one line
// that changes; elsewhere it is a line for each quarter.
double Draw(const View& view, const std::string& label, Pixels& pixels, auto loop) {
  pixels.assign(static_cast<std::size_t>(view.width) * static_cast<std::size_t>(view.height), {});
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const int step = terminal ? 1 : 25;
  std::mutex mutex;
  int rows_done = 0, shown = 0;
  const auto start = std::chrono::steady_clock::now();
  loop([&](int row) {
    DrawRow(view, row, pixels);
    const std::lock_guard lock(mutex);
    const int percent = 100 * ++rows_done / view.height / step * step;
    if (std::exchange(shown, percent) == percent) return;
    const char end = terminal && percent < 100 ? '\r' : '\n';
    std::fprintf(stderr, "%s: %d%%%c", label.c_str(), percent, end);
  });
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

[[noreturn]] void CannotWrite(const fs::path& path, const std::string& why) {
  throw std::runtime_error("cannot write " + path.string() + ": " + why);
}

// The picture is written here and then renamed, so a run that fails leaves the old file as it was.
fs::path DraftOf(const fs::path& path) {
  return path.parent_path() / (".mandelbrot-" + std::to_string(getpid()));
}

// Follows links, and throws unless the file could be made or replaced.
fs::path CheckWritable(const fs::path& name) {
  std::error_code error;
  fs::path path = fs::weakly_canonical(name, error);
  if (error) CannotWrite(name, error.message());
  const fs::file_status old = fs::symlink_status(path, error);
  if (!path.has_filename() || (fs::exists(old) && !fs::is_regular_file(old))) {
    CannotWrite(name, "not a regular file");
  }
  if (fs::exists(old) && access(path.c_str(), W_OK) != 0) CannotWrite(name, std::strerror(errno));
  std::FILE* const draft = std::fopen(DraftOf(path).c_str(), "wbx");
  if (draft == nullptr) CannotWrite(name, std::strerror(errno));
  std::fclose(draft);
  fs::remove(DraftOf(path));
  return path;
}

void WritePng(const fs::path& path, const View& view, const Pixels& pixels) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.format = PNG_FORMAT_RGB;
  image.width = static_cast<png_uint_32>(view.width);
  image.height = static_cast<png_uint_32>(view.height);
  const fs::path draft = DraftOf(path);
  std::FILE* const file = std::fopen(draft.c_str(), "wbx");
  if (file == nullptr) CannotWrite(path, std::strerror(errno));
  std::error_code ignored;
  if (const fs::file_status old = fs::status(path, ignored); fs::exists(old)) {
    fs::permissions(draft, old.permissions(), ignored);
  }
  errno = 0;
  const bool written = png_image_write_to_stdio(&image, file, 0, pixels.data(), 0, nullptr) != 0 &&
                       std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  if (std::fclose(file) == 0 && written && std::rename(draft.c_str(), path.c_str()) == 0) return;
  const std::string why = errno != 0 ? std::strerror(errno) : image.message;
  fs::remove(draft, ignored);
  CannotWrite(path, why);
}

int Main(int argc, char** argv) {
  View view;
  std::string name = "mandelbrot.png";
  std::size_t workers = jobpool::AvailableCpus();
  CLI::App app("Draws the Mandelbrot set, and prints the speed-up over one thread.", "mandelbrot");
  app.option_defaults()->always_capture_default();
  app.add_option("FILE", name, "The PNG to write");
  app.add_option("-j,--jobs", workers, "Workers")->check(CLI::Range(1, 1024));
  app.add_option("--width", view.width, "In pixels")->check(CLI::Range(1, 8192));
  app.add_option("--height", view.height, "In pixels")->check(CLI::Range(1, 8192));
  app.add_option("--real", view.real, "The centre's real part")->check(CLI::Range(-2.0, 2.0));
  app.add_option("--imag", view.imag, "Its imaginary part")->check(CLI::Range(-2.0, 2.0));
  app.add_option("--zoom", view.zoom, "At 1 the view is 4 wide")->check(CLI::Range(0.5, 1e12));
  app.add_option("--iterations", view.iterations, "For a point")->check(CLI::Range(1, 100'000));
  try {
    app.parse(argc, argv);
    if (std::isnan(view.real + view.imag + view.zoom)) {  // CLI::Range lets "nan" through.
      throw CLI::ValidationError("--real, --imag and --zoom must be numbers");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const fs::path path = CheckWritable(name);

  jobpool::Pool pool({.workers = workers, .name = "mandelbrot"});
  const std::string label = std::to_string(workers) + (workers == 1 ? " worker" : " workers");
  Pixels pixels;
  const double serial = Draw(view, "one thread", pixels, [&](auto draw_row) {
    for (int row = 0; row < view.height; ++row) draw_row(row);
  });
  // Some rows take far longer than others. For evens that out: a free worker takes what is left.
  const double parallel = Draw(
      view, label, pixels, [&](auto draw_row) { jobpool::For(pool, 0, view.height, draw_row); });
  WritePng(path, view, pixels);
  std::printf("%s: %.3f s on one thread, %.3f s on %s: a speed-up of %.2f\n", name.c_str(), serial,
              parallel, label.c_str(), serial / parallel);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mandelbrot: %s\n", error.what());
    return 1;
  }
}
