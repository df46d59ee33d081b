// What the programs whose instructions callgrind counts have in common. They use only jobpool's
// public API and nothing of the harness, so each can be compiled by hand against any libjobpool.a.
#pragma once

#include <valgrind/callgrind.h>
#include <jobpool/jobpool.hpp>

#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <map>
#include <mutex>
#include <string_view>

namespace bench::counting {

// It does not unwind, because a pool whose worker is held cannot be destroyed.
inline void Check(bool right, std::string_view what) {
  if (right) return;
  std::cerr << "wrong: " << what << '\n';
  std::_Exit(1);
}

// Under --instr-atstart=no, callgrind counts only what the threads do during `action`.
void Count(std::invocable auto action) {
  CALLGRIND_START_INSTRUMENTATION;
  action();
  CALLGRIND_STOP_INSTRUMENTATION;
}

// A semaphore that never spins, as the standard one does.
class Signal {
 public:
  void Post() {
    const std::lock_guard lock(mutex_);
    ++posts_;
    posted_.notify_one();
  }

  void Wait() {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return posts_ != 0; });
    --posts_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::size_t posts_ = 0;
};

// A pool with one worker that is held inside a job, except during Run, when the caller sleeps. So
// the worker is never idle and no two threads want the pool at once: nothing spins, and a count
// does not depend on how the threads are scheduled.
class HeldPool {
 public:
  // The caller must keep any further workers busy.
  explicit HeldPool(std::size_t queue_capacity, std::size_t workers = 1)
      : HeldPool(jobpool::Options{.workers = workers, .queue_capacity = queue_capacity}) {}
  explicit HeldPool(const jobpool::Options& options) : pool_(options) {
    PushHold();
    held_.Wait();
  }
  ~HeldPool() { released_.Post(); }

  jobpool::Pool& pool() { return pool_; }

  // Lets the worker go until Done has been called `jobs` times, and it is held again.
  void Run(std::size_t jobs) {
    left_ = jobs;
    released_.Post();
    held_.Wait();
    Check(left_ == 0, "the number of jobs run");
  }

  // All the work of a job.
  void Done() {
    if (--left_ == 0) PushHold();
  }
  auto Job() {
    return [this] { Done(); };
  }

 private:
  [[gnu::noinline]] void PushHold() {
    pool_.Push([this] {
      held_.Post();
      released_.Wait();
    });
  }

  Signal held_;
  Signal released_;
  std::size_t left_ = 0;
  jobpool::Pool pool_;
};

// A load takes a size, and returns the number of jobs by which its count is to be divided.
using Loads = std::map<std::string_view, std::size_t (*)(std::size_t)>;

inline int RunLoad(int argc, char** argv, const Loads& loads) {
  const long size = argc == 3 ? std::atol(argv[2]) : 0;
  if (size < 1 || !loads.contains(argv[1])) {
    std::cerr << "usage: valgrind --tool=callgrind --instr-atstart=no " << argv[0]
              << " LOAD SIZE\nloads:";
    for (const auto& [name, load] : loads) std::cerr << ' ' << name;
    std::cerr << '\n';
    return 2;
  }
  const std::size_t jobs = loads.at(argv[1])(static_cast<std::size_t>(size));
  std::cout << "jobs " << jobs << '\n';
  return 0;
}

}  // namespace bench::counting
