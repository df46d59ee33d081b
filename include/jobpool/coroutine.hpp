// Coroutines. Task is jobpool's own type. A coroutine of any type may move to a worker, sleep, and
// await a Future or a Task.
//
// A coroutine that is suspended on a pool is resumed exactly once, and must not be destroyed before
// that. If the pool drops its job, the co_await throws Error. A job's Task then goes on on a
// worker, in its own lane. Any other coroutine has no lane, and goes on on the dropping thread; as
// from OnDropped, no exception may escape that resumption.
//
// g++ 12.2 destroys twice the members of a lambda or a braced struct that is written inside a
// co_await expression. Give such a job, or PushOptions with a `stop`, a name on the line before.
// It also evaluates a co_await in both arms of `?:`.
#pragma once

#include <jobpool/detail/needs.hpp>

#include <jobpool/deadline.hpp>
#include <jobpool/detail/all_tasks.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/detail/task_promise.hpp>
#include <jobpool/future.hpp>
#include <jobpool/job_queue.hpp>
#include <jobpool/pool.hpp>
#include <jobpool/retry.hpp>
#include <jobpool/status.hpp>
#include <jobpool/where.hpp>

#include <coroutine>
#include <exception>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

namespace jobpool {

// A coroutine that begins when it is awaited, or when the job that returned it runs.
//
//   Task<int> MeasureSoon(Pool& pool) {
//     co_await Sleep(pool, 5ms);
//     co_return co_await pool.Submit(Measure);
//   }
//
//   Future<int> result = pool.Submit([&pool] { return MeasureSoon(pool); });
//
// A job that returns a Task lasts until the task ends, and keeps its captures and its key until
// then. While it is suspended it holds no worker, and does not count against its lane's limit.
// It does count against the bound on tasks; see Options::queue_capacity. After awaiting a future it
// goes on in its own lane.
//
// Cancelling the job cancels the future that it awaits, or ends its Sleep with Error, and so does
// its time limit. The task then goes on on a worker, and Cancel does not wait for that. If it lets
// the Error escape, its status is kCancelled after a cancellation, and kFailed after a time limit.
//
// If a job, a branch or a hook succeeds but has destroyed a Task that never ran, that goes to
// `on_error`.
template <class T>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::TaskValue<T> {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
  };

  // Makes one with no coroutine, like one that was moved from. Awaiting it, or returning it from a
  // job, throws std::logic_error.
  Task() = default;
  Task(Task&& other) noexcept : coroutine_(std::exchange(other.coroutine_, nullptr)) {}
  Task& operator=(Task other) noexcept {
    std::swap(coroutine_, other.coroutine_);
    return *this;
  }
  ~Task() {
    if (!coroutine_) return;
    const promise_type& promise = coroutine_.promise();
    if (!promise.awaiter && promise.branch == nullptr) detail::NoteUnstartedTask();
    coroutine_.destroy();
  }

  // Runs it on the awaiting thread, and gives its value or throws. This uses the task up.
  auto operator co_await() { return Awaiter{Task(Release())}; }

 private:
  template <class, class>
  friend struct detail::TaskJob;
  friend class detail::AllTasks;
  using Handle = std::coroutine_handle<promise_type>;
  struct Awaiter;

  explicit Task(Handle coroutine) : coroutine_(coroutine) {}

  Handle Release() {
    if (!coroutine_) detail::ThrowEmptyTask();
    return std::exchange(coroutine_, nullptr);
  }

  Handle coroutine_;
};

template <class T>
struct Task<T>::Awaiter {
  bool await_ready() const noexcept { return false; }

  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> awaiter) const {
    task.coroutine_.promise().awaiter = awaiter;
    task.coroutine_.promise().branch = detail::BranchOf(awaiter);
    detail::Transfer(awaiter.address(), detail::ToResume(task.coroutine_));
  }

  T await_resume() const { return task.coroutine_.promise().Take(); }

  Task task;
};

// Awaiting this runs the tasks in parallel, and gives their values as a tuple. A Task<void> gives a
// std::monostate.
//
//   Task<long> Fibonacci(int n) {
//     if (n < 2) co_return n;
//     const auto [a, b] = co_await WhenAll(Fibonacci(n - 1), Fibonacci(n - 2));
//     co_return a + b;
//   }
//
// The tasks are parts of the awaiting job, as forks are: they keep to its lane, take no room, and
// are cancelled with it. They may suspend, but must not block until another of them does something.
// Every one is run, and all have ended when the await does. It then throws the exception of the
// first that failed, in the order given. Others go to `on_error`.
template <class T, class... More>
detail::TupleOfTasks<T, More...> WhenAll(Task<T> task, Task<More>... more) {
  return detail::TupleOfTasks<T, More...>(std::move(task), std::move(more)...);
}

