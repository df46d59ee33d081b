// What the compiler needs of a Task, and how a job that returns one is described to the library.
#pragma once

#include <jobpool/detail/task_calls.hpp>
#include <jobpool/job.hpp>

#include <concepts>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

namespace jobpool::detail {

inline Callback ToResume(std::coroutine_handle<> coroutine) {
  const auto resume = [](void* frame) { std::coroutine_handle<>::from_address(frame).resume(); };
  return {resume, coroutine.address()};
}

struct TaskPromiseBase {
  struct FinalAwaiter {
    bool await_ready() const noexcept { return false; }
    template <std::derived_from<TaskPromiseBase> Promise>
    void await_suspend(std::coroutine_handle<Promise> ended) const noexcept {
      const TaskPromiseBase& promise = ended.promise();
      promise.awaiter ? Transfer(ended.address(), ToResume(promise.awaiter))
                      : EndTask(*promise.branch, ended.address());
    }
    void await_resume() const noexcept {}
  };

  // NOLINTNEXTLINE(misc-new-delete-overloads): a coroutine's frame is freed with its size.
  static void* operator new(std::size_t size) { return AllocateFrame(size); }
  static void operator delete(void* frame, std::size_t size) { FreeFrame(frame, size); }

  std::suspend_always initial_suspend() const noexcept { return {}; }
  FinalAwaiter final_suspend() const noexcept { return {}; }
  void unhandled_exception() {
    error = std::current_exception();
    if (error == nullptr) throw;  // The thread is being ended.
  }

  // The coroutine that awaits this one. There is none if this is its branch's outermost.
  std::coroutine_handle<> awaiter;
  // There is none if a coroutine of another type awaits it.
  TaskBranch* branch = nullptr;
  std::exception_ptr error;
};

template <class Promise>
TaskBranch* BranchOf([[maybe_unused]] std::coroutine_handle<Promise> coroutine) {
  if constexpr (std::derived_from<Promise, TaskPromiseBase>) return coroutine.promise().branch;
  return nullptr;
}

template <class T>
struct TaskValue : TaskPromiseBase {
  template <std::convertible_to<T> Value = T>
  void return_value(Value&& returned) {
    value.emplace(std::forward<Value>(returned));
  }
  T Take() {
    if (error != nullptr) std::rethrow_exception(std::exchange(error, nullptr));
    return std::move(*value);
  }

  std::optional<T> value;
};

template <>
struct TaskValue<void> : TaskPromiseBase {
  void return_void() const {}
  void Take() {
    if (error != nullptr) std::rethrow_exception(std::exchange(error, nullptr));
  }
};

template <class F, class R>
struct TaskJob {
  using Handle = std::coroutine_handle<typename ReturnOf<F>::promise_type>;

  static Callback Start(void* job, const std::stop_token& token, TaskBranch& branch) {
    const Handle coroutine = CallOnce(*static_cast<F*>(job), token).Release();
    coroutine.promise().branch = &branch;
    return ToResume(coroutine);
  }

  static void Finish(void* frame, [[maybe_unused]] void* result) {
    if constexpr (std::is_void_v<R>) {
      static_cast<void>(Handle::from_address(frame).promise().Take());
    } else {
      ::new (result) R(Handle::from_address(frame).promise().Take());
    }
  }

  static void Destroy(void* frame) noexcept { Handle::from_address(frame).destroy(); }

  JOBPOOL_HIDDEN static constexpr TaskType kType{&Start, &Finish, &Destroy, kTakesStopToken<F>};
};

}  // namespace jobpool::detail
