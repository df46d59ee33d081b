#include "harness/load.hpp"

#include <array>
#include <cmath>

namespace bench {

std::span<const Load> AllLoads() {
  using enum Method;
  constexpr Work kShortSpin{.ns = 2000};
  constexpr Work kLongSpin{.ns = 200'000};
  constexpr Work kShortSleep{.sleep_us = 200};
  constexpr Work kLongSleep{.sleep_us = 10'000};

  // clang-format off
  static constexpr std::array kLoads = std::to_array<Load>({
      {.name = "calibration", .method = kCalibration},

      // The ten that every pool runs. The first four are the floods.
      {.name = "tiny", .jobs = 500'000},
      {.name = "narrow", .workers = 100, .queue = 50, .jobs = 200'000},
      {.name = "crowd", .workers = 1000, .queue = 10'000, .jobs = 300'000},
      {.name = "producers", .jobs = 500'000, .producers = 4},
      {.name = "cpu", .jobs = 200'000, .work = kShortSpin},
      {.name = "short-io", .workers = 64, .jobs = 40'000, .work = kShortSleep},
      {.name = "blocking", .workers = 1000, .queue = 1000, .jobs = 30'000, .work = kLongSleep},
      {.name = "mixed", .workers = 64, .jobs = 200'000, .work = {.sleep_us = 5000, .every = 100}},
      {.name = "round-trip", .method = kRoundTrip, .jobs = 20'000},
      {.name = "trickle", .method = kTrickle, .jobs = 500},

      {.name = "futures", .method = kFutures, .jobs = 100'000},
      {.name = "batch", .method = kBatch, .jobs = 500'000},
      {.name = "pipeline-2us", .method = kPipeline, .jobs = 100'000, .work = kShortSpin},
      {.name = "pipeline-200us", .method = kPipeline, .jobs = 2000, .work = kLongSpin},
      {.name = "foreach-even", .method = kForEach, .jobs = 1'000'000, .work = {.ns = 200}},
      {.name = "foreach-skewed", .method = kForEach, .jobs = 1'000'000,
       .work = {.ns = 200, .skew = 16}},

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
  });
  // clang-format on
  return kLoads;
}

Load Scaled(Load load, double factor) {
  load.jobs = static_cast<std::size_t>(std::ceil(static_cast<double>(load.jobs) * factor));
  load.seconds *= factor;
  return load;
}

}  // namespace bench
