// The producer's end of a pool.
#pragma once

#include <jobpool/deadline.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/range_offers.hpp>
#include <jobpool/future.hpp>
#include <jobpool/job.hpp>
#include <jobpool/status.hpp>

#include <cstddef>
#include <exception>
#include <ranges>
#include <stop_token>
#include <utility>

namespace jobpool {
namespace detail {
class Engine;
struct PoolAccess;

// What a push does when there is no room.
enum class WhenFull { kWait, kRefuse, kOverflow };
}  // namespace detail

struct PushOptions {
  // How long to wait for room; then kFull.
  Deadline wait{};
  // A worker that reaches the job later drops it as kExpired. Ends a wait for room with kExpired.
  Deadline start_by{};
  // Ends a wait for room with kCancelled, drops the queued job, or fires the running job's token.
  std::stop_token stop{};
};

struct PushManyResult {
  Status status = Status::kOk;  // kOk if all were accepted; else why the next one was not.
  std::size_t accepted = 0;     // The first so many jobs. The range keeps the rest.
  std::exception_ptr error{};   // With kFailed: what pushing the next one threw.
};

namespace detail {
Status Admit(Engine& engine, const Offer& offer, const PushOptions& options, WhenFull when_full);
Receipt AdmitWithReceipt(Engine& engine, const Offer& offer, const PushOptions& options);
PushManyResult AdmitAll(Engine& engine, Offer each, Offers& offers, const PushOptions& options);

template <Job F>
Status Send(Engine& engine, F&& job, const PushOptions& options, WhenFull when_full) {
  return WithOffer<void>(std::forward<F>(job), [&](const Offer& offer) {
    return Admit(engine, offer, options, when_full);
  });
}
}  // namespace detail

// A push either returns kOk, and the job then runs once or is dropped once, or it is refused and
// leaves the job untouched. Workers take jobs in the order accepted. What the pusher wrote before
// the push is visible to the job.
//
// A push throws std::invalid_argument for an empty std::function or a null function pointer,
// std::bad_alloc, and whatever copying or moving the job throws. Nothing was accepted then, and the
// job is untouched unless its move constructor can throw.
class JobQueue {
 public:
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;

  // Blocks while the pool is full. From inside the pool (its jobs, their destructors, its hooks) a
  // push with no `wait` never blocks: it is accepted past the bound, and while the pool drains.
  // While such pushes keep the queue full, one blocked pusher passes the bound too each time the
  // queue turns over.
  template <Job F>
  Status Push(F&& job, const PushOptions& options = {}) {
    return detail::Send(*engine_, std::forward<F>(job), options, detail::WhenFull::kWait);
  }

  // Never blocks and never passes the bound.
  template <Job F>
  [[nodiscard]] Status TryPush(F&& job, const PushOptions& options = {}) {
    return detail::Send(*engine_, std::forward<F>(job), options, detail::WhenFull::kRefuse);
  }

  // Push, with a Future<JobResult<F>>. A refusal is its status, and leaves the job untouched.
  template <Job F>
  auto Submit(F&& job, const PushOptions& options = {}) {
    return Future<JobResult<F>>(
        detail::WithOffer<JobResult<F>>(std::forward<F>(job), [&](const detail::Offer& offer) {
          return detail::AdmitWithReceipt(*engine_, offer, options);
        }));
  }

  // Pushes each job in turn until one is refused, many to a hold of the lock. Jobs are moved from
  // an rvalue container, and otherwise taken as the range yields them. Other threads' jobs may come
  // between them. The deadlines count from this call. Throws nothing that a push would throw, so
  // that the count is never lost: see PushManyResult::error.
  template <std::ranges::input_range Range>
  requires Job<detail::ElementSource<Range>>
  [[nodiscard]] PushManyResult PushMany(Range&& jobs, const PushOptions& options = {}) {
    detail::RangeOffers<Range> offers(jobs);
    return detail::AdmitAll(*engine_, detail::OfferAt<void, detail::ElementSource<Range>>(nullptr),
                            offers, options);
  }

  // Accepted jobs that no worker has taken. Jobs on their way to free workers count, so this can
  // pass Capacity() for a moment.
  std::size_t Size() const;
  std::size_t Capacity() const;

 private:
  friend class Pool;
  friend class Where;
  friend struct detail::PoolAccess;

  JobQueue() = default;
  ~JobQueue() = default;

  detail::Engine* engine_ = nullptr;
};

}  // namespace jobpool
