// Decides how many more workers a backlog needs, beyond those that are sure to help.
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

  // Ends an interval that left no backlog, and returns whether to look once more. A flood's queue
  // is often empty for a moment, and waking the dispatcher again would cost its pusher a system
  // call.
  bool LookAgain(std::uint64_t taken) {
    return taken != taken_ && !std::exchange(was_clear_, true);
  }

  // Ends the interval, and returns how many workers to add to the `busy` ones.
  std::size_t Look(os::Time now, std::uint64_t taken, std::size_t busy) {
    was_clear_ = false;
    const auto each = static_cast<std::uint64_t>((now - since_) / kSlowJob);
    const std::size_t awake = std::max<std::size_t>(busy, 1);
    if (taken - taken_ < each * awake) {
      period_ = kLookPeriod;
      return awake;
    }
    period_ = std::min(2 * period_, kLongestPeriod);
    return 0;
  }

 private:
  static constexpr os::Duration kLookPeriod = std::chrono::microseconds(100);
  // Each look takes a CPU from a pusher or a worker, so they thin out while all goes well.
  static constexpr os::Duration kLongestPeriod = std::chrono::microseconds(800);
  // Several thread switches.
  static constexpr os::Duration kSlowJob = kLookPeriod / 4;

  os::Time next_look_ = os::kNever;
  os::Time since_{};
  os::Duration period_ = kLookPeriod;
  std::uint64_t taken_ = 0;
  bool was_clear_ = false;
};

}  // namespace jobpool::detail
