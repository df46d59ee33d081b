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
#include <stop_token>
#include <thread>
#include <utility>

#include "block.hpp"
#include "gzip.hpp"
#include "streams.hpp"

namespace pgzip {
namespace {

constexpr int kMostWorkers = 1024;
constexpr int kDefaultLevel = 6;

using Blocks = jobpool::Batch<std::unique_ptr<Block>>;

void QueueStdin(BlockReader& reader, Blocks& blocks, int level, const std::stop_token& stop) {
  while (std::unique_ptr<Block> next = reader.Next(stop)) {
    blocks.Queue([level, block = std::move(next)]() mutable {
      thread_local Compressor compressor(level);
      compressor.Compress(*block);
      return std::move(block);
    });
  }
}

// A Pipeline would read and write on one thread, so a slow stdin would hold finished blocks back,
// and hide a full disk. Here each has a thread, and the number of blocks bounds the memory.
void CompressStdin(std::size_t workers, int level) {
  WriteToStdout(kHeader);
  BlockReader reader(2 * workers + 3);
  jobpool::Pool pool({.workers = workers, .queue_capacity = jobpool::kUnlimited, .name = "pgzip"});
  Blocks blocks(pool, {.order = jobpool::Order::kInput});

  std::exception_ptr read_error;
  // If a write throws, this thread's destructor stops it.
  std::jthread reading([&](const std::stop_token& stop) {
    try {
      QueueStdin(reader, blocks, level, stop);
    } catch (...) {
      read_error = std::current_exception();
    }
    blocks.QueueComplete();
  });

  Trailer trailer;
  for (const auto& result : blocks.Results()) {
    std::unique_ptr<Block> block = result.Get();
    WriteToStdout(std::span(block->output).first(block->output_size));
    trailer.Add(*block);
    reader.Recycle(std::move(block));
  }
  reading.join();
  if (read_error) std::rethrow_exception(read_error);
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
