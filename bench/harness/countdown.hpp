#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <utility>

namespace bench {

// Expect and Wait for pools that can otherwise wait only by joining their threads. It costs one
// atomic decrement a job, on a cache line of its own, and one wake-up at the end.
class alignas(64) Countdown {
 public:
  void Expect(std::size_t jobs) { left_ += static_cast<int>(jobs); }

  void Wait() const {
    for (int left = left_; left != 0; left = left_) left_.wait(left);
  }

 protected:
  void Done() {
    if (left_.fetch_sub(1, std::memory_order_acq_rel) == 1) left_.notify_one();
  }

  auto Counted(std::invocable auto job) {
    return [this, job = std::move(job)] {
      job();
      Done();
    };
  }

 private:
  std::atomic<int> left_{0};
};

}  // namespace bench
