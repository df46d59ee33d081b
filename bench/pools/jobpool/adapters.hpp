// The ways of using jobpool that the shared loads are run on. None looks at a push's status: a
// refused job leaves its slot unwritten, and that fails the run.
#pragma once

#include <jobpool/jobpool.hpp>

#include <concepts>
#include <cstddef>
#include <latch>
#include <utility>
#include <vector>

#include "harness/load.hpp"

namespace bench {

inline jobpool::Options FixedOptions(const Load& load) {
  return {.workers = load.workers, .queue_capacity = load.queue};
}

inline jobpool::Options LazyOptions(const Load& load) {
  return {.workers = load.workers, .min_workers = 0, .queue_capacity = load.queue};
}

class FixedPool {
 public:
  explicit FixedPool(const Load& load) : FixedPool(FixedOptions(load)) {}
  explicit FixedPool(jobpool::Options options) : pool_(std::move(options)) {}

  void Expect(std::size_t /*jobs*/) {}
  void Push(std::invocable auto job) { pool_.JobQueue().Push(std::move(job)); }
  void Wait() { pool_.WaitIdle(); }

  jobpool::Pool& pool() { return pool_; }

 private:
  jobpool::Pool pool_;
};

class LazyPool : public FixedPool {
 public:
  explicit LazyPool(const Load& load) : FixedPool(LazyOptions(load)) {}
};

// Waits as grpool's users do.
class CountingPool : public FixedPool {
 public:
  using FixedPool::FixedPool;

  void Expect(std::size_t jobs) { pool().WaitCount(static_cast<std::ptrdiff_t>(jobs)); }

  void Push(std::invocable auto job) {
    FixedPool::Push([this, job] {
      job();
      pool().JobDone();
    });
  }

  void Wait() { pool().WaitAll(); }
};

// Filling the vector is part of what is timed.
class BulkPool : public FixedPool {
 public:
  using FixedPool::FixedPool;

  void PushEach(std::size_t first, std::size_t last, std::invocable<std::size_t> auto make_job) {
    constexpr std::size_t kJobsPerCall = 256;
    std::vector<decltype(make_job(first))> jobs;
    jobs.reserve(kJobsPerCall);
    while (first < last) {
      jobs.clear();
      while (first < last && jobs.size() < kJobsPerCall) jobs.push_back(make_job(first++));
      static_cast<void>(pool().JobQueue().PushMany(jobs));
    }
  }
};

// Calls `action` while every worker is held inside a job, then lets the pool run dry.
void WithWorkersHeld(jobpool::Pool& pool, std::invocable auto action) {
  const std::size_t workers = pool.Cap();
  std::latch held(static_cast<std::ptrdiff_t>(workers));
  std::latch released(1);
  for (std::size_t worker = 0; worker < workers; ++worker) {
    pool.JobQueue().Push([&] {
      held.count_down();
      released.wait();
    });
  }
  held.wait();
  action();
  released.count_down();
  pool.WaitIdle();
}

}  // namespace bench
