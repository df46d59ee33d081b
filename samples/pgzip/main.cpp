// pgzip [-j N] [--level N]: gzip from stdin to stdout, on every core.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <jobpool/jobpool.hpp>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>

#include "block.hpp"
#include "gzip.hpp"
#include "streams.hpp"

namespace pgzip {
namespace {

constexpr int kMostWorkers = 1024;
constexpr int kDefaultLevel = 6;

void CompressStdin(std::size_t workers, int level) {
  BlockReader reader;
  Trailer trailer;
  jobpool::Pool pool({.workers = workers, .name = "pgzip"});

  WriteToStdout(kHeader);
  // The source and the sink share this thread, so a source that blocked would hold finished blocks
  // back, and hide a full disk. Instead the pipeline drains whenever stdin pauses.
  while (reader.WaitForInput()) {
    jobpool::Pipeline(
        pool, [&] { return reader.Next(); },
        [level](std::unique_ptr<Block> block) {
          thread_local Compressor compressor(level);
          compressor.Compress(*block);
          return block;
        },
        [&](std::unique_ptr<Block> block) {
          WriteToStdout(std::span(block->output).first(block->output_size));
          trailer.Add(*block);
          reader.Recycle(std::move(block));
        },
        {.window = 2 * workers + 2});
  }
  WriteToStdout(trailer.Bytes());
  CloseStdout();
}

int Main(int argc, char** argv) {
  CLI::App app("Compresses stdin to stdout in gzip's format: pgzip < FILE > FILE.gz", "pgzip");
  std::size_t workers = jobpool::AvailableCpus();
  int level = kDefaultLevel;
  app.add_option("-j,--jobs", workers, "Blocks to compress at once (default: one per CPU)")
      ->check(CLI::Range(1, kMostWorkers));
  app.add_option("--level", level, "1 is fastest, 9 is smallest (default: 6)")
      ->check(CLI::Range(Z_BEST_SPEED, Z_BEST_COMPRESSION));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (isatty(STDOUT_FILENO) != 0) {
    throw std::runtime_error("stdout is a terminal; redirect it, as in: pgzip < FILE > FILE.gz");
  }
  CompressStdin(workers, level);
  return 0;
}

}  // namespace
}  // namespace pgzip

int main(int argc, char** argv) {
  try {
    return pgzip::Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pgzip: %s\n", error.what());
    return 1;
  }
}
