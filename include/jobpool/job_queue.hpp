// The producer's end of a pool or a lane.
#pragma once

#include <jobpool/deadline.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/range_offers.hpp>
#include <jobpool/detail/target.hpp>
#include <jobpool/future.hpp>
#include <jobpool/job.hpp>
#include <jobpool/status.hpp>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <ranges>
#include <stop_token>
#include <string_view>
#include <utility>

namespace jobpool {
namespace detail {
struct PoolAccess;

// What a push does when there is no room.
enum class WhenFull { kWait, kRefuse, kOverflow };
}  // namespace detail

// How one job is to be pushed and run. Name the fields in the order in which they are declared.
//
//   pool.Push(job, {.wait = 50ms, .priority = 1, .label = "resize image"});
struct PushOptions {
  // How long to wait for room. After that the push returns kFull.
  Deadline wait{};
  // A job that has not started by then is dropped as kExpired; Options::prompt_expiry says when. A
  // push that is still waiting for room returns kExpired.
  Deadline start_by{};
  // Ends a wait for room with kCancelled, drops the queued job, or fires the running job's token.
  std::stop_token stop{};
  // Jobs with a higher priority start first. It is added to the lane's priority.
  int priority = 0;
  // The jobs of one lane that have the same key run one at a time, in the order accepted.
  std::optional<std::uint64_t> key{};
  // The job does not start before then. Closing drops it as kClosed if it is not yet due, unless it
  // falls due before the deadline of Pool::Release. A system_clock time follows the time of day.
  std::optional<Deadline> start_after{};
  // When this passes, the job's token fires and a task's Sleep ends; nothing interrupts running
  // code. A duration counts from the start of each attempt.
  Deadline time_limit{};
  // Names the job for RunningJobs and on_job_end. It is copied, and may be any bytes, up to
  // kLongestLabel.
  std::string_view label{};
  // What the job counts for against `cost_capacity`, from its acceptance to its end. Usually that
  // is its bytes. A push that could never fit returns kFull at once.
  std::size_t cost = 0;
  // One deadline for the queue, all attempts and the delays between them. It acts as `start_by`
  // until the job starts, and as `time_limit` while it runs. No retry is set for later.
  Deadline finish_by{};
};

// The most bytes in a PushOptions::label.
JOBPOOL_HIDDEN inline constexpr std::size_t kLongestLabel = 4096;

// How far JobQueue::PushMany got.
struct PushManyResult {
  // kOk if all the jobs were accepted, or else why the next one was not.
  Status status = Status::kOk;
  // How many jobs were accepted, from the start of the range. The range keeps the rest. If it makes
  // each job as it is read, the refused one is destroyed.
  std::size_t accepted = 0;
  // If `status` is kFailed, what pushing the next job threw.
  std::exception_ptr error{};
};

namespace detail {
JOBPOOL_API Status Admit(Target target, const Offer& offer, const PushOptions& options,
                         WhenFull when_full);
JOBPOOL_API Receipt AdmitWithReceipt(Target target, const Offer& offer, const PushOptions& options);
// The same two, with no options. The public calls are overloaded for these, because to fill in a
// default PushOptions takes as long as a third of a push.
JOBPOOL_API Status Admit(Target target, const Offer& offer, WhenFull when_full);
JOBPOOL_API Receipt AdmitWithReceipt(Target target, const Offer& offer);
JOBPOOL_API PushManyResult AdmitAll(Target target, Offer each, Offers& offers,
                                    const PushOptions& options);

template <Job F>
Status Send(Target target, F&& job, const PushOptions& options, WhenFull when_full) {
  return WithOffer<void>(std::forward<F>(job), [&](const Offer& offer) {
    return Admit(target, offer, options, when_full);
  });
}
template <Job F>
Status Send(Target target, F&& job, WhenFull when_full) {
  return WithOffer<void>(std::forward<F>(job),
                         [&](const Offer& offer) { return Admit(target, offer, when_full); });
}
}  // namespace detail

// The part of a pool or a lane that accepts jobs. Give it to code that should push, but not close
// or resize.
//
//   bool Offer(JobQueue& queue, const std::function<void()>& job) {
//     return queue.Push(job, {.wait = 5ms}) == Status::kOk;
//   }
//
// If a push returns kOk, the job runs once or is dropped once. Otherwise it was refused, and is
// untouched. Of the jobs that may start, workers take those of one priority in the order accepted.
// What the pusher wrote before the push is visible to the job.
//
// A push throws std::invalid_argument for an empty std::function, a null function pointer or too
// long a label. It also throws std::bad_alloc, and whatever copying or moving the job throws.
// Nothing was accepted then, and the job is untouched unless its move constructor can throw.
class JOBPOOL_API JobQueue {
 public:
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;

