// A few steps that have become ready, collected so that they can be shared at once.
#pragma once

#include "graph/step_node.hpp"

#include <array>
#include <cstddef>
#include <span>
#include <utility>

namespace jobpool::detail {

class StepBundle {
 public:
  bool Empty() const { return size_ == 0; }
  // Returns whether it is full now, and must be drained.
  bool Add(StepNode& step) {
    steps_[size_++] = &step;
    return size_ == steps_.size();
  }
  // The result lasts until the next Add.
  std::span<StepNode* const> Drain() { return {steps_.data(), std::exchange(size_, 0)}; }

 private:
  // With a quarter as many, a fan of 2 us steps on 64 simulated cores takes over twice as long: the
  // runners empty each bundle and come for the lock before the next is ready.
  static constexpr std::size_t kCapacity = 128;

  std::size_t size_ = 0;
  std::array<StepNode*, kCapacity> steps_;
};

}  // namespace jobpool::detail
