// What the scenarios of tasks share.
#pragma once

#include <jobpool/coroutine.hpp>

#include "composing.hpp"

#include <coroutine>
#include <functional>
#include <utility>

namespace schedules {

using jobpool::Future;
using jobpool::Task;
using TaskBody = std::function<Task<>()>;

inline Future<void> BeginTask(jobpool::Pool& pool, TaskBody body,
                              const jobpool::PushOptions& options = {}) {
  return pool.Submit(std::move(body), options);
}

inline Task<> AwaitFuture(Future<void> future) { co_await future; }
inline Task<> SleepAt(jobpool::Where where, jobpool::Deadline until) {
  co_await jobpool::Sleep(where, until);
}

// Why the task ended with an Error, or kOk.
inline Status EndOfTask(Future<void> future) {
  try {
    future.Get();
    return Status::kOk;
  } catch (const jobpool::Error& error) {
    return error.status();
  }
}

// An awaitable of the user's own, which leaves it to the scenario to resume the coroutine.
class Baton {
 public:
  bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) {
    coroutine_ = coroutine;
    passed_.CountDown();
  }
  void await_resume() const {}

  void Resume() const {
    passed_.Wait();
    coroutine_.resume();
  }

 private:
  Latch passed_;
  std::coroutine_handle<> coroutine_;
};

inline Task<> AwaitBaton(Baton& baton) { co_await baton; }

}  // namespace schedules
