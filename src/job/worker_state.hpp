// What goes with a worker's index, also while a caller has borrowed the worker.
#pragma once

#include <os/atomic.hpp>
#include <os/clock.hpp>
#include <os/sleep_watch.hpp>

#include "base/list.hpp"
#include "base/ref.hpp"
#include "job/spare_frames.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace jobpool::detail {

class LaneState;
class Ticket;

// One worker's value of one WorkerLocal.
class LocalValue : public RefCounted {
 public:
  // The worker calls this as it stops, without the lock.
  virtual void WorkerStops() noexcept = 0;
};

// Whether TestClock::Advance has stopped waiting for a job.
enum class Overdue : std::uint8_t { kNo, kAtNextMarking, kYes };

// What a worker is running, for Pool::RunningJobs. The pool's lock guards it.
struct Activity {
  bool busy = false;
  // It is a stolen branch, whose end is told without the lock: see `branch_ended`.
  bool stolen = false;
  // It runs job after job from the lineup, without the lock: see `lineup_lane`.
  bool in_lineup = false;
  // Only a TestClock uses these two.
  Overdue overdue = Overdue::kNo;
  bool was_overdue = false;
  // Null for a plain job.
  const Ticket* ticket = nullptr;
  // Never if the start was not timed.
  os::Time began = os::kNever;
};

// Batches that a worker has made and run without the lock ever knowing, and that are therefore as
// good as new. Each keeps the engine, and so is never its last owner while the worker lasts.
class SpareBatches {
 public:
  // Null if there is none.
  RefCounted* Take() { return count_ != 0 ? batches_[--count_].Leak() : nullptr; }
  void Give(Ref<RefCounted> batch) {
    if (count_ != batches_.size()) batches_[count_++] = std::move(batch);
  }
  // A worker with nothing to do keeps none (P10).
  void Clear() {
    while (count_ != 0) batches_[--count_] = {};
  }

 private:
  std::array<Ref<RefCounted>, 16> batches_;
  std::size_t count_ = 0;
};

struct WorkerState : Link<> {
  explicit WorkerState(std::size_t worker_index) : index(worker_index) {}

  const std::size_t index;
  Activity activity;
  // That of the thread which acts as the worker, in a pool that has a TestClock. The lock guards
  // it.
  const os::SleepWatch* sleep_watch = nullptr;
  // The worker writes these three without the lock. The first is kept only for on_job_end, and the
  // second is null between two jobs.
  os::Atomic<os::Duration::rep> leased_job_began;
  os::Atomic<const LaneState*> lineup_lane;
  os::Atomic<bool> branch_ended;
  // Only the thread that acts as the worker uses these. The first is when it last ended a turn
  // that was timed, and the second is for results/awaited_jobs.cpp.
  os::Time turn_ended{};
  os::Time has_rivals_since = os::kNever;
  std::vector<Ref<LocalValue>> locals;
  SpareBatches spare_batches;
  SpareFrames spare_frames;
};

// Says what the calling thread is running for a scope, which begins and ends under the lock.
class ActivityScope {
 public:
  // `worker` is null on a thread that does not act as a worker.
  ActivityScope(WorkerState* worker, const Activity& activity) : worker_(worker) {
    if (worker_ != nullptr) outer_ = std::exchange(worker_->activity, activity);
  }
  ~ActivityScope() {
    if (worker_ != nullptr) worker_->activity = outer_;
  }
  ActivityScope(const ActivityScope&) = delete;
  ActivityScope& operator=(const ActivityScope&) = delete;

 private:
  WorkerState* const worker_;
  Activity outer_;
};

}  // namespace jobpool::detail
