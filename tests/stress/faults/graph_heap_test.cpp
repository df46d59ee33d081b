// What a graph allocates, and what becomes of it when that fails.

#include <doctest/doctest.h>

#include <atomic>
#include <cstddef>
#include <jobpool/jobpool.hpp>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "stress/faults/fault.hpp"
#include "stress/faults/heap.hpp"

namespace jobpool::test {
namespace {

// The bytes that a square wavefront holds for each step, in the middle of a run.
std::size_t BytesForEachStep(Pool& pool, std::size_t side) {
  std::vector<Step> row(side);
  std::size_t during = 0;
  const std::size_t before = CountHeap().live_bytes;
  Graph graph;
  for (std::size_t i = 0; i < side * side; ++i) {
    const Step step = graph.Add([] {});
    if (i >= side) step.After(row[i % side]);
    if (i % side != 0) step.After(row[i % side - 1]);
    row[i % side] = step;
  }
  graph.Add([&] { during = CountHeap().live_bytes; }).After(row.back());
  CHECK(graph.Run(pool) == Status::kOk);
  return (during - before) / (side * side);
}

TEST_CASE("A graph's step takes at most 128 bytes, however many there are") {
  Pool pool(1);
  const std::size_t few = BytesForEachStep(pool, 100);
  const std::size_t many = BytesForEachStep(pool, 316);
  CHECK(few <= 128);
  CHECK(many <= few + 4);
}

TEST_CASE("A graph does not grow with dependencies that it has already") {
  Graph graph;
  const Step first = graph.Add([] {});
  const Step second = graph.Add([] {});
  const Step third = graph.Add([] {});
  const std::size_t before = CountHeap().live_bytes;
  for (int i = 0; i < 10'000; ++i) third.After(first, second.After(first));
  CHECK(CountHeap().live_bytes < before + 1000);
}

TEST_CASE("P11: whichever allocation fails, a graph is as it was, and can go on") {
  static constexpr int kSteps = 24;
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Pool pool(3);
    std::atomic<int> runs = 0;
    const std::string label(200, 'x');
    Graph graph;
    // Each call is made again, with no fault, if it fails.
    const auto attempt = [&](const auto& call) {
      const std::string before = graph.Dot();
      if (fault.Survives(call)) return;
      CHECK(graph.Dot() == before);
      call();
    };
    std::vector<Step> steps(kSteps);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      auto job = [&runs, one = std::make_unique<int>(1)](const std::stop_token& /*token*/) {
        runs += *one;
      };
      attempt([&] { steps[i] = graph.Add(std::move(job), i % 8 == 0 ? label.c_str() : "short"); });
    }
    for (std::size_t i = 2 * steps.size() - 1; i != 0; --i) {
      const std::size_t later = i % (steps.size() - 2);
      attempt([&] { steps[later].After(steps.back(), steps[steps.size() - 2]); });
    }
    attempt([&] { CHECK(graph.Run(pool) == Status::kOk); });
    CHECK(runs == kSteps);
  });
}

}  // namespace
}  // namespace jobpool::test
