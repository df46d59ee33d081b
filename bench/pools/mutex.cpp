// The pool that most programs write for themselves: a bounded deque, a mutex, condition variables.
#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "harness/push_loads.hpp"

namespace bench {
namespace {

class MutexPool {
 public:
  explicit MutexPool(const Load& load) : capacity_(std::max<std::size_t>(load.queue, 1)) {
    for (std::size_t i = 0; i < load.workers; ++i) threads_.emplace_back([this] { Serve(); });
  }

  ~MutexPool() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    has_job_.notify_all();
  }

  void Expect(std::size_t /*jobs*/) {}

  void Push(std::function<void()> job) {
    {
      std::unique_lock lock(mutex_);
      has_room_.wait(lock, [this] { return jobs_.size() < capacity_; });
      jobs_.push_back(std::move(job));
      ++unfinished_;
    }
    has_job_.notify_one();
  }

  void Wait() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [this] { return unfinished_ == 0; });
  }

 private:
  // Takes the lock once a job: counting one job and taking the next share it.
  void Serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      has_job_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
      if (jobs_.empty()) return;
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      has_room_.notify_one();
      job();
      lock.lock();
      if (--unfinished_ == 0) idle_.notify_one();
    }
  }

  const std::size_t capacity_;
  std::mutex mutex_;
  std::condition_variable has_job_;
  std::condition_variable has_room_;
  std::condition_variable idle_;
  std::deque<std::function<void()>> jobs_;
  std::size_t unfinished_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;  // last, so that they are joined first
};

}  // namespace

std::map<std::string, Runners> Variants() { return {{"", PushRunners<MutexPool>()}}; }

}  // namespace bench