  // Hands the job over, and blocks while there is no room. Returns kOk, or why the job was refused:
  // kFull, kClosed, kCancelled or kExpired. An exception from the job goes to `on_error`.
  //
  // From inside the pool (its jobs, their destructors and its hooks), a push with no `wait` never
  // blocks. It is accepted past the bound, and while the pool drains. If such pushes keep the queue
  // full, one blocked pusher passes the bound too, each time that workers have taken a queue's
  // worth.
  template <Job F>
  Status Push(F&& job, const PushOptions& options) {
    return detail::Send(target_, std::forward<F>(job), options, detail::WhenFull::kWait);
  }
  template <Job F>
  Status Push(F&& job) {
    return detail::Send(target_, std::forward<F>(job), detail::WhenFull::kWait);
  }

  // Like Push, but returns kFull at once if there is no room. It never passes the bound.
  template <Job F>
  [[nodiscard]] Status TryPush(F&& job, const PushOptions& options) {
    return detail::Send(target_, std::forward<F>(job), options, detail::WhenFull::kRefuse);
  }
  template <Job F>
  [[nodiscard]] Status TryPush(F&& job) {
    return detail::Send(target_, std::forward<F>(job), detail::WhenFull::kRefuse);
  }

  // Like Push, but returns a Future<JobResult<F>> for the job's value or exception. If the job is
  // refused, it is left untouched and the future has the reason.
  template <Job F>
  requires detail::kResultIsNotSliced<detail::ReturnOf<std::decay_t<F>>>
  auto Submit(F&& job, const PushOptions& options) {
    return Future<JobResult<F>>(
        detail::WithOffer<JobResult<F>>(std::forward<F>(job), [&](const detail::Offer& offer) {
          return detail::AdmitWithReceipt(target_, offer, options);
        }));
  }
  template <Job F>
  requires detail::kResultIsNotSliced<detail::ReturnOf<std::decay_t<F>>>
  auto Submit(F&& job) {
    return Future<JobResult<F>>(detail::WithOffer<JobResult<F>>(
        std::forward<F>(job),
        [&](const detail::Offer& offer) { return detail::AdmitWithReceipt(target_, offer); }));
  }

  // Pushes each job in turn until one is refused, and takes the pool's lock once for many. Jobs are
  // moved out of an rvalue container, and otherwise taken as the range yields them. Other threads'
  // jobs may come between them. The deadlines count from this call. What a push would throw is
  // returned in PushManyResult::error, so that the count is never lost.
  template <std::ranges::input_range Range>
  requires Job<detail::ElementSource<Range>>
  [[nodiscard]] PushManyResult PushMany(Range&& jobs, const PushOptions& options = {}) {
    detail::RangeOffers<Range> offers(jobs);
    return detail::AdmitAll(target_, detail::OfferAt<void, detail::ElementSource<Range>>(nullptr),
                            offers, options);
  }

  // How many accepted jobs no worker has taken yet. Jobs on their way to free workers count, so
  // this can pass Capacity() for a moment.
  std::size_t Size() const;
  // Returns the `queue_capacity` of the pool or lane.
  std::size_t Capacity() const;

 private:
  friend class Lane;
  friend class Pool;
  friend class Where;
  friend struct detail::PoolAccess;

  JobQueue() = default;
  ~JobQueue() = default;

  detail::Target target_;
};

}  // namespace jobpool
