// checksum [-j N] PATH...: what sha256sum prints, for whole folders, on every core.

#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <jobpool/jobpool.hpp>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "descriptors.hpp"
#include "hasher.hpp"
#include "report.hpp"
#include "walk.hpp"

namespace checksum {
namespace {

constexpr int kMostWorkers = 1024;

// Lines come out in order, so finished files wait behind a large one. A waiting file is only a name
// and a digest, so the window can be wide enough to keep the other workers busy meanwhile.
constexpr std::size_t kWindow = 32'768;

// True if every path could be read.
bool PrintChecksums(std::vector<std::string> paths, std::size_t workers) {
  Descriptors descriptors;
  Walk walk(std::move(paths), descriptors);
  Hasher hasher(descriptors);
  Report report(hasher);
  jobpool::Pool pool({.workers = workers, .name = "checksum"});
  jobpool::Pipeline(
      pool, [&] { return walk.Next(); },
      [&](File file, const std::stop_token& stop) {
        if (file.kind != File::Kind::kStream) hasher.Hash(file, stop);
        return file;
      },
      [&](File file) {
        // Two names may be one stream, so streams are read here, in turn.
        if (file.kind == File::Kind::kStream) hasher.Hash(file, {});
        report.Print(file);
      },
      {.window = kWindow});
  return !report.HasErrors();
}

// A file opened later must not take the number of a closed standard stream, and pass for it. Each
// stand-in is opened the wrong way round, so that using it still fails.
void ReserveStandardDescriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) >= 0) continue;
    open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

// The paths are CLI11's leftovers: as a positional option, "[a,b]" would be split into a list.
std::vector<std::string> PathsFrom(const CLI::App& app) {
  std::vector<std::string> paths;
  bool options_ended = false;
  for (std::string& argument : app.remaining()) {
    if (options_ended || argument == "-" || !argument.starts_with('-')) {
      paths.push_back(std::move(argument));
    } else if (argument == "--") {
      options_ended = true;
    } else {
      throw CLI::ExtrasError({argument});
    }
  }
  if (paths.empty()) throw CLI::RequiredError("PATH");
  return paths;
}

int Main(int argc, char** argv) {
  ReserveStandardDescriptors();
  CLI::App app("Prints the SHA-256 of every file under each PATH, as sha256sum does.", "checksum");
  app.footer("Arguments:\n  PATH...                     Files or folders; - is standard input");
  app.allow_extras();
  std::size_t workers = jobpool::AvailableCpus();
  app.add_option("-j,--jobs", workers, "Files to hash at once (default: one per CPU)")
      ->check(CLI::Range(1, kMostWorkers));
  try {
    app.parse(argc, argv);
    return PrintChecksums(PathsFrom(app), workers) ? 0 : 1;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
}

}  // namespace
}  // namespace checksum

int main(int argc, char** argv) {
  try {
    return checksum::Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "checksum: %s\n", error.what());
    return 1;
  }
}
