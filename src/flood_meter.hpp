// Tells when jobs are so short that the lock, and not the work, sets the pace.
#pragma once

#include <os/clock.hpp>

#include <chrono>
#include <cstdint>

namespace jobpool::detail {

// In a flood one pusher and one worker, taking long turns, are faster than any more threads could
// be. Guarded by the pool's lock.
class FloodMeter {
 public:
  bool Flooded() const { return credit_ != 0; }

  // Jobs taken from the front of the queue.
  std::uint64_t taken() const { return taken_; }

  void CountJob() {
    if (++taken_ % kJobsPerReading == 0) [[unlikely]] {
      Read();
    }
  }

  // For a thread that finds the jobs stalled or over.
  void EndIfStale() {
    if (Flooded() && os::Now() - read_at_ > kStaleAfter) credit_ = 0;
  }

 private:
  // Fewer than one turn at a short queue, and enough to make the clock cost under 1 ns a job.
  static constexpr std::uint64_t kJobsPerReading = 64;
  // About what moving the lock to another CPU costs, so a second worker would gain nothing.
  static constexpr os::Duration kFloodJob = std::chrono::nanoseconds(200);
  static constexpr os::Duration kStaleAfter = std::chrono::microseconds(500);
  // The worker's readings are slow whenever the pusher has its turn.
  static constexpr std::uint32_t kSlowReadingsForgiven = 4;

  void Read() {
    const os::Time now = os::Now();
    if (now - read_at_ < kJobsPerReading * kFloodJob) {
      credit_ = kSlowReadingsForgiven;
    } else if (credit_ != 0) {
      --credit_;
    }
    read_at_ = now;
  }

  std::uint64_t taken_ = 0;
  std::uint32_t credit_ = 0;
  os::Time read_at_{};
};

}  // namespace jobpool::detail
