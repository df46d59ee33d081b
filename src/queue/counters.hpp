// What has become of the jobs of a pool, or of one lane.
#pragma once

#include <jobpool/status.hpp>

#include <cstdint>

namespace jobpool::detail {

struct Counters {
  void CountEnd(Status status) {
    ++(status == Status::kOk ? succeeded : status == Status::kFailed ? failed : dropped);
  }

  std::uint64_t accepted = 0;
  std::uint64_t taken = 0;
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  std::uint64_t dropped = 0;
  std::uint64_t refused = 0;
  std::uint64_t overflowed = 0;
  std::uint64_t dispatched = 0;
  std::uint64_t retried = 0;
  std::uint64_t skipped_ticks = 0;
  std::uint64_t shed = 0;
};

// How many of the queued tickets are branches of tasks and not jobs, and how many of those are
// held.
struct BranchCounts {
  std::uint32_t queued = 0;
  std::uint32_t held = 0;
};

}  // namespace jobpool::detail
