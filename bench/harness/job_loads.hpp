// The real-work loads that are made of separate jobs, written once for every pool.
#pragma once

#include <cstddef>

#include "harness/load.hpp"
#include "harness/push_loads.hpp"
#include "harness/workloads.hpp"

namespace bench {

// Some libraries take jobs only inside a call of their own, which their adapter offers as Enter.
void Enter(auto& library, std::invocable auto action) {
  if constexpr (requires { library.Enter(action); }) {
    library.Enter(action);
  } else {
    action();
  }
}

// Pushes `per_wait` jobs and waits for them, until all have run.
template <PushPool P>
Figures PushInTurns(const Load& load, auto per_wait) {
  P pool(load);
  return TimePasses<Jobs>(load, [&](const Jobs& jobs) {
    const std::size_t count = per_wait(jobs);
    Enter(pool, [&] {
      for (std::size_t first = 0; first < jobs.size(); first += count) {
        pool.Expect(count);
        for (std::size_t job = first; job < first + count; ++job) pool.Push(jobs[job]);
        pool.Wait();
      }
    });
  });
}

template <PushPool P>
Figures Stream(const Load& load) {
  return PushInTurns<P>(load, [](const Jobs& jobs) { return jobs.size(); });
}

template <PushPool P>
Figures Rounds(const Load& load) {
  return PushInTurns<P>(load, [&](const Jobs& /*jobs*/) { return load.size; });
}

// The jobs form a binary tree, numbered level by level.
template <PushPool P>
struct JobTree {
  // The job is two words, which is all that std::function holds without allocating.
  void Push(std::size_t job) const {
    pool.Push([this, job] {
      jobs[job]();
      for (const std::size_t child : {2 * job + 1, 2 * job + 2}) {
        if (child < jobs.size()) Push(child);
      }
    });
  }

  P& pool;
  const Jobs& jobs;
};

template <PushPool P>
Figures Spawning(const Load& load) {
  P pool(load);
  return TimePasses<Jobs>(load, [&](const Jobs& jobs) {
    const JobTree<P> tree{pool, jobs};
    Enter(pool, [&] {
      pool.Expect(jobs.size());
      tree.Push(0);
      pool.Wait();
    });
  });
}

template <PushPool P>
Runners JobRunners() {
  return {
      {Method::kStream, Stream<P>}, {Method::kRounds, Rounds<P>}, {Method::kSpawning, Spawning<P>}};
}

}  // namespace bench
