// Decides whether a kind of wait is worth spinning for.
#pragma once

#include <os/clock.hpp>

#include <algorithm>
#include <cstdint>

namespace jobpool::detail {

// A spin that ends in a sleep was wasted, and on a crowded machine it kept the awaited thread off
// the CPU. So each failure doubles the number of waits that skip the spin, and a success clears it.
// Guarded by the pool's lock.
class SpinBudget {
 public:
  explicit SpinBudget(os::Duration length) : length_(length) {}

  // How long the next wait should spin; often zero.
  os::Duration Take() {
    if (to_skip_ == 0) return length_;
    --to_skip_;
    return {};
  }

  // After a spin that was not zero.
  void Record(bool paid_off) {
    if (paid_off && penalty_ == 0) return;  // Leaves the cache line shared.
    to_skip_ = paid_off ? 0 : penalty_;
    penalty_ = paid_off ? 0 : std::min(2 * penalty_ + 1, kMostSkipped);
  }

 private:
  static constexpr std::uint32_t kMostSkipped = 255;

  os::Duration length_;
  std::uint32_t to_skip_ = 0;
  std::uint32_t penalty_ = 0;
};

}  // namespace jobpool::detail
