// Tells when the pool is in a flood: its jobs are so short that handing them over sets the pace.
#pragma once

#include "policy/tuning.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace jobpool::detail {

// In a flood, one pusher and one worker that take long turns at the lock are faster than any more
// threads could be. The meter times the jobs in groups. A quick group earns credit and a slow one
// spends it, so a few long jobs among many tiny ones count for the time that they take. The flood
// lasts while there is credit.
class FloodMeter {
 public:
  bool Flooded() const { return credit_ns_ != 0; }

  // The jobs that have ever been taken from the front of the queue.
  std::uint64_t taken() const { return taken_; }

  // How many workers it pays to keep busy. A flood needs one, besides those stuck in long jobs.
  std::size_t UsefulWorkers(std::size_t cpus) const {
    return Flooded() ? std::min<std::size_t>(cpus, in_long_jobs_ + 1U) : cpus;
  }

  // Returns whether this job ends a group, so that the caller must call Read.
  bool CountJob() { return ++taken_ % tuning::kJobsPerReading == 0; }

  void Read(tuning::Time now) {
    constexpr auto kJobs = static_cast<std::int64_t>(tuning::kJobsPerReading);
    tuning::Duration cost = now - std::exchange(read_at_, now) - kJobs * tuning::kFloodJob;
    // A group that had to wait for its jobs says little about their length.
    if (std::exchange(ran_dry_, false)) cost = std::min(cost, tuning::kMostForDryReading);
    const tuning::Duration credit =
        std::clamp(tuning::Duration(credit_ns_) - cost, {}, tuning::kMostFloodCredit);
    credit_ns_ = static_cast<std::uint32_t>(credit.count());
  }

  // A worker found the queue empty. Those that are `still_busy` are taken to be in long jobs.
  void RanDry(std::size_t still_busy) {
    in_long_jobs_ = static_cast<std::uint16_t>(std::min<std::size_t>(still_busy, UINT16_MAX));
    ran_dry_ = true;
  }

  // No reading comes once the jobs have stalled or run out, so this ends the flood then.
  void EndIfStale(tuning::Time now) {
    if (now - read_at_ > tuning::kFloodStaleAfter) credit_ns_ = 0;
  }

 private:
  std::uint64_t taken_ = 0;
  tuning::Time read_at_{};
  std::uint32_t credit_ns_ = 0;
  std::uint16_t in_long_jobs_ = 0;
  bool ran_dry_ = false;
};

}  // namespace jobpool::detail
