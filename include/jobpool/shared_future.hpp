// The outcome of one job, for any number of readers.
#pragma once

#include <jobpool/deadline.hpp>
#include <jobpool/detail/continuation.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/detail/receipt.hpp>
#include <jobpool/future.hpp>
#include <jobpool/job_queue.hpp>
#include <jobpool/status.hpp>
#include <jobpool/where.hpp>

#include <stop_token>
#include <type_traits>
#include <utility>

namespace jobpool {
namespace detail {

// Returns a future of its own for one reader of `shared`, whose value is `shared` again. If `stop`
// fires, that reader is cancelled.
JOBPOOL_API Receipt Follow(Receipt shared, const std::stop_token& stop = {});
// The address of the value. The first is for a future that has succeeded; the second waits, and
// throws as Get does.
JOBPOOL_API const void* SharedValueOf(const Receipt& shared);
JOBPOOL_API const void* ReadShared(const Receipt& shared);

// Stands for the value of Follow's future, when the shared one has a T.
template <class T>
struct Followed;
template <class F, class T>
struct CallWithValue<F, Followed<T>> {
  static constexpr bool kWorks = kIsCallableWithOrWithoutAStopToken<F, const T&>;
  static constexpr bool kTakesToken = kTakesStopToken<F, const T&>;
  static decltype(auto) Call(F&& function, void* value, const std::stop_token& token) {
    return CallWithToken(std::forward<F>(function), token,
                         *static_cast<const T*>(SharedValueOf(*static_cast<Receipt*>(value))));
  }
};
template <class F>
struct CallWithValue<F, Followed<void>> : CallWithValue<F, void> {};

// It is defined in coroutine.hpp.
template <class T>
class FutureAwaiter;

// Awaits a future of its own, unless the shared one is ready. The co_await gives a `Result`.
template <class T, class Result>
class SharedAwaiter {
 public:
  explicit SharedAwaiter(Receipt shared)
      : future_(PoolAccess::MakeFuture<Inner>(shared.Ready() ? std::move(shared)
                                                             : Follow(std::move(shared)))) {}
  SharedAwaiter(const SharedAwaiter&) = delete;
  SharedAwaiter& operator=(const SharedAwaiter&) = delete;
  ~SharedAwaiter() = default;

  bool await_ready() { return awaiter_.await_ready(); }
  template <class Handle>
  auto await_suspend(Handle coroutine) {
    return awaiter_.await_suspend(coroutine);
  }
  Result await_resume() {
    [[maybe_unused]] const void* value = ReadShared(PoolAccess::ReceiptOf(future_));
    if constexpr (!std::is_void_v<T>) return *static_cast<const T*>(value);
  }

 private:
  // It depends on T so that only those who await need the definition of FutureAwaiter.
  using Inner = std::conditional_t<true, void, T>;

  Future<Inner> future_;
  FutureAwaiter<Inner> awaiter_{future_};
};

}  // namespace detail

// A Future that can be copied, and read any number of times from any threads. Future::Share makes
// one. The value lasts as long as any copy or continuation does.
//
//   const SharedFuture<int> reading = pool.Submit(Measure).Share();
//   Future<int> doubled = reading.Then(double_it);
//   const int& value = reading.Get();
//
// The job's exception reaches every reader, and goes to `on_error` only if none of them read it.
// Cancelling a continuation, or a task that awaits, cancels the job only if no other reader is
// left: no copy, and no other continuation or coroutine. Otherwise it does not wait for the job.
template <class T>
class SharedFuture {
  using Reference =
      std::conditional_t<std::is_void_v<T>, void, std::add_lvalue_reference_t<const T>>;
  using Copy = std::conditional_t<std::is_copy_constructible_v<T>, T, Reference>;

 public:
  // Makes one with no job. Every call but Valid then throws std::logic_error.
  SharedFuture() = default;

  // Whether it has a job.
  bool Valid() const { return receipt_.Valid(); }

  // As Future::Wait. Of the workers that wait, one runs the job if it is still queued.
  Status Wait(Deadline deadline = {}) const { return receipt_.Wait(deadline); }

  // Whether Get would not block.
  bool Ready() const { return receipt_.Ready(); }

  // Waits, then returns a `const T&` or rethrows the job's exception. Throws Error if the job never
  // ran.
  Reference Get() const {
    [[maybe_unused]] const void* value = detail::ReadShared(receipt_);
    if constexpr (!std::is_void_v<T>) return *static_cast<const T*>(value);
  }

  // As Future::Then, but `function` gets a `const T&`, and this future is not used up.
  template <detail::Continues<detail::Followed<T>> F>
  auto Then(F&& function, const PushOptions& options = {}) const {
    return ThenAt({}, std::forward<F>(function), options);
  }

  // Like Then(function), but the new job goes to `where`.
  template <detail::Continues<detail::Followed<T>> F>
  auto Then(Where where, F&& function, const PushOptions& options = {}) const {
    return ThenAt(where.target(), std::forward<F>(function), options);
  }

  // With coroutine.hpp, `co_await shared` does what Get does, without blocking a thread. A job's
  // Task goes on in that job's lane, and any other coroutine in a job of its own.
  auto operator co_await() const& { return detail::SharedAwaiter<T, Reference>(receipt_); }

  // The same for a temporary, which gives a copy of the value if T can be copied. A container of
  // move-only values only claims that it can, so give its future a name first.
  auto operator co_await() && { return detail::SharedAwaiter<T, Copy>(std::move(receipt_)); }

 private:
  friend class Future<T>;
  friend struct detail::PoolAccess;

  explicit SharedFuture(detail::Receipt receipt) : receipt_(std::move(receipt)) {}

  template <class F>
  auto ThenAt(detail::Target target, F&& function, const PushOptions& options) const {
    using Next = detail::ThenJob<std::decay_t<F>, detail::Followed<T>>;
    detail::Receipt input = detail::Follow(receipt_);
    try {
      return detail::PoolAccess::MakeFuture<typename Next::Result>(detail::ContinueWith<Next>(
          input, target, std::forward<F>(function), detail::Runs::kAfterSuccess, options));
    } catch (...) {
      if (input.Valid()) input.Cancel();  // Otherwise it would still count as a reader.
      throw;
    }
  }

  detail::Receipt receipt_;
};

}  // namespace jobpool
