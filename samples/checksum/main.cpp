// checksum [-j N] PATH...: what sha256sum prints, for whole folders, on every core.

#include <CLI/CLI.hpp>
#include <cstddef>
#include <exception>
#include <jobpool/jobpool.hpp>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "descriptors.hpp"
#include "hasher.hpp"
#include "report.hpp"
#include "system.hpp"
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
  // Made first, while a descriptor is free for the hash library to read its configuration.
  Workspace own_workspace;
  Report report(hasher);
  jobpool::WorkerLocal<Workspace> workspaces([] { return Workspace(); });
  jobpool::Pool pool({.workers = workers, .name = "checksum"});
  jobpool::Pipeline(
      pool, [&] { return walk.Next(); },
      [&](File file, const std::stop_token& stop) {
        if (!file.is_stream) hasher.Hash(file, workspaces.Get(), stop);
        return file;
      },
      [&](File file) {
        // Two names may be one stream, so streams are read here, in turn.
        if (file.is_stream) hasher.Hash(file, own_workspace, {});
        report.Print(file);
      },
      {.window = kWindow});
  return !report.HasErrors();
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
  const std::vector<std::string> arguments = StartProgram(argc, argv);
  CLI::App app("Prints the SHA-256 of every file under each PATH, as sha256sum does.", "checksum");
  app.footer("Arguments:\n  PATH...                     Files or folders; - is standard input");
  app.allow_extras();
  app.allow_windows_style_options(false);  // "/j" is a path
  std::size_t workers = jobpool::AvailableCpus();
  app.add_option("-j,--jobs", workers, "Files to hash at once (default: one per CPU)")
      ->check(CLI::Range(1, kMostWorkers));
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));  // it takes them last first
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
    checksum::Write(checksum::Output::kStderr, std::string("checksum: ") + error.what() + '\n');
    return 1;
  }
}