// The same for any number of tasks of one type. It gives a vector, or nothing for Task<void>.
template <class T>
detail::VectorOfTasks<T> WhenAll(std::vector<Task<T>> tasks) {
  return detail::VectorOfTasks<T>(std::move(tasks));
}

// Awaiting this pushes the rest of the coroutine, up to its next suspension, as a job.
//
//   Task<int> MeasureIn(Lane& lane) {
//     co_await ResumeOn(lane);
//     co_return Measure();  // on a worker, as a job of the lane
//   }
//
// It waits for room as Push does; with `{.wait = 0s}` it never waits. If the push is refused, the
// coroutine carries on where it is, and the co_await throws Error with the reason. If the job is
// dropped, it throws Error too.
//
// A Task that names its own job's lane, with no options, goes to the back of that lane as the same
// job.
class [[nodiscard]] ResumeOn {
 public:
  // Pushes nothing until it is awaited.
  explicit ResumeOn(Where where, PushOptions options = {})
      : ResumeOn(where, std::move(options), detail::WhenFull::kWait) {}
  // For the library's own use.
  ResumeOn(Where where, PushOptions options, detail::WhenFull when_full)
      : target_(where.target()),
        options_(std::move(options)),
        label_(options_.label),
        when_full_(when_full) {}

  bool await_ready() const noexcept { return false; }

  bool await_suspend(std::coroutine_handle<> coroutine) { return Suspend(coroutine, nullptr); }
  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> coroutine) {
    detail::TaskBranch* const branch = detail::BranchOf(coroutine);
    return Suspend(coroutine, branch != nullptr ? RunOfBranch(*branch) : nullptr);
  }

  void await_resume() const {
    if (status_ != Status::kOk) throw Error(status_, "the task's wait was cut short");
  }

 private:
  bool Suspend(std::coroutine_handle<> coroutine, detail::TaskRun* run) {
    // Once accepted, the coroutine may end and destroy this object before the push has returned.
    PushOptions options = options_;
    options.label = label_;
    const detail::Callback resume = detail::ToResume(coroutine);
    status_ = Status::kOk;
    if (run != nullptr) return MoveTask(*run, target_, options, when_full_, resume, &status_);
    const Status pushed =
        detail::Send(target_, detail::Resumption{resume, &status_}, options, when_full_);
    if (pushed == Status::kOk) return true;
    status_ = pushed;
    return false;
  }

  detail::Target target_;
  PushOptions options_;
  std::string label_;
  detail::WhenFull when_full_;
  Status status_ = Status::kOk;
};

// `co_await Sleep(pool, 1s)` continues on that pool or lane once the time has come, and holds no
// worker meanwhile. It never waits for room. If `where` is closed or cancelled first, it throws
// Error without waiting for the time. It does last through a Pool::Release whose deadline is no
// earlier.
[[nodiscard]] inline ResumeOn Sleep(Where where, Deadline until) {
  return {where, {.start_after = until}, detail::WhenFull::kOverflow};
}

namespace detail {

template <class T>
struct TaskAttempts<Task<T>> {
  template <IsRetried Retried>
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the coroutine outlives the call.
  static Task<T> Call(Retried& job, std::stop_token token) {
    for (int failed = 1;; ++failed) {
      try {
        Task<T> attempt = job.JobpoolAttempt(token);
        co_return co_await attempt;
      } catch (...) {
        if (!AwaitNextAttempt(job.JobpoolRetryOptions(), failed, std::current_exception(), token))
          throw;
      }
    }
  }
};

template <class T>
class FutureAwaiter {
 public:
  explicit FutureAwaiter(Future<T>& future) : future_(&future) {}

  bool await_ready() const { return future_->Ready() && !TaskIsAway(); }

  bool await_suspend(std::coroutine_handle<> coroutine) const {
    return PoolAccess::OnEnd(*future_, ToResume(coroutine));
  }
  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> coroutine) const {
    TaskBranch* const branch = BranchOf(coroutine);
    if (branch == nullptr) return await_suspend(std::coroutine_handle<>{coroutine});
    return AwaitInTask(*branch, PoolAccess::ReceiptOf(*future_), ToResume(coroutine));
  }

  T await_resume() const { return future_->Get(); }

 private:
  Future<T>* future_;
};

}  // namespace detail

// `co_await future` does what Get does, without blocking a thread. Only one coroutine may await a
// future. If it was not ready, a job's Task goes on in that job's lane, and its worker first runs
// the future's job if that is still queued. Any other coroutine goes on as the last part of the
// future's job, on that job's thread.
template <class T>
detail::FutureAwaiter<T> operator co_await(Future<T>& future) {
  return detail::FutureAwaiter<T>(future);
}

// The same for a temporary future, which lives until the co_await is over.
template <class T>
detail::FutureAwaiter<T> operator co_await(Future<T>&& future) {
  return detail::FutureAwaiter<T>(future);
}

}  // namespace jobpool
