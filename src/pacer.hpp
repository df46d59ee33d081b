// Decides how many more workers a backlog needs, when every CPU already has one.
#pragma once

#include <os/clock.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace jobpool::detail {

// Workers that get through jobs quickly are using their CPUs, and more would only get in their way.
// Workers that do not are blocked, or on jobs so long that a thread switch costs little. So 1,000
// workers fed tiny jobs behave like a few, and 1,000 fed blocking jobs all run.
class Pacer {
 public:
  // When to look next; never while there is nothing to watch.
  os::Time NextLook() const { return next_look_; }

  // Begins an interval. `taken` counts the jobs that workers have taken by themselves.
  void Watch(os::Time now, std::uint64_t taken) {
    since_ = now;
    taken_ = taken;
    next_look_ = now + period_;
  }

  void Rest() { *this = {}; }

  bool SawJobs(std::uint64_t taken) const { return taken != taken_; }

  // Ends the interval, and returns how many workers to add to the `busy` ones.
  std::size_t Look(os::Time now, std::uint64_t taken, std::size_t busy) {
    const auto each = static_cast<std::uint64_t>((now - since_) / kSlowJob);
    if (taken - taken_ < each * std::max<std::size_t>(busy, 1)) {
      period_ = kLookPeriod;
      quick_looks_ = 0;
      return std::exchange(stride_, std::min(2 * stride_, kLongestStride));
    }
    // One quick interval may be only the new workers, on their way to a job that blocks.
    if (++quick_looks_ >= 2) {
      stride_ = 1;
      period_ = std::min(2 * period_, kLongestPeriod);
    }
    return 0;
  }

 private:
  static constexpr os::Duration kLookPeriod = std::chrono::microseconds(100);
  // Each look takes a CPU from a pusher or a worker, so they thin out while all goes well.
  static constexpr os::Duration kLongestPeriod = std::chrono::microseconds(800);
  static constexpr os::Duration kSlowJob = kLookPeriod / 4;
  static constexpr std::size_t kLongestStride = 1024;

  os::Time next_look_ = os::kNever;
  os::Time since_{};
  os::Duration period_ = kLookPeriod;
  std::uint64_t taken_ = 0;
  std::size_t stride_ = 1;
  std::size_t quick_looks_ = 0;
};

}  // namespace jobpool::detail
