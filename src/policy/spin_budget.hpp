// Decides whether one kind of wait should spin before it sleeps.
#pragma once

#include "policy/tuning.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// A spin that ends in a sleep was wasted, and on a crowded machine it kept the awaited thread off
// the CPU. So each failure doubles the number of waits that skip the spin, and a success clears it.
class SpinBudget {
 public:
  // On one CPU the awaited thread cannot run during a spin, so there is none.
  SpinBudget(tuning::Duration length, std::size_t cpus)
      : length_(cpus > 1 ? length : tuning::Duration::zero()) {}

  // How long the next wait should spin; often zero.
  tuning::Duration Take() {
    if (to_skip_ == 0) return length_;
    --to_skip_;
    return {};
  }

  // Call this after each spin that was not zero.
  void Record(bool paid_off) {
    if (paid_off && penalty_ == 0) return;  // Not writing leaves the cache line shared.
    to_skip_ = paid_off ? 0 : penalty_;
    penalty_ = paid_off ? 0 : std::min(2 * penalty_ + 1, tuning::kMostSpinsSkipped);
  }

 private:
  tuning::Duration length_;
  std::uint32_t to_skip_ = 0;
  std::uint32_t penalty_ = 0;
};

}  // namespace jobpool::detail
