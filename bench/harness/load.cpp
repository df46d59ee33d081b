#include "harness/load.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace bench {

std::span<const Load> AllLoads() {
  using enum Growth;
  using enum Method;
  constexpr Work kBriefSpin{.ns = 300};
  constexpr Work kShortSpin{.ns = 2000};
  constexpr Work kLongSpin{.ns = 200'000};
  constexpr Work kShortSleep{.sleep_us = 200};
  constexpr Work kLongSleep{.sleep_us = 10'000};

  // clang-format off
  static constexpr std::array kLoads = std::to_array<Load>({
      {.name = "calibration", .method = kCalibration},

      // Real work. `jobs` counts the jobs, rounds, loops or elements of a pass. `size` is the jobs
      // in a round, the elements in a loop, the width of a board or Fibonacci's argument.
      {.name = "stream-100ns", .method = kStream, .workers = kEveryCpu, .jobs = 100'000,
       .work = {.ns = 100}, .growth = kThreadsAndWork},
      {.name = "stream-250ns", .method = kStream, .workers = kEveryCpu, .jobs = 100'000,
       .work = {.ns = 250}, .growth = kThreadsAndWork},
      {.name = "stream-500ns", .method = kStream, .workers = kEveryCpu, .jobs = 100'000,
       .work = {.ns = 500}, .growth = kThreadsAndWork},
      {.name = "stream-1us", .method = kStream, .workers = kEveryCpu, .jobs = 100'000,
       .work = {.ns = 1000}, .growth = kThreadsAndWork},
      {.name = "stream-5us", .method = kStream, .workers = kEveryCpu, .jobs = 40'000,
       .work = {.ns = 5000}, .growth = kThreadsAndWork},
      {.name = "rounds-8x1us", .method = kRounds, .workers = kEveryCpu, .jobs = 500, .size = 8,
       .work = {.ns = 1000}},
      {.name = "rounds-8x10us", .method = kRounds, .workers = kEveryCpu, .jobs = 200, .size = 8,
       .work = {.ns = 10'000}},
      {.name = "rounds-64x1us", .method = kRounds, .workers = kEveryCpu, .jobs = 200, .size = 64,
       .work = {.ns = 1000}},
      {.name = "loops-2000", .method = kShortLoops, .workers = kEveryCpu, .jobs = 2000,
       .size = 2000},
      {.name = "loops-20000", .method = kShortLoops, .workers = kEveryCpu, .jobs = 500,
       .size = 20'000},
      {.name = "spawning", .method = kSpawning, .workers = kEveryCpu, .jobs = 500'000,
       .work = {.ns = 200}, .growth = kThreadsAndWork},
      {.name = "nested", .method = kNestedGroups, .workers = kEveryCpu, .size = 11,
       .growth = kThreadsAndWork},
      {.name = "fib-futures", .method = kFibonacciByFutures, .workers = kEveryCpu, .size = 30,
       .growth = kThreadsAndWork},
      {.name = "fib", .method = kFibonacci, .workers = kEveryCpu, .size = 30,
       .growth = kThreadsAndWork},
      {.name = "skynet", .method = kSkynet, .workers = kEveryCpu, .jobs = 1'000'000},
      {.name = "skynet-forks", .method = kSkynetByForkJoin, .workers = kEveryCpu,
       .jobs = 1'000'000},
      {.name = "queens", .method = kQueens, .workers = kEveryCpu, .size = 12,
       .growth = kThreadsAndWork},
      {.name = "quicksort", .method = kQuicksort, .workers = kEveryCpu, .jobs = 2'000'000,
       .growth = kThreadsAndWork},
      {.name = "sort-random", .method = kSort, .workers = kEveryCpu, .jobs = 10'000'000},
      {.name = "sort-sorted", .method = kSort, .workers = kEveryCpu, .jobs = 10'000'000,
       .input = Input::kSorted},
      {.name = "sort-few", .method = kSort, .workers = kEveryCpu, .jobs = 10'000'000,
       .input = Input::kFewDistinct},
      {.name = "reduce", .method = kReduce, .workers = kEveryCpu, .jobs = 50'000'000},
      {.name = "pipeline", .method = kPipeline, .workers = kEveryCpu, .jobs = 100'000,
       .work = kShortSpin, .growth = kThreadsAndWork},

      // The ten that every pool runs. The first four are the floods.
      {.name = "tiny", .jobs = 500'000, .growth = kThreads},
      {.name = "narrow", .workers = 100, .queue = 50, .jobs = 200'000},
      {.name = "crowd", .workers = 1000, .queue = 10'000, .jobs = 300'000},
      {.name = "producers", .jobs = 500'000, .producers = 4, .growth = kThreads},
      {.name = "cpu", .jobs = 200'000, .work = kShortSpin, .growth = kThreadsAndWork},
      {.name = "short-io", .workers = 64, .jobs = 40'000, .work = kShortSleep},
      {.name = "blocking", .workers = 1000, .queue = 1000, .jobs = 30'000, .work = kLongSleep},
      {.name = "mixed", .workers = 64, .jobs = 200'000, .work = {.sleep_us = 5000, .every = 100}},
      {.name = "round-trip", .method = kRoundTrip, .jobs = 20'000, .growth = kThreads},
      {.name = "trickle", .method = kTrickle, .jobs = 500, .growth = kThreads},

      // Beside a busy thread for each worker. `jobs` counts the loops, and `size` their elements.
      {.name = "busy-loops", .method = kBusyLoops, .workers = kEveryCpu, .jobs = 200, .size = 2000,
       .seconds = 0.5},
      {.name = "busy-submits", .method = kBusySubmits, .workers = kEveryCpu, .jobs = 200,
       .size = 2000, .seconds = 0.5},
      // `jobs` counts the loops, and `size` their elements for each worker.
      {.name = "urgent-in-loop", .method = kUrgentInLoop, .workers = kEveryCpu, .jobs = 5,
       .size = 300, .work = {.ns = 1'000'000}},

      // `size` is the number of futures that are submitted before their results are taken.
      {.name = "futures", .method = kFutures, .jobs = 100'000, .size = 1000, .work = kBriefSpin,
       .growth = kThreadsAndWork},
      {.name = "batch", .method = kBatch, .jobs = 500'000, .growth = kThreads},
      {.name = "pipeline-2us", .method = kPipeline, .jobs = 100'000, .work = kShortSpin,
       .growth = kThreadsAndWork},
      {.name = "pipeline-200us", .method = kPipeline, .jobs = 2000, .work = kLongSpin,
       .growth = kThreadsAndWork},
      {.name = "foreach-even", .method = kForEach, .jobs = 1'000'000, .work = {.ns = 200},
       .growth = kThreadsAndWork},
      {.name = "foreach-skewed", .method = kForEach, .jobs = 1'000'000,
       .work = {.ns = 200, .skew = 16}, .growth = kThreadsAndWork},

      {.name = "cold", .method = kColdStart, .workers = 1000, .jobs = 1000, .work = kLongSleep},
      {.name = "threads-started", .method = kThreadsStarted, .workers = 1000, .jobs = 1'000'000},
      {.name = "shrink", .method = kShrink, .workers = 200},
      {.name = "shrink-trickle", .method = kShrinkUnderTrickle, .workers = 200},

      {.name = "push-cost", .method = kPushCost, .jobs = 500'000},
      {.name = "idle", .method = kIdle, .workers = 1000, .jobs = 10'000},
      {.name = "backlog", .method = kBacklog, .queue = 1'000'000, .jobs = 100'000},
      {.name = "lifecycle", .method = kLifecycle, .workers = 1000},

      // Those whose cost could grow faster than their size. `size` is the number of slow items.
      {.name = "future-chain", .method = kFutureChain, .workers = 1, .jobs = 4000},
      {.name = "stragglers", .method = kStragglers, .workers = 16, .jobs = 2000, .window = 16,
       .size = 9, .work = kShortSleep},
      {.name = "shared-window", .method = kSharedWindow, .workers = 4, .jobs = 2000,
       .producers = 200, .window = 4, .work = kShortSleep},
      {.name = "own-windows", .method = kOwnWindows, .workers = 16, .queue = 4096, .jobs = 20'000,
       .producers = 1000, .window = 2, .work = kShortSleep},
      {.name = "cancel-stall", .method = kCancelStall, .queue = 2'000'000, .jobs = 1'000'000},
      {.name = "rethrows", .method = kRethrows, .jobs = 20'000},

      // `size` is the number of keys, of queued bulk jobs, of lanes, of priorities, or of starts a
      // second. Under weights, `work` is a job of the heavier lane and `size` the other's, in ns.
      {.name = "priorities", .method = kPriorities, .jobs = 100'000, .work = kBriefSpin,
       .growth = kThreadsAndWork},
      {.name = "three-lanes", .method = kThreeLanes, .jobs = 100'000, .work = kBriefSpin,
       .growth = kThreadsAndWork},
      {.name = "keys-1-300ns", .method = kKeys, .jobs = 100'000, .size = 1,
       .work = kBriefSpin, .growth = kThreads},
      {.name = "keys-64-300ns", .method = kKeys, .jobs = 100'000, .size = 64,
       .work = kBriefSpin, .growth = kThreadsAndWork},
      {.name = "keys-5000-300ns", .method = kKeys, .jobs = 100'000, .size = 5000,
       .work = kBriefSpin, .growth = kThreadsAndWork},
      {.name = "keys-1-1us", .method = kKeys, .jobs = 100'000, .size = 1,
       .work = {.ns = 1000}, .growth = kThreads},
      {.name = "keys-64-1us", .method = kKeys, .jobs = 100'000, .size = 64,
       .work = {.ns = 1000}, .growth = kThreadsAndWork},
      {.name = "keys-5000-1us", .method = kKeys, .jobs = 100'000, .size = 5000,
       .work = {.ns = 1000}, .growth = kThreadsAndWork},
      {.name = "urgent", .method = kUrgent, .queue = 20'000, .jobs = 1000, .size = 10'000,
       .work = {.ns = 100'000}, .growth = kThreads},
      {.name = "weights-even", .method = kWeights, .size = 10'000, .seconds = 0.5,
       .work = {.ns = 10'000}, .growth = kThreads},
      {.name = "weights-short", .method = kWeights, .size = 500'000, .seconds = 0.5,
       .work = kShortSpin, .growth = kThreads},
      {.name = "weights-long", .method = kWeights, .size = 2000, .seconds = 0.5,
       .work = {.ns = 500'000}, .growth = kThreads},
      {.name = "many-lanes", .method = kManyLanes, .queue = 1'000'000, .jobs = 200'000,
       .size = 1000},
      {.name = "many-priorities", .method = kManyPriorities, .queue = 1'000'000, .jobs = 200'000,
       .size = 1000},
      {.name = "idle-lanes", .method = kIdleLanes, .jobs = 100'000},
      {.name = "rate", .method = kRate, .jobs = 5000, .size = 1000},

      {.name = "delays-fired", .method = kDelaysFired, .jobs = 1'000'000},
      {.name = "delays-cancelled", .method = kDelaysCancelled, .jobs = 1'000'000},
      {.name = "lateness", .method = kLateness, .jobs = 500},

      {.name = "then-chain", .method = kThenChain, .jobs = 100'000, .growth = kThreads},
      {.name = "when-all", .method = kWhenAll, .jobs = 100'000, .growth = kThreads},
      {.name = "sleepers", .method = kSleepers, .queue = 1'000'000, .jobs = 100'000,
       .work = kLongSleep},
      {.name = "stages-2us", .method = kStages, .jobs = 100'000, .work = kShortSpin,
       .growth = kThreadsAndWork},
      {.name = "stages-200us", .method = kStages, .jobs = 2000, .work = kLongSpin,
       .growth = kThreadsAndWork},

      // `jobs` counts a graph's steps, and `size` is Fibonacci's argument.
      {.name = "fib-when-all", .method = kFibonacciByWhenAll, .workers = kEveryCpu, .size = 30,
       .growth = kThreadsAndWork},
      {.name = "fib-awaits", .method = kFibonacciByAwaits, .workers = kEveryCpu, .size = 30,
       .growth = kThreadsAndWork},
      {.name = "graph-chain", .method = kGraphChain, .workers = kEveryCpu, .jobs = 262'144},
      {.name = "graph-wavefront", .method = kGraphWavefront, .workers = kEveryCpu, .jobs = 262'144},
      {.name = "graph-packages", .method = kGraphOfPackages, .workers = kEveryCpu, .seconds = 0.3,
       .work = {.ns = 10'000}},

      // `jobs` counts the elements.
      {.name = "scan-integers", .method = kScanOfIntegers, .workers = kEveryCpu,
       .jobs = 50'000'000},
      {.name = "scan-doubles", .method = kScanOfDoubles, .workers = kEveryCpu, .jobs = 50'000'000},
      {.name = "find-if", .method = kFindIf, .workers = kEveryCpu, .jobs = 50'000'000},
      {.name = "copy-if", .method = kCopyIf, .workers = kEveryCpu, .jobs = 50'000'000},
      {.name = "stable-random", .method = kStableSort, .workers = kEveryCpu, .jobs = 10'000'000},
      {.name = "stable-sorted", .method = kStableSort, .workers = kEveryCpu, .jobs = 10'000'000,
       .input = Input::kSorted},
      {.name = "stable-few", .method = kStableSort, .workers = kEveryCpu, .jobs = 10'000'000,
       .input = Input::kFewDistinct},
  });
  // clang-format on
  return kLoads;
}

Load Scaled(Load load, double factor) {
  load.jobs = static_cast<std::size_t>(std::ceil(static_cast<double>(load.jobs) * factor));
  load.seconds *= factor;
  // The work of a recursion is multiplied by about `growth` for each step in its size.
  const auto resize = [&](double growth) {
    const double size = static_cast<double>(load.size) + std::log(factor) / std::log(growth);
    load.size = static_cast<std::size_t>(std::max(1L, std::lround(size)));
  };
  if (load.method == Method::kFibonacci || load.method == Method::kFibonacciByFutures ||
      load.method == Method::kFibonacciByWhenAll || load.method == Method::kFibonacciByAwaits) {
    resize(std::numbers::phi);
  }
  if (load.method == Method::kQueens || load.method == Method::kNestedGroups) resize(5);
  return load;
}

Load ForCpus(Load load, std::size_t cpus) {
  if (load.workers == kEveryCpu) load.workers = cpus;
  if (cpus <= 2 || load.growth == Growth::kNothing) return load;
  load.workers = cpus;
  if (load.producers > 1) load.producers = load.producers * cpus / 2;
  if (load.growth == Growth::kThreads) return load;

  // With more work than this, the serial run and the check of the answer would pass the time limit.
  constexpr double kMostWork = 8;
  Load larger = Scaled(load, std::min(static_cast<double>(cpus) / 2, kMostWork));
  larger.seconds = load.seconds;
  return larger;
}

Runners Join(std::initializer_list<Runners> parts) {
  Runners all;
  for (const Runners& part : parts) all.insert(part.begin(), part.end());
  return all;
}

}  // namespace bench
