// What the tests of coroutines share.
#pragma once

#include <jobpool/coroutine.hpp>

#include "api/fixtures.hpp"

namespace jobpool::test {

using TaskJob = std::function<Task<int>()>;

inline Task<int> Ready(int value) { co_return value; }
inline Task<int> Await(Future<int> future) { co_return co_await future; }
inline Task<int> Nap(Where where, Deadline until) {
  co_await Sleep(where, until);
  co_return 1;
}
// A coroutine type of the user's own.
struct Eager {
  struct promise_type {
    Eager get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

// An awaitable of the user's own. It hands the coroutine to the test.
struct HandOver {
  bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) const {
    *handle = coroutine;
    suspended->Open();
  }
  void await_resume() const {}
  std::coroutine_handle<>* handle;
  Gate* suspended;
};

// Whether the calling job is in the lane of that name.
inline bool RunsIn(const Pool& pool, const std::string& lane) {
  for (const RunningJob& job : pool.RunningJobs()) {
    if (job.worker == WorkerIndex()) return job.lane == lane;
  }
  return false;
}

[[nodiscard]] inline bool AwaitSuspended(const Pool& pool, std::size_t held) {
  return PollUntil([&] { return pool.Stats().held == held && pool.Running() == 0; });
}

}  // namespace jobpool::test
