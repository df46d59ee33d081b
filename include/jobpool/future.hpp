// The outcome of one job.
#pragma once

#include <jobpool/deadline.hpp>
#include <jobpool/detail/receipt.hpp>
#include <jobpool/status.hpp>

#include <utility>

namespace jobpool {
namespace detail {
struct PoolAccess;
}  // namespace detail

class JobQueue;

// Made by Submit. T may be void or move-only. A future may outlive its pool.
//
// Once it reports an end, the job has returned, its captures are destroyed, it holds neither a
// place nor a worker, and its writes are visible. The destructor neither waits nor cancels; an
// exception that Get never threw goes to the pool's `on_error`, or to stderr once the pool is
// released.
template <class T>
class Future {
 public:
  // Has no job, as after a move: every call but Valid is a std::logic_error.
  Future() = default;
  Future(Future&&) noexcept = default;
  Future& operator=(Future&&) noexcept = default;

  bool Valid() const { return receipt_.Valid(); }

  // How the job ended, why it was refused, or kTimeout. A worker of the same pool that waits with
  // no deadline runs the job itself if it is still queued; past 1,000,000 nested jobs, or with no
  // stack to be had, it drops the job as kNoThread. The job's own wait: std::logic_error.
  Status Wait(Deadline deadline = {}) const { return receipt_.Wait(deadline); }

  // Waits, then returns the value, rethrows the job's exception, or throws Error if the job never
  // ran. A second call is a std::logic_error.
  T Get() { return receipt_.Get<T>(); }

  bool Ready() const { return receipt_.Ready(); }

  // True: the job will never start; if it was still queued, its place is free. False: a worker has
  // or had it, so its token fires, and Wait still waits for it.
  bool Cancel() { return receipt_.Cancel(); }

 private:
  friend class JobQueue;
  friend struct detail::PoolAccess;

  explicit Future(detail::Receipt receipt) : receipt_(std::move(receipt)) {}

  detail::Receipt receipt_;
};

}  // namespace jobpool
