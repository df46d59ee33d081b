// The pool that most programs write for themselves: a bounded deque, a mutex, condition variables.
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

#include "loads/loads.hpp"

namespace cores {
namespace {

class MutexPool {
 public:
  explicit MutexPool(std::size_t workers) {
    for (std::size_t i = 0; i < workers; ++i) std::thread([this] { Serve(); }).detach();
  }

  void Push(Job job) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [this] { return jobs_.size() < kQueueCapacity; });
    jobs_.emplace_back(job);
    lock.unlock();
    has_job_.notify_one();
  }

 private:
  [[noreturn]] void Serve() {
    while (true) {
      std::unique_lock lock(mutex_);
      has_job_.wait(lock, [this] { return !jobs_.empty(); });
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      has_room_.notify_one();
      job();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_job_;
  std::condition_variable has_room_;
  std::deque<std::function<void()>> jobs_;
};

}  // namespace

std::span<const Load> Loads() { return kStreamOnly<MutexPool>; }

}  // namespace cores
