// The jobs that Then and Catch push.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/receipt.hpp>
#include <jobpool/detail/target.hpp>
#include <jobpool/job.hpp>

#include <exception>
#include <functional>
#include <new>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace jobpool {
struct PushOptions;
}  // namespace jobpool

namespace jobpool::detail {

// Whether a continuation is called after a failure or a drop too. The last kind is, and a lane's
// rate never counts it.
enum class Runs { kAfterSuccess, kAlways, kLast };

// A default argument for where PushOptions is not yet defined.
JOBPOOL_API const PushOptions& NoPushOptions();

// Pushes the job, held until `input` has ended, and takes `input` over unless it throws. With no
// engine in `target`, the job goes where the input went.
JOBPOOL_API Receipt Continue(Receipt& input, Target target, const Offer& offer, Runs runs,
                             const PushOptions& options);

// These two are for a continuation that is running. The value lasts until that has ended.
JOBPOOL_API void* ValueOf(ResultTicket& input);
// The input's exception, an Error if it never ran, or null if it succeeded.
JOBPOOL_API std::exception_ptr TakeFailureOf(ResultTicket& input);

// Calling an F with a T, which for void is calling it with nothing.
template <class F, class T>
struct CallWithValue {
  static constexpr bool kWorks = kIsCallableWithOrWithoutAStopToken<F, T>;
  static constexpr bool kTakesToken = kTakesStopToken<F, T>;
  static decltype(auto) Call(F&& function, void* value, const std::stop_token& token) {
    return CallWithToken(std::forward<F>(function), token, std::move(*static_cast<T*>(value)));
  }
};
template <class F>
struct CallWithValue<F, void> {
  static constexpr bool kWorks = kIsCallableWithOrWithoutAStopToken<F>;
  static constexpr bool kTakesToken = kTakesStopToken<F>;
  static decltype(auto) Call(F&& function, void* /*value*/, const std::stop_token& token) {
    return CallWithToken(std::forward<F>(function), token);
  }
};

template <class F, class T>
inline constexpr bool kIsCallableWithTheValue = CallWithValue<F, T>::kWorks;

template <class F, class T>
using ReturnWith = decltype(CallWithValue<F, T>::Call(std::declval<F>(), nullptr, {}));

// A function that Then can call with a T.
template <class F, class T>
concept Continues = kIsCallableWithTheValue<std::decay_t<F>, T> &&
    kOnDroppedIsPublicAndTakesAStatus<std::decay_t<F>> &&
    kIfATaskIsReturnedByValue<ReturnWith<std::decay_t<F>, T>> &&
    kResultIsNotSliced<ReturnWith<std::decay_t<F>, T>>;

template <class F, class T>
struct ThenJob {
  using Result = YieldOf<std::remove_cvref_t<ReturnWith<F, T>>>;
  static constexpr bool kTakesToken = CallWithValue<F, T>::kTakesToken;

  decltype(auto) operator()() && requires(!kTakesToken) {
    return CallWithValue<F, T>::Call(std::move(function), ValueOf(*input), {});
  }
  decltype(auto) operator()(const std::stop_token& token) && requires(kTakesToken) {
    return CallWithValue<F, T>::Call(std::move(function), ValueOf(*input), token);
  }
  void OnDropped(Status reason) noexcept requires HearsOfDrops<F> { function.OnDropped(reason); }
  // A Retry takes no value, so the pool can make its attempts as for any job.
  const RetryOptions& JobpoolRetryOptions() const requires IsRetried<F> {
    return function.JobpoolRetryOptions();
  }
  decltype(auto) JobpoolAttempt(const std::stop_token& token) requires IsRetried<F> {
    return function.JobpoolAttempt(token);
  }

  F function;
  ResultTicket* input;
};

template <class F, class T>
inline constexpr bool kTurnsAnExceptionIntoTheValue = requires {
  requires kResultConvertsTo<std::invoke_result_t<F, std::exception_ptr>, T>;
  requires kIsNotATaskThatWouldNeverRun<std::invoke_result_t<F, std::exception_ptr>>;
};

template <class F, class T>
struct CatchJob {
  using Result = T;

  T operator()() && {
    if (std::exception_ptr failure = TakeFailureOf(*input)) {
      return static_cast<T>(std::invoke(std::move(function), std::move(failure)));
    }
    if constexpr (!std::is_void_v<T>) return std::move(*static_cast<T*>(ValueOf(*input)));
  }
  void OnDropped(Status reason) noexcept requires HearsOfDrops<F> { function.OnDropped(reason); }

  F function;
  ResultTicket* input;
};

// `Job` is one of the two above. It takes `function` only once it is accepted.
template <class Job, class Source>
Receipt ContinueWith(Receipt& input, Target target, Source&& function, Runs runs,
                     const PushOptions& options = NoPushOptions()) {
  RequireTarget(function);
  struct Parts {
    std::remove_reference_t<Source>* function;
    ResultTicket* input;
  } parts{std::addressof(function), input.ticket()};
  const auto construct = [](void* to, void* from) {
    const Parts& given = *static_cast<Parts*>(from);
    ::new (to) Job{static_cast<Source&&>(*given.function), given.input};
  };
  return Continue(input, target,
                  {&kJobType<Job, typename Job::Result>, construct, &parts,
                   kConstructsUnderLock<std::decay_t<Source>, Source>},
                  runs, options);
}

}  // namespace jobpool::detail
