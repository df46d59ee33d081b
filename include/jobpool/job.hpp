// What can be pushed.
#pragma once

#include <jobpool/status.hpp>

#include <concepts>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace jobpool {

// It is defined in coroutine.hpp.
template <class T = void>
class Task;

namespace detail {

// Conditions are variables with telling names, so that a compiler's message ends at the name.
template <class F, class... Args>
inline constexpr bool kTakesStopToken = std::is_invocable_v<F, Args..., const std::stop_token&>;

template <class F, class... Args>
inline constexpr bool kIsCallableWithOrWithoutAStopToken =
    kTakesStopToken<F, Args...> || std::is_invocable_v<F, Args...>;

template <class F>
inline constexpr bool kIsMovedInOrCopyable =
    std::move_constructible<std::decay_t<F>>&& std::constructible_from<std::decay_t<F>, F>;

template <class F, class... Args>
using ReturnOf = typename std::conditional_t<kTakesStopToken<F, Args...>,
                                             std::invoke_result<F, Args..., const std::stop_token&>,
                                             std::invoke_result<F, Args...>>::type;

// What `F` returns, by value.
template <class F, class... Args>
using ResultOf = std::remove_cvref_t<ReturnOf<F, Args...>>;

// What a job that returns a `T` yields in the end.
template <class T>
struct Yield {
  using type = T;
};
template <class T>
struct Yield<Task<T>> {
  using type = T;
};
template <class T>
using YieldOf = typename Yield<T>::type;
template <class T>
inline constexpr bool kIsTask = !std::is_same_v<YieldOf<T>, T>;

// For the result of a function that is called, and not run as a job.
template <class Result>
inline constexpr bool kIsNotATaskThatWouldNeverRun = !kIsTask<std::remove_cvref_t<Result>>;

// For the result of a job. The pool can take over no other kind of Task.
template <class Result>
inline constexpr bool kIfATaskIsReturnedByValue =
    kIsTask<Result> || kIsNotATaskThatWouldNeverRun<Result>;

template <class F>
concept HearsOfDrops = requires(F& job, Status reason) {
  job.OnDropped(reason);
  job.OnDropped(Status::kCancelled);
  requires kIsNotATaskThatWouldNeverRun<decltype(job.OnDropped(reason))>;
};

// The name is ambiguous in this class if F has it too, whatever its access or its parameters.
struct OnDroppedName {
  void OnDropped();
};
template <class F>
struct OnDroppedProbe : OnDroppedName, F {};

template <class F>
concept HasOneOnDropped = requires {
  &F::OnDropped;
};
template <class F, class... Args>
concept OnDroppedTakes = requires {
  std::declval<F>().OnDropped(std::declval<Args>()...);
};

// A class that cannot be derived from shows only its public members.
template <class F>
concept NamesOnDropped = (std::is_class_v<F> && !std::is_final_v<F> &&
                          !HasOneOnDropped<OnDroppedProbe<F>>) ||
                         HasOneOnDropped<F> || OnDroppedTakes<F&> || OnDroppedTakes<F, Status>;

// A wrapper of ours names this type. Its OnDropped is callable only if the job within has one.
template <class F>
concept PassesOnDrops = requires {
  typename F::JobpoolPassesOnDrops;
};

template <class F>
inline constexpr bool kOnDroppedIsPublicAndTakesAStatus = requires {
  requires HearsOfDrops<F> || PassesOnDrops<F> || !NamesOnDropped<F>;
};

template <class F>
inline constexpr bool kOnDroppedIsNoexcept = !HearsOfDrops<F> || requires(F & job) {
  requires noexcept(job.OnDropped(Status::kCancelled));
};

template <class From, class To>
inline constexpr bool kResultConvertsTo = std::is_void_v<To> || std::is_convertible_v<From, To>;

// Whether keeping a `From` as a `To` could cut off the part that a derived class adds.
template <class From, class To>
concept Slices =
    std::is_polymorphic_v<To> && !std::is_final_v<To> &&
    std::is_base_of_v<To, std::remove_cvref_t<From>> &&
    (std::is_reference_v<From> || !std::is_same_v<std::remove_cv_t<From>, std::remove_cv_t<To>>);

template <class From, class To = std::remove_cvref_t<From>>
inline constexpr bool kResultIsNotSliced = !Slices<From, To>;

}  // namespace detail

// A move-constructible callable, f() or f(std::stop_token), that is called at most once.
//
// The token fires when the job's pool, lane, batch, future or PushOptions::stop is cancelled, or
// its time limit passes. If the job has a member `void OnDropped(Status) noexcept`, that is called
// if it was accepted and will never run. An OnDropped that cannot be called so does not compile.
//
// A job of up to 48 bytes whose move cannot throw is pushed without allocating, unless it has
// options other than `wait`, or is pushed to a Lane.
//
// It is called as an rvalue, and one that is pushed as an lvalue is copied. If both forms work, as
// for `[](auto&&... args)`, it gets the token. A final class can hide a private OnDropped, which is
// then neither called nor a compile error.
template <class F>
concept Job = detail::kIsCallableWithOrWithoutAStopToken<std::decay_t<F>> &&
    detail::kIsMovedInOrCopyable<F> && detail::kOnDroppedIsPublicAndTakesAStatus<std::decay_t<F>> &&
    detail::kOnDroppedIsNoexcept<std::decay_t<F>> &&
    detail::kIfATaskIsReturnedByValue<detail::ReturnOf<std::decay_t<F>>>;

// A job whose result converts to T. Any job will do for void.
template <class F, class T>
concept JobReturning =
    Job<F> && detail::kResultConvertsTo<detail::YieldOf<detail::ReturnOf<std::decay_t<F>>>, T> &&
    detail::kResultIsNotSliced<detail::YieldOf<detail::ReturnOf<std::decay_t<F>>>, T>;

// What the job returns, by value; T if that is a Task<T>.
template <Job F>
using JobResult = detail::YieldOf<detail::ResultOf<std::decay_t<F>>>;

}  // namespace jobpool
