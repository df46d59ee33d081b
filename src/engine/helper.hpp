// Which queued jobs a waiting thread may run itself, and how it runs them.
#pragma once

#include <os/annotations.hpp>

#include "engine/engine.hpp"
#include "engine/run.hpp"
#include "job/inside.hpp"
#include "job/thread_state.hpp"

namespace jobpool::detail {

// Why a waiting thread cannot run or drop a job just now.
enum class Obstacle {
  kNone,
  kNotReady,  // The job is not queued, or is held.
  kNoWorker,  // The thread is no worker of that pool, and can borrow none.
  kPool,      // The pool is paused, or other workers are to be left the job.
  kLaneSlot,  // Its lane's limit, rate or pause does not let it start.
  kLaneRate,  // The same, though the thread has a slot of that lane to lend it.
};

// The calling thread's part in one pool, for the time of one wait. It lives under that pool's lock.
//
// One of the pool's own threads must run what it waits for, because nobody else may be left to
// (P7). With callers_help, any other may borrow a free worker. It is then that worker in all but
// name: it has the worker's index and deque, is inside the pool, and is busy while it runs a job.
class Helper {
 public:
  enum class Role { kNone, kIfInside, kIfInsideOrCaller };

  Helper(Engine& engine, Role role);
  ~Helper() {
    if (is_caller_) EndAsCaller();
  }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;

  Engine& engine() const { return engine_; }
  const ThreadState& thread() const { return thread_; }
  bool inside() const { return inside_; }
  // Whether the pool may have no other thread to run the job.
  bool must_run_jobs() const { return is_own_thread_; }
  bool Helps() const { return inside_ || is_caller_; }
  // Whether the job cannot end before this wait does.
  bool IsRunning(const Ticket& ticket) const {
    return ticket.IsBeingEndedBy(thread_) || thread_.outermost_job == &ticket;
  }
  // Whether the thread is in one of the lane's slots, which it can lend to the job that it runs.
  bool HasSlotIn(const LaneState& lane) const {
    const Visit* const visit = lane.is_own ? nullptr : lane.VisitOf(thread_);
    return visit != nullptr && visit->has_slot;
  }

  // Whether the job is queued, and either has no hold or is one that this thread may drop.
  bool FindsReady(const Ticket& ticket) const {
    return ticket.stage() == Ticket::Stage::kQueued && (!ticket.IsHeld() || MayDrop(ticket));
  }
  // A job is `speculative` if the wait may end without it, as with an input of a WhenAny. It might
  // take long, so the thread runs it only if no other could.
  Obstacle ObstacleTo(const Ticket& ticket, bool speculative = false);
  // For a job that has no obstacle.
  void Run(Ticket& ticket);

  // Returns whether a caller has a worker, and may take one more job as that.
  bool Borrow();
  // A caller must do this before it sleeps.
  void GiveBack();

 private:
  // The thread that is clearing the job may be waiting for this one, in a dropped job's destructor.
  bool MayDrop(const Ticket& queued) const NO_THREAD_SAFETY_ANALYSIS {
    return inside_ && engine_.backlog().IsCleared(queued) && !queued.IsUnderWay();
  }
  void EndAsCaller();
  void RunWithOwnDeque(TakenJob& job);

  Engine& engine_;
  ThreadState& thread_;
  const bool inside_;
  const bool is_own_thread_;
  bool is_caller_ = false;
  Mailbox* borrowed_ = nullptr;
  const os::SleepWatch* lenders_watch_ = nullptr;
};

inline Helper::Helper(Engine& engine, Role role)
    : engine_(engine),
      thread_(engine.identity().CallingThread()),
      inside_(role != Role::kNone && Inside::Of(engine.identity(), thread_)),
      is_own_thread_(inside_ && thread_.pool == &engine.identity()) {
  engine_.AssertHeld();
  if (role != Role::kIfInsideOrCaller || !engine.config().callers_help) return;
  is_caller_ = !Inside::OfAnyPool(thread_);
  if (is_caller_) engine_.workers().ExpectCaller(false);
}

inline Obstacle Helper::ObstacleTo(const Ticket& ticket, bool speculative) {
  engine_.AssertHeld();
  if (!FindsReady(ticket)) return Obstacle::kNotReady;
  if (MayDrop(ticket)) return Obstacle::kNone;
  // If a caller could borrow a worker for a speculative job, that worker could run it instead.
  if (!is_own_thread_ && (!is_caller_ || speculative)) return Obstacle::kNoWorker;
  if (engine_.schedule().paused() && ticket.gate() != kNoGate) return Obstacle::kPool;
  const LaneState* const lane = SubLaneOf(ticket);
  if (lane != nullptr && (lane->FreeSlots() == 0 || !lane->Allows(ticket.gate()))) {
    if (!HasSlotIn(*lane)) return Obstacle::kLaneSlot;
    if (!lane->Allows(ticket.gate())) return Obstacle::kLaneRate;
  } else if (speculative && thread_.forks_for == &engine_.identity() &&
             engine_.workers().AnyToSpare()) {
    return Obstacle::kPool;
  }
  return is_own_thread_ || Borrow() ? Obstacle::kNone : Obstacle::kNoWorker;
}

inline void Helper::Run(Ticket& ticket) {
  engine_.AssertHeld();
  TakenJob job;
  if (!inside_) {
    engine_.Take(ticket, engine_.workers().Acquire(), true, job);
    // If it went ahead of other work, the dispatcher must still see that work as stalled (P4).
    if (engine_.demand().waiting == 0) engine_.workers().CountUnqueuedWork();
    return RunJob(engine_, job);
  }
  const LaneState* const lane = SubLaneOf(ticket);
  engine_.Take(ticket, engine_.workers().AcquireInline(), lane != nullptr && !HasSlotIn(*lane),
               job);
  const bool forks = thread_.forks_for == &engine_.identity();
  if (forks && (thread_.deque->lane != lane || job.turn.lane != nullptr))
    return RunWithOwnDeque(job);
  RunJob(engine_, job);
}

}  // namespace jobpool::detail
