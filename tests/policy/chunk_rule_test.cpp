#include "policy/chunk_rule.hpp"

#include <doctest/doctest.h>

#include <chrono>
#include <cstdint>

namespace jobpool::detail {
namespace {

using namespace std::chrono_literals;

// Runs chunks as a loop does, on a clock of its own.
struct Runner {
  // Returns the size of the chunk that it ran.
  std::uint64_t Run(tuning::Duration each_element) {
    const std::uint64_t size = rule.Size();
    now += static_cast<std::int64_t>(size) * each_element;
    if (rule.CountElements(size)) rule.Read(now);
    return size;
  }
  std::uint64_t Settle(tuning::Duration each_element) {
    for (int chunk = 0; chunk < 10'000; ++chunk) Run(each_element);
    return rule.Size();
  }

  ChunkRule rule{UINT64_MAX, false};
  tuning::Time now{};
};

TEST_CASE("A thread begins with one element, and its chunks grow by steps") {
  Runner runner;
  CHECK(runner.Run(0ns) == 1);
  CHECK(runner.Run(0ns) == ChunkRule::kMostGrowth);
  CHECK(runner.Settle(0ns) == ChunkRule::kMostElements);
}

TEST_CASE("Chunks settle at about kChunkTime") {
  CHECK(Runner().Settle(tuning::kChunkTime / 100 - 1ns) == 100);
  CHECK(Runner().Settle(10 * tuning::kChunkTime) == 1);
}

TEST_CASE("Chunks are growing until an element is slow, or they are as long as they may be") {
  Runner quick{.rule = {100, false}};
  Runner slow = quick;
  CHECK(quick.rule.IsGrowing());
  quick.Run(1ns);
  CHECK(quick.rule.IsGrowing());
  quick.Run(1ns);
  CHECK(!quick.rule.IsGrowing());
  slow.Run(tuning::kChunkTime / 2);
  CHECK(!slow.rule.IsGrowing());
  CHECK((quick.rule.IsQuick() && !slow.rule.IsQuick()));
  CHECK(quick.rule.ShortPiece() == 8192);
  CHECK(slow.rule.ShortPiece() == 0);
}

TEST_CASE("A thread that joins a quick loop begins with the longest chunk, but goes by its own") {
  Runner runner{.rule = {100, true}};
  CHECK(runner.Run(1ms) == 100);
  CHECK((runner.rule.Size() == 1 && !runner.rule.IsQuick()));
}

TEST_CASE("One slow chunk brings the size back to one") {
  Runner runner;
  runner.Settle(1ns);
  runner.Run(1s);
  CHECK(runner.rule.Size() == 1);
}

TEST_CASE("A chunk is a small part of a worker's share, and never empty") {
  CHECK(ChunkRule::Longest(3 * 4 * tuning::kChunksPerWorker, 4) == 3);
  CHECK(ChunkRule::Longest(1, 64) == 1);
  CHECK(Runner{.rule = {3, false}}.Settle(1ns) == 3);
}

}  // namespace
}  // namespace jobpool::detail
