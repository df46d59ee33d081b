// The steps of one run that may start, and that no runner has yet.
#pragma once

#include <os/atomic.hpp>
#include <os/cache_line.hpp>

#include "graph/step_node.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace jobpool::detail {

// A queue for one pusher at a time, and any number of takers. A step is pushed at most once, so
// there is a cell for each, and none is used again.
//
// One word holds both ends, so a take is one addition and never has to be repeated. One that finds
// nothing leaves the front past the back, and the next push puts that right.
class ReadySteps {
 public:
  // The rest of the front's range is for those takes.
  static constexpr std::size_t kMost = std::size_t{1} << 31U;

  struct Taken {
    StepNode* step = nullptr;
    std::size_t left = 0;
  };

  explicit ReadySteps(std::size_t steps) : cells_(new StepNode*[steps]) {}

  void Push(std::span<StepNode* const> steps) {
    std::uint64_t ends = ends_.LoadRelaxed();
    const std::uint64_t back = BackOf(ends);
    std::ranges::copy(steps, cells_.get() + back);
    const auto pushed = [&] {
      return (back + steps.size()) << 32U | std::min(FrontOf(ends), back);
    };
    while (!ends_.CompareExchange<os::kRelease>(ends, pushed())) {
    }
  }

  Taken Take() {
    const std::uint64_t ends = ends_.Add<os::kAcquire>(1);
    const std::size_t size = SizeOf(ends);
    if (size == 0) return {};
    return {cells_[static_cast<std::size_t>(FrontOf(ends))], size - 1};
  }

  // It may be too high, but counts every push that happens before it.
  std::size_t Size() const { return SizeOf(ends_.LoadRelaxed()); }

 private:
  static std::uint64_t FrontOf(std::uint64_t ends) { return ends & 0xFFFF'FFFFU; }
  static std::uint64_t BackOf(std::uint64_t ends) { return ends >> 32U; }
  static std::size_t SizeOf(std::uint64_t ends) {
    return static_cast<std::size_t>(BackOf(ends) - std::min(FrontOf(ends), BackOf(ends)));
  }

  const std::unique_ptr<StepNode*[]> cells_;
  alignas(os::kCacheLine) os::Atomic<std::uint64_t> ends_;
};

}  // namespace jobpool::detail
