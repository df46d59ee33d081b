// The outcome of one job.
#pragma once

#include <jobpool/deadline.hpp>
#include <jobpool/detail/continuation.hpp>
#include <jobpool/detail/receipt.hpp>
#include <jobpool/detail/relay.hpp>
#include <jobpool/status.hpp>

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace jobpool {
namespace detail {
struct PoolAccess;
}  // namespace detail

class JobQueue;
class Where;
template <class T>
class Future;
// It is defined in shared_future.hpp.
template <class T>
class SharedFuture;

namespace detail {
template <class T>
inline constexpr bool kIsAFuture = false;
template <class T>
inline constexpr bool kIsAFuture<Future<T>> = true;
}  // namespace detail

// The value or exception that one job will have. T may be void or move-only.
//
//   Future<int> reading = pool.Submit(Measure);
//   if (reading.Wait(1min) == Status::kTimeout) reading.Cancel();
//   const int value = reading.Get();  // throws if Measure did, or if it never ran
//
// Once a future reports an end, the job has returned, its captures are destroyed, it holds neither
// a place nor a worker, and its writes are visible.
//
// The destructor neither waits nor cancels. An exception that Get never threw goes to the pool's
// `on_error`, or to stderr once the pool is released. A future may outlive its pool.
template <class T>
class Future {
 public:
  // Makes a future with no job, like one that was moved from. Every call but Valid then throws
  // std::logic_error.
  Future() = default;
  Future(Future&&) noexcept = default;
  Future& operator=(Future&&) noexcept = default;

  // Whether it has a job. It has none after a move, or once Then or the like has used it up.
  bool Valid() const { return receipt_.Valid(); }

  // Waits for the job. Returns how it ended, why it was refused, or kTimeout. A job that waits for
  // itself gets std::logic_error.
  //
  // A worker of the same pool that waits with no deadline runs the job itself, if it is still
  // queued. Past 1,000,000 nested jobs, or with no stack to be had, it drops the job as kNoThread
  // instead.
  Status Wait(Deadline deadline = {}) const { return receipt_.Wait(deadline); }

  // Waits, then returns the value or rethrows the job's exception. Throws Error if the job never
  // ran, and std::logic_error on a second call.
  T Get() { return receipt_.Get<T>(); }

  // Whether the job has ended or was refused, so that Get would not block.
  bool Ready() const { return receipt_.Ready(); }

  // Cancels the job, and whatever it waits for, without waiting. Returns true if the job will never
  // start; its place in the queue is then free. Returns false if a worker has already taken it; its
  // token then fires, and Wait still waits for it. So it is with a suspended Task, which unwinds on
  // a worker.
  bool Cancel() { return receipt_.Cancel(); }

  // Pushes `function(value)` as a job that starts once this one has succeeded, and returns its
  // future. If this job fails or is dropped, `function` is skipped and that future has the failure.
  //
  //   Future<int> doubled = pool.Submit(Measure).Then(double_it);
  //
  // The new job goes to this one's pool or lane, or to the pool if that lane has been destroyed. It
  // has this one's priority, and no key. It needs no room, and holds no worker while it waits. If
  // it is refused or dropped, its future is ready only once this one is, and has this one's failure
  // or else the reason.
  //
  // The call uses this future up. It throws std::invalid_argument if that is not valid, or was
  // read.
  //
  // `options` may give it a key, a delay, or a priority other than 0. Durations count from this
  // call, as does its place among the jobs of its key. `stop` does what Cancel would, and `wait`
  // means nothing.
  template <detail::Continues<T> F>
  auto Then(F&& function, const PushOptions& options = detail::NoPushOptions()) && {
    return ThenAt({}, std::forward<F>(function), options);
  }

  // Like Then(function), but the new job goes to `where`, which is a pool or a lane.
  template <std::convertible_to<Where> Place, detail::Continues<T> F>
  auto Then(Place&& where, F&& function, const PushOptions& options = detail::NoPushOptions()) && {
    const std::conditional_t<true, Where, Place> converted = std::forward<Place>(where);
    return ThenAt(converted.target(), std::forward<F>(function), options);
  }

  // Like Then, but `function(std::exception_ptr)` is called only if this job has failed, and
  // returns a T to use instead. It gets a drop or a refusal as an Error. A value passes on
  // unchanged.
  template <class F>
  requires detail::kTurnsAnExceptionIntoTheValue<std::decay_t<F>, T> &&
      detail::kResultIsNotSliced<std::invoke_result_t<std::decay_t<F>, std::exception_ptr>, T> &&
      detail::kOnDroppedIsPublicAndTakesAStatus<std::decay_t<F>>
          Future Catch(F&& function) && {
    return Future(detail::ContinueWith<detail::CatchJob<std::decay_t<F>, T>>(
        receipt_, {}, std::forward<F>(function), detail::Runs::kAlways));
  }

  // Calls `function(Status)` exactly once, when this job has ended or been refused. Returns a
  // future that has the same outcome, and is ready after the call. This future is used up.
  //
  // The call is a job, as with Then. If that is refused or dropped, the thread that ends the last
  // of the two makes the call instead. What `function` throws replaces a value; after a failure it
  // goes to `on_error`. Cancelling the new future cancels this job, and Cancel says whether that
  // will never start.
  template <class F>
  requires detail::kIsCallableWithAStatus<std::decay_t<F>> && detail::kIsMovedInOrCopyable<F> Future
  Finally(F&& function) && {
    detail::RequireTarget(function);
    receipt_.Unread();
    return Future(detail::AddCleanup(
        receipt_, detail::kResultType<T>, &detail::MoveValueOf<T>,
        std::make_unique<detail::CleanupBy<std::decay_t<F>>>(std::forward<F>(function))));
  }

  // Turns a Future<Future<U>> into a Future<U>, which has the failure of the outer job or else the
  // outcome of the inner. It pushes no job, and cancelling it cancels both. This future is used up.
  // An inner future that is not valid makes it fail with std::invalid_argument.
  T Flatten() && requires detail::kIsAFuture<T> {
    using Value = decltype(std::declval<T>().Get());
    return T(detail::FollowInner(
        receipt_, detail::kResultType<Value>, &detail::MoveValueOf<Value>,
        [](void* inner) -> detail::Receipt& { return static_cast<T*>(inner)->receipt_; }));
  }

  // Returns a future that can be copied, and read many times. This future is used up.
  SharedFuture<T> Share() && {
    receipt_.Unread();
    return SharedFuture<T>(std::move(receipt_));
  }

 private:
  template <class>
  friend class Future;
  friend class JobQueue;
  friend struct detail::PoolAccess;

  explicit Future(detail::Receipt receipt) : receipt_(std::move(receipt)) {}

  template <class F>
  auto ThenAt(detail::Target target, F&& function, const PushOptions& options) {
    using Next = detail::ThenJob<std::decay_t<F>, T>;
    return Future<typename Next::Result>(detail::ContinueWith<Next>(
        receipt_, target, std::forward<F>(function), detail::Runs::kAfterSuccess, options));
  }

  detail::Receipt receipt_;
};

}  // namespace jobpool
