// Tells when jobs are so short that the lock, and not the work, sets the pace.
#pragma once

#include <os/clock.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace jobpool::detail {

// In a flood one pusher and one worker, taking long turns, are faster than any more threads could
// be. Quick jobs earn credit and slow ones spend it, so a few long jobs among many tiny ones count
// for the time that they take. Guarded by the pool's lock.
class FloodMeter {
 public:
  bool Flooded() const { return credit_ns_ != 0; }

  // Jobs taken from the front of the queue.
  std::uint64_t taken() const { return taken_; }
  // Workers that were still busy when the queue last ran dry, and so are no part of the flood.
  std::size_t bystanders() const { return bystanders_; }

  void CountJob() {
    if (++taken_ % kJobsPerReading == 0) [[unlikely]] {
      Read();
    }
  }

  void RanDry(std::size_t still_busy) {
    bystanders_ = static_cast<std::uint16_t>(std::min<std::size_t>(still_busy, UINT16_MAX));
    ran_dry_ = true;
  }

  // For a thread that finds the jobs stalled or over.
  void EndIfStale() {
    if (Flooded() && os::Now() - read_at_ > kStaleAfter) credit_ns_ = 0;
  }

 private:
  // Fewer than one turn at a short queue, and enough to make the clock cost under 1 ns a job.
  static constexpr std::int64_t kJobsPerReading = 64;
  // About what moving the lock's lines between CPUs costs, so a second worker would gain nothing.
  // Equal to the lock's kBurstHold.
  static constexpr os::Duration kFloodJob = std::chrono::nanoseconds(400);
  // Pays for a pusher's turn (the lock's kLongestDeferral), and for one thread's waking.
  static constexpr os::Duration kMostCredit = std::chrono::microseconds(250);
  // A reading that waited for jobs says little about their length.
  static constexpr os::Duration kMostForDryReading = std::chrono::microseconds(2);
  static constexpr os::Duration kStaleAfter = std::chrono::microseconds(500);

  void Read() {
    const os::Time now = os::Now();
    os::Duration cost = now - std::exchange(read_at_, now) - kJobsPerReading * kFloodJob;
    if (std::exchange(ran_dry_, false)) cost = std::min(cost, kMostForDryReading);
    const os::Duration credit = std::clamp(os::Duration(credit_ns_) - cost, {}, kMostCredit);
    credit_ns_ = static_cast<std::uint32_t>(credit.count());
  }

  std::uint64_t taken_ = 0;
  os::Time read_at_{};
  std::uint32_t credit_ns_ = 0;
  std::uint16_t bystanders_ = 0;
  bool ran_dry_ = false;
};

}  // namespace jobpool::detail
