// One caller's jobs on a shared pool.
#pragma once

#include <jobpool/deadline.hpp>
#include <jobpool/detail/batch_handle.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/receipt.hpp>
#include <jobpool/job.hpp>
#include <jobpool/pool.hpp>
#include <jobpool/where.hpp>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace jobpool {

// Whether results come in the order in which their jobs ended, or in which they were queued.
enum class Order { kCompletion, kInput };

// What a Batch is made from.
struct BatchOptions {
  // The order of Results.
  Order order = Order::kCompletion;
  // The most of its jobs queued or running at once, at least 1. Queue blocks beyond it.
  std::size_t window = kUnlimited;
  // If true, the first job that throws cancels the batch.
  bool cancel_on_error = false;
  // When this fires, the batch is cancelled.
  std::stop_token stop{};
  // WaitAll also returns why Queue first refused a job, or kCancelled after Cancel, so kOk from it
  // means that every job which was offered has run. If false, it speaks only of the accepted jobs.
  bool report_incomplete = true;
};

// How one job of a batch ended.
//
//   for (const Result<int>& result : squares.Results()) sum += result.Get();
//
// Copies share the one outcome, and may outlive the batch and the pool. An exception that neither
// Get nor Batch::WaitAll threw goes to `on_error`.
template <class T>
class Result {
 public:
  // The job's position among those that its batch accepted, from 0.
  std::uint64_t index() const { return receipt_.Index(); }
  // kOk, kFailed, or the reason for which the job was dropped.
  Status status() const { return receipt_.Wait({}); }
  // Returns the value, or rethrows the job's exception. Throws Error if the job never ran, and
  // std::logic_error on a second call.
  T Get() const { return receipt_.Get<T>(); }

 private:
  template <class>
  friend class ResultRange;

  Result() = default;

  detail::Receipt receipt_;
};

// The single-pass range that Batch::Results returns. It must not outlive the batch.
template <class T>
class ResultRange {
 public:
  // An input iterator. Each increment waits for the next result.
  class Iterator {
   public:
    using value_type = Result<T>;
    using difference_type = std::ptrdiff_t;

    Result<T>& operator*() const { return current_; }
    Result<T>* operator->() const { return &current_; }
    Iterator& operator++() {
      current_.receipt_ = {};
      current_.receipt_ = batch_->Next();
      at_end_ = !current_.receipt_.Valid();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return at_end_; }

   private:
    friend class ResultRange;

    explicit Iterator(detail::BatchHandle* batch) : batch_(batch) { ++*this; }

    detail::BatchHandle* batch_;
    mutable Result<T> current_;
    bool at_end_ = false;
  };

  // For the library's own use.
  explicit ResultRange(detail::BatchHandle& batch) : batch_(&batch) {}

  // Waits for the first result that nobody has read.
  Iterator begin() const { return Iterator(batch_); }
  // An iterator reaches this once the batch is complete and has no result left.
  std::default_sentinel_t end() const { return {}; }

 private:
  detail::BatchHandle* batch_;
};

// A group of jobs on a shared pool, which can be waited for and cancelled apart from the rest.
//
//   Batch<int> squares(pool);
//   for (int n = 1; n <= 3; ++n) squares.Queue([n] { return n * n; });
//   squares.QueueComplete();
//   for (const Result<int>& result : squares.Results()) sum += result.Get();
//
// Batch<> has no Results, and keeps nothing for a finished job: call WaitAll. Every method is
// thread-safe, and a batch may outlive its pool or lane.
//
// A worker of the pool that waits here with no deadline runs the batch's queued jobs itself. The
// batch's own jobs may queue more, even past the window and after QueueComplete. If one of them
// waits for the batch, it gets std::logic_error.
template <class T = void>
class Batch {
 public:
  // Makes an empty batch on a pool or a lane. Throws std::invalid_argument for a window of 0.
  explicit Batch(Where where, const BatchOptions& options = {})
      : handle_(where.target(), options, !std::is_void_v<T>) {}

  // Waits for its jobs, so they may use any variable declared before the batch. If an exception is
  // unwinding the stack, it cancels them first. Exceptions that nobody has read go to `on_error`.
  //
  // No other thread may be in WaitAll, or be reading Results. From one of the batch's own jobs it
  // does not wait, and the rest end as usual. If it would wait behind a key that its thread holds,
  // it cancels the batch and tells `on_error`.
  ~Batch() = default;

  // Pushes a job of this batch, and blocks while the queue or the window is full. Returns kOk, or
  // why the job was refused; that is kClosed after QueueComplete or Cancel. A refused job has no
  // Result, but WaitAll reports it.
  //
  // `options` apply to a wait for the window too. Such a caller does not count in `waiting` or
  // against `max_waiting`, and several of them go on in no fixed order.
  template <JobReturning<T> F>
  Status Queue(F&& job, const PushOptions& options) {
    return detail::WithOffer<T>(std::forward<F>(job), [&](const detail::Offer& offer) {
      return handle_.Queue(offer, options);
    });
  }
  template <JobReturning<T> F>
  Status Queue(F&& job) {
    return detail::WithOffer<T>(std::forward<F>(job),
                                [&](const detail::Offer& offer) { return handle_.Queue(offer); });
  }

  // Says that no more jobs will come from outside the batch, so that a loop over Results can end.
  void QueueComplete() { handle_.QueueComplete(); }

  // Yields a result for each accepted job, even a dropped one, as each becomes ready. The range
  // ends once QueueComplete or Cancel has been called and all the jobs have ended. If several
  // threads read, each result goes to one of them.
  ResultRange<T> Results() requires(!std::is_void_v<T>) { return ResultRange<T>(handle_); }

  // Waits until all its jobs have ended, or returns kTimeout. It needs no QueueComplete. It then
  // rethrows the first exception that neither it nor Results has handed out. If there is none, it
  // returns the reason for the first drop or refusal, kCancelled after Cancel, or kOk; see
  // BatchOptions::report_incomplete. Batch<> keeps one exception at a time, and gives later ones to
  // `on_error`.
  Status WaitAll(Deadline deadline = {}) { return handle_.WaitAll(deadline); }

  // Refuses new jobs, drops the queued ones and fires the running ones' tokens. Does not wait.
  void Cancel() { handle_.Cancel(); }

 private:
  detail::BatchHandle handle_;
};

}  // namespace jobpool
