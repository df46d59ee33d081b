// Jobs that run again and again.
#pragma once

#include <jobpool/detail/attachment.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/duration.hpp>
#include <jobpool/job.hpp>
#include <jobpool/job_queue.hpp>
#include <jobpool/retry.hpp>
#include <jobpool/where.hpp>

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace jobpool {
namespace detail {

class PeriodicState;

// Owns the user's function. Each run is a copy of `run`, which only points at that.
template <class F>
struct Repeated final : Attachment {
  struct Run {
    decltype(auto) operator()() const requires(!kTakesStopToken<F&>) { return std::invoke(*job); }
    decltype(auto) operator()(const std::stop_token& token) const requires(kTakesStopToken<F&>) {
      return std::invoke(*job, token);
    }
    void OnDropped(Status reason) const noexcept requires HearsOfDrops<F> {
      job->OnDropped(reason);
    }
    const RetryOptions& JobpoolRetryOptions() const requires IsRetried<F> {
      return job->JobpoolRetryOptions();
    }
    decltype(auto) JobpoolAttempt(const std::stop_token& token) const requires IsRetried<F> {
      return job->JobpoolAttempt(token);
    }

    F* job;
  };

  template <class Source>
  Repeated(std::in_place_t /*tag*/, Source&& source) : job(std::forward<Source>(source)) {}

  F job;
  const Run run{std::addressof(job)};
};

JOBPOOL_API void CheckPeriod(std::chrono::nanoseconds period, const PushOptions& options);
JOBPOOL_API PeriodicState* StartTicking(Target target, std::chrono::nanoseconds period,
                                        std::unique_ptr<Attachment> function, const Offer& run,
                                        const PushOptions& options);

}  // namespace detail

// Keeps the job that was given to Every running, until it is cancelled or destroyed. It may outlive
// its pool.
//
//   const Periodic flushing = Every(pool, 5ms, flush);
class JOBPOOL_API Periodic {
 public:
  // Makes one with no job, like one that was moved from.
  Periodic() = default;
  // For the library's own use.
  explicit Periodic(detail::PeriodicState* state) : state_(state) {}
  Periodic(Periodic&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  // Ends the job that this had, as the destructor does, and takes over the other's.
  Periodic& operator=(Periodic other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  // Cancels, waits for a run in progress and destroys the job. If that run itself destroys the
  // Periodic, it does not wait.
  ~Periodic();

  // Ends the ticks, drops a queued run and fires a running one's token. Does not wait.
  void Cancel();

 private:
  detail::PeriodicState* state_ = nullptr;
};

// Runs `job` once each period, for as long as you keep the result. The first tick is at
// `options.start_after`, or else after one period.
//
//   const Periodic flushing = Every(pool, 5ms, flush);
//
// Ticks do not drift, and runs never overlap: a tick is skipped, and counted, if the last run has
// not ended. A run needs no room. Each run is a job with `options`, whose `start_by` counts from
// its tick. An exception goes to `on_error`, and the next tick comes.
//
// `options.stop`, or closing the pool or lane, ends the ticks for good. Throws
// std::invalid_argument if the period is not positive.
//
// A `start_after` in the past still sets the times of the ticks, and if it is less than a period
// ago, that tick is made at once. During a pause one run waits, and later ticks are skipped. On a
// pool or lane that is closed already, the job never runs and `on_error` is told. The job is called
// as an lvalue, and `options.wait` is ignored.
template <Job F>
requires detail::kCanBeCalledAgain<F>
[[nodiscard]] Periodic Every(Where where, Duration period, F&& job,
                             const PushOptions& options = {}) {
  using Function = detail::Repeated<std::decay_t<F>>;
  detail::RequireTarget(job);
  detail::CheckPeriod(period, options);
  auto function = std::make_unique<Function>(std::in_place, std::forward<F>(job));
  const auto run =
      detail::OfferAt<void, const typename Function::Run&>(detail::Erase(function->run));
  return Periodic(detail::StartTicking(where.target(), period, std::move(function), run, options));
}

}  // namespace jobpool
