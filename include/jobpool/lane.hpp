// A part of a pool, with a limit, a bound and a priority of its own.
#pragma once

#include <jobpool/deadline.hpp>
#include <jobpool/job.hpp>
#include <jobpool/job_queue.hpp>
#include <jobpool/lane_options.hpp>
#include <jobpool/options.hpp>
#include <jobpool/pool.hpp>
#include <jobpool/status.hpp>

#include <cstddef>
#include <string>
#include <utility>

namespace jobpool {

// A part of a pool, with its own limit, queue and priority. It has no threads: its jobs run on the
// pool's workers. Whatever takes a pool as a Where takes a lane too.
//
//   Lane reports(pool, {.name = "reports", .workers = 2, .priority = -1});
//   reports.Push(make_report);
//
// Every method is thread-safe, and acts on this lane alone. The pool's methods cover all its lanes.
// A lane may outlive its pool, and is then closed.
class JOBPOOL_API Lane {
 public:
  // Adds a lane to the pool. Throws std::invalid_argument, which names the field.
  explicit Lane(Pool& pool, const LaneOptions& options = {});
  // Closes the lane and waits for its jobs, so they may use any variable declared before it. That
  // keeps to the lane's rate, and lasts for as long as the pool is paused. Jobs that are not yet
  // due are dropped, as by Close. If an exception is unwinding the stack, it cancels the lane
  // first, and no pause or rate holds it up.
  //
  // From one of the lane's own jobs it does not wait, and the rest still run. From a job that one
  // of them waits for, it waits only for those that are not held.
  ~Lane();
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  // The part of the lane that accepts jobs. It also has PushMany, Size and Capacity.
  jobpool::JobQueue& JobQueue() { return queue_; }
  const jobpool::JobQueue& JobQueue() const { return queue_; }

  // Gives the job to the lane, and blocks while there is no room. Returns kOk, or why the job was
  // refused: kFull, kClosed, kCancelled or kExpired. A refused job is left untouched. An exception
  // from the job goes to `on_error`. From inside the pool it does not block; see JobQueue::Push.
  template <Job F>
  Status Push(F&& job, const PushOptions& options) {
    return queue_.Push(std::forward<F>(job), options);
  }
  template <Job F>
  Status Push(F&& job) {
    return queue_.Push(std::forward<F>(job));
  }
  // Like Push, but returns kFull at once if there is no room. It never passes the bound.
  template <Job F>
  [[nodiscard]] Status TryPush(F&& job, const PushOptions& options) {
    return queue_.TryPush(std::forward<F>(job), options);
  }
  template <Job F>
  [[nodiscard]] Status TryPush(F&& job) {
    return queue_.TryPush(std::forward<F>(job));
  }
  // Like Push, but returns a Future for the job's value or exception. If the job is refused, the
  // future has the reason.
  template <Job F>
  requires detail::kResultIsNotSliced<detail::ReturnOf<std::decay_t<F>>>
  auto Submit(F&& job, const PushOptions& options) {
    return queue_.Submit(std::forward<F>(job), options);
  }
  template <Job F>
  requires detail::kResultIsNotSliced<detail::ReturnOf<std::decay_t<F>>>
  auto Submit(F&& job) { return queue_.Submit(std::forward<F>(job)); }

  // Waits until all the lane's jobs have ended. Returns kOk or kTimeout. Another job of the pool
  // that waits with no deadline runs them itself. From one of the lane's own jobs it throws
  // std::logic_error.
  Status WaitIdle(Deadline deadline = {});

  // Closes the lane for good, and lets its accepted jobs run, without waiting for them. Only those
  // may still push to it. Its pause ends, and jobs that are not yet due are dropped.
  void Close();
  // Closes the lane for good, fires its running jobs' tokens and drops its queued jobs. It does not
  // wait for the running jobs, or for suspended tasks, which unwind on workers.
  void Cancel();
  // Whether it, or its pool, is closed.
  bool IsClosed() const;

  // Sets the most workers that the lane uses at once. Throws std::invalid_argument for 0.
  void Tune(std::size_t workers);
  // Sets how often its jobs may start, also those that are queued. The starts that it had saved up
  // are kept, as far as the new burst allows. Throws std::invalid_argument as the constructor does.
  void SetRate(Rate rate);

  // Starts no more of the lane's jobs until Resume or Close, and does not wait. Running jobs
  // finish, and pushes are accepted up to the bound.
  void Pause();
  // Lets the lane's jobs start again, unless its pool is paused too.
  void Resume();
  // Whether the lane itself is paused. Its pool may be, though this is false.
  bool IsPaused() const;
  // Drops the lane's queued jobs as kCancelled, and returns how many there were. The lane stays
  // open.
  std::size_t Clear();

  // Returns the counts for this lane's jobs. `limit` is the lane's own, and `threads` is 0.
  PoolStats Stats() const;
  // Returns LaneOptions::name.
  const std::string& Name() const;

 private:
  jobpool::JobQueue queue_;
};

}  // namespace jobpool
