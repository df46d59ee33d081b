// Jobs that are tried again when they throw.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/duration.hpp>
#include <jobpool/job.hpp>

#include <chrono>
#include <exception>
#include <functional>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace jobpool {

namespace detail {

// Stands for a `longest_delay` that was not set. The odd nanosecond tells it from a user's 30 s.
JOBPOOL_HIDDEN inline constexpr Duration kUnsetLongestDelay =
    std::chrono::nanoseconds(30'000'000'001);

}  // namespace detail

// How often, and how soon, Retry tries again.
struct RetryOptions {
  // The most attempts, including the first. It is at least 1.
  int attempts = 3;
  // The delay after the first failure.
  Duration first_delay = std::chrono::milliseconds(100);
  // Each delay is this many times the one before. It is at least 1.
  double growth = 2;
  // No delay is longer than this. Unless it is set, it is 30 s or 30 times `first_delay`,
  // whichever is longer.
  Duration longest_delay = detail::kUnsetLongestDelay;
  // Each delay is shortened at random by up to this share, from 0 to 1.
  double jitter = 0.2;
  // Says whether an exception is worth another attempt. If it is unset, any exception is. It is not
  // asked after the last attempt. If it throws, the job fails with its own exception, and a
  // different one from this goes to `on_error`.
  std::function<bool(std::exception_ptr)> retry_if{};
};

namespace detail {

// Throws std::invalid_argument, which names the field.
JOBPOOL_API void Check(const RetryOptions& options);
// What `longest_delay` stands for, in options that have been checked.
JOBPOOL_API Duration LongestDelayOf(const RetryOptions& options);

template <class F>
inline constexpr bool kCanBeCalledAgain = kIsCallableWithOrWithoutAStopToken<std::decay_t<F>&>;

// Called after an attempt has thrown `error`. It waits for the next, or returns false if there is
// to be none.
JOBPOOL_API bool AwaitNextAttempt(const RetryOptions& options, int failed_attempts,
                                  const std::exception_ptr& error, const std::stop_token& token);

// Its Call makes the attempts of a job that returns a Task. It is defined in coroutine.hpp.
template <class Result>
struct TaskAttempts;

// The pool finds the options through the job's type, and makes each attempt by itself. Whatever
// else calls the job gets all the attempts in one call.
template <class F>
struct Retrying {
  using JobpoolPassesOnDrops = void;

  decltype(auto) operator()() requires(!kTakesStopToken<F&>) { return MakeAllAttempts({}); }
  decltype(auto) operator()(const std::stop_token& token) requires(kTakesStopToken<F&>) {
    return MakeAllAttempts(token);
  }
  ReturnOf<F&> MakeAllAttempts(const std::stop_token& token) {
    if constexpr (kIsTask<ReturnOf<F&>>) {
      return TaskAttempts<ReturnOf<F&>>::Call(*this, token);
    } else {
      for (int failed = 1;; ++failed) {
        try {
          return JobpoolAttempt(token);
        } catch (...) {
          if (!AwaitNextAttempt(options, failed, std::current_exception(), token)) throw;
        }
      }
    }
  }
  ReturnOf<F&> JobpoolAttempt(const std::stop_token& token) { return CallWithToken(job, token); }
  void OnDropped(Status reason) noexcept requires HearsOfDrops<F> { job.OnDropped(reason); }
  const RetryOptions& JobpoolRetryOptions() const { return options; }

  F job;
  RetryOptions options;
};

}  // namespace detail

// Returns a job that the pool calls again when it throws, after a delay that grows.
//
//   Future<void> sent = pool.Submit(Retry(upload, {.attempts = 3, .first_delay = 1ms}));
//
// It counts as one job, and only its last exception is reported. Between attempts it holds no
// worker, but later jobs of its key wait. If it is cancelled then, or its pool or lane closes, it
// fails at once with its last exception. But a Pool::Release with a deadline still makes the
// attempts that fall due before that. Until it ends, the job counts against the bound on retried
// jobs; see Options::queue_capacity.
//
// That is so if the result is given to a push, Batch::Queue, Then or Every. Called in any other
// way, as through a std::function, it makes the same attempts but waits between them on its thread.
// Inside a pool, closing or cancelling ends that wait in the same way.
//
// Throws std::invalid_argument for an option that is out of range. The job is called as an lvalue.
// Between attempts, Future::Cancel returns false, and Clear fails the job as Cancel does.
template <Job F>
requires detail::kCanBeCalledAgain<F>
auto Retry(F&& job, RetryOptions options = {}) {
  detail::RequireTarget(job);
  detail::Check(options);
  options.longest_delay = detail::LongestDelayOf(options);
  return detail::Retrying<std::decay_t<F>>{std::forward<F>(job), std::move(options)};
}

}  // namespace jobpool
