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

  // How many workers it pays to keep busy. A flood needs one, besides those stuck in long jobs.
  std::size_t UsefulWorkers(std::size_t cpus) const {
    return Flooded() ? std::min<std::size_t>(cpus, in_long_jobs_ + 1U) : cpus;
  }

  // `jobs_taken` counts the jobs that workers have ever taken.
  bool ReadingIsDue(std::uint64_t jobs_taken) const {
    return jobs_taken - jobs_read_ >= tuning::kJobsPerReading;
  }

  // `running` is how many workers have been sharing the jobs.
  void Read(tuning::Time now, std::uint64_t jobs_taken, std::size_t running) {
    const auto jobs = static_cast<std::int64_t>(jobs_taken - std::exchange(jobs_read_, jobs_taken));
    const tuning::Duration passed = now - std::exchange(read_at_, now);
    tuning::Duration cost = std::min(passed, tuning::Duration(std::chrono::seconds(1))) *
                                static_cast<std::int64_t>(running) -
                            jobs * tuning::kFloodJob;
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
    if (now - read_at_ > tuning::kFloodStaleAfter) End();
  }
  void End() { credit_ns_ = 0; }

 private:
  std::uint64_t jobs_read_ = 0;
  tuning::Time read_at_{};
  std::uint32_t credit_ns_ = 0;
  std::uint16_t in_long_jobs_ = 0;
  bool ran_dry_ = false;
};

}  // namespace jobpool::detail
