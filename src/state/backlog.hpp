// The jobs that a pool has accepted and that have not ended, and the counts of those that have.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/status.hpp>
#include <os/cache_line.hpp>
#include <os/clock.hpp>
#include <os/prefetch.hpp>

#include "base/check.hpp"
#include "base/effects.hpp"
#include "base/ref.hpp"
#include "base/wait_list.hpp"
#include "job/taken_job.hpp"
#include "job/ticket.hpp"
#include "queue/counters.hpp"
#include "queue/job_queue.hpp"
#include "queue/lane_state.hpp"
#include "queue/schedule.hpp"
#include "state/lineup.hpp"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>

namespace jobpool::detail {

// A job with no conditions waits in the job queue, and any other in the schedule. This class makes
// one order of the two. It has no bound: Admission decides what may be added.
//
// Workers take jobs from the ring and the lineup without the lock. Until CatchUp is called, all
// that is here is of an earlier moment, at which those jobs were still queued.
class Backlog {
 public:
  Backlog(Effects& effects, std::size_t own_capacity, std::size_t cpus,
          PoolClock clock = PoolClock())
      : queue_(cpus),
        effects_(effects),
        lineup_(*this, queue_, schedule_, effects, cpus),
        schedule_(effects, own_capacity, clock) {}

  const JobQueue& queue() const { return queue_; }
  Schedule& schedule() { return schedule_; }
  const Schedule& schedule() const { return schedule_; }

  // Starts to fetch what each job writes, from the CPU that wrote it last.
  void Prefetch() const {
    for (std::size_t line = 0; line < 3; ++line) {
      os::PrefetchToWrite(reinterpret_cast<const char*>(&queue_) + os::kCacheLine * line);
    }
  }

  // --- What is in demand ---

  std::size_t Queued() const { return queue_.Size() + schedule_.queued(); }
  // The same without the branches of tasks.
  std::size_t QueuedJobs() const { return Queued() - branches_.queued; }
  BranchCounts branches() const { return branches_; }
  // The jobs that a worker could take.
  std::size_t Waiting() const {
    const bool stopped = cancelled_ || schedule_.paused();
    return schedule_.unwinding() + (stopped ? 0 : queue_.Size() + schedule_.startable());
  }
  // Whether the jobs in the outboxes may go next, or will soon after the plain jobs in the ring.
  // Tickets are left there for as long as can be, since their workers may take them back.
  bool NeedsPosts() const { return schedule_.Chooses() || queue_.Empty() || queue_.IsAllInRing(); }
  // Whether a job that a worker could take is more urgent than `priority`.
  bool Outranks(int priority) const { return Urgency() > priority; }
  int Urgency() const;
  // Whether such a job has been passed over ever since before the last call.
  bool HasStarvedJob();

  // --- Counters ---

  Counters Totals() const;
  // The jobs that have ever been taken to be run. For the pool's own lane, those of any lane.
  std::uint64_t TakenFrom(const LaneState& lane) const {
    return lane.is_own ? counters_.taken + queue_.TakenWithoutLock() : lane.counters_.taken;
  }
  // Counts an event such as a refusal, for the pool and for the lane.
  void Count(std::uint64_t Counters::*event, LaneState& lane, std::uint64_t times = 1) {
    counters_.*event += times;
    if (!lane.is_own) lane.counters_.*event += times;
  }

  // --- Adding ---

  // Takes a plain job from its caller, or throws std::bad_alloc and leaves it untouched.
  void Add(const Offer& offer, Acceptance acceptance) {
    queue_.Push(offer, acceptance);
    CountAdded(1);
  }
  // The same for `offer` with each of `sources`, until memory runs out. Returns how many.
  std::size_t AddEach(const Offer& offer, std::span<void* const> sources, Acceptance acceptance) {
    return CountAdded(queue_.PushEach(offer, sources, acceptance));
  }
  // For a ticket with no conditions.
  void Add(Ref<Ticket> ticket, Acceptance acceptance) {
    lineup_.NotePush(*ticket);
    queue_.Push(std::move(ticket), acceptance, schedule_.last_arrival());
    CountAdded(1);
  }
  // For one that has conditions, after Schedule::Prepare.
  void Add(Ref<Ticket> ticket, Acceptance acceptance, const std::optional<Due>& due);

  // Adds a branch of the task `job` as suspended, with that job's priority and age, or throws
  // std::bad_alloc. The ticket must call the second whenever its own counts change.
  void AddBranch(Ticket& branch, const Ticket& job);
  void RecountBranch(LaneState& lane, BranchCounts before, BranchCounts now);

  // These take over a job from an outbox, and need no memory once ReserveSpill has been called with
  // the most plain jobs that the outboxes hold.
  void ReserveSpill(std::size_t jobs) { queue_.ReserveSpill(jobs); }
  void ShrinkSpill(std::size_t jobs) { queue_.ShrinkSpill(jobs); }
  void AddPosted(JobBox& job) {
    queue_.PushOrSpill(job);
    CountAdded(1);
  }
  // `key` is for a job that is keyed, and Schedule::PromiseKeys must have been called for that.
  void AddPosted(Ticket& ticket, std::uint64_t key) {
    Conditions* const job = ticket.conditions();
    if (job == nullptr) return Add(Ref<Ticket>::Adopt(&ticket), ticket.acceptance());
    schedule_.PrepareReserved(*job, key);
    Add(Ref<Ticket>::Adopt(&ticket), ticket.acceptance(), std::nullopt);
  }
  // These two are for jobs that a worker has taken back from its outbox: one that `thread` is
  // running, and those that have ended.
  void AddRunning(Ticket& ticket, const ThreadState& thread);
  void CountUnqueuedJobs(const Counters& jobs);

  // --- Taking. Each moves a job into `job`, which must be empty. ---

  // The job that goes next. Returns false if none may start.
  bool Take(TakenJob& job) {
    lineup_.Close();
    if (schedule_.Chooses() || clearing_ != 0 || cancelled_) return TakeChosen(job);
    if (queue_.Empty() || !queue_.Pop(job)) return false;
    ++counters_.taken;
    return true;
  }
  // A job that may start or has been cleared, out of order. This and Withdraw need a job that is
  // not in the lineup: see Lineup::Reclaim. Unless it `needs_turn`, the caller has a slot of its
  // lane already.
  void Take(Ticket& ticket, TakenJob& job, bool needs_turn) {
    if (IsCleared(ticket)) return TakeCleared(ticket, job, needs_turn);
    ticket.conditions() != nullptr ? TakeScheduled(ticket, job, needs_turn) : Withdraw(ticket, job);
  }
  // These two are for a job that will be dropped. The second takes the job queue's oldest, and
  // returns false if there is none.
  void Withdraw(Ticket& ticket, TakenJob& job) {
    if (ticket.conditions() != nullptr) return WithdrawScheduled(ticket, job);
    job.ticket = queue_.Withdraw(ticket);
    effects_.Add(Effects::kRoom);
  }
  bool WithdrawOldest(TakenJob& job);

  // --- A taken job's end, or its return ---

  // This may destroy the job's lane. `ticket` is null for a plain job.
  void Finish(Ticket* ticket, Status status) {
    counters_.CountEnd(status);
    if (ticket == nullptr || ticket->conditions() == nullptr) return;
    if (LaneState* const lane = SubLaneOf(*ticket)) lane->counters_.CountEnd(status);
    schedule_.Finish(*ticket->conditions());
  }
  // A job that goes back keeps its key. A retry goes behind the jobs that were accepted meanwhile.
  void Requeue(Ref<Ticket> ticket, os::Time due);
  void Suspend(Ticket& ticket);
  // Queues a task that is suspended, or that was woken before it could be. Unless it `yields` it
  // keeps its position, so that those which have begun end first.
  void Resume(Ticket& ticket, const std::optional<Due>& due, bool yields);
  // The same for a task that is cancelled, and may also be queued already. It cannot be dropped
  // like a job, because its coroutine must unwind, and that on a worker and in its lane.
  void Unwind(Ticket& ticket);

  // --- The ring and the lineup ---

  void CatchUp() {
    queue_.CatchUp();
    lineup_.CatchUp();
  }
  // Whether the job queue's oldest job is the one that goes next.
  bool GoesInOrder() const { return !schedule_.Chooses() && clearing_ == 0 && !cancelled_; }
  bool AllowsRing() const { return GoesInOrder() && !lineup_.IsOpen(); }
  // For `continues`, see Lease::OpenUpTo.
  void OpenRing(std::size_t refill_after, bool continues) {
    queue_.OpenRing(refill_after, continues);
  }
  void CloseRing() { queue_.CloseRing(); }
  Lease& ring_lease() { return queue_.lease(); }

  Lineup& lineup() { return lineup_; }
  const Lineup& lineup() const { return lineup_; }
  // Whether the ring could not give the jobs that go next, and whether the lineup may.
  bool NeedsLineup() const { return schedule_.Chooses() || !queue_.SuitsRing(); }
  bool AllowsLineup() const {
    return !schedule_.paused() && schedule_.unwinding() == 0 && clearing_ == 0 && !cancelled_ &&
           !schedule_.IsWatched() && !lineup_.IsOutdated();
  }
  // These are what Take and Finish would have done for one of its jobs. The first returns false for
  // a job that is not yet ready. The last must follow, with the number of starts.
  bool ReplayStart(const LineupRing::Job& job);
  void ReplayEnd(const LineupRing::Job& job, os::Duration took);
  void EndReplay(std::size_t starts, bool were_chosen) {
    schedule_.EndReplay();
    counters_.taken += starts;
    if (were_chosen) chosen_ += starts;
  }

  // Hands over the memory that a large burst left in the empty queue; null if there is none.
  JobQueue::StoragePtr Shrink() { return queue_.Oversized() ? queue_.Shrink() : nullptr; }

  // --- Clearing ---
  //
  // Dropping many jobs lets go of the lock after each. So they are first marked as *cleared*, all
  // at once: none of them will start, and whoever takes one drops it.

  // With a null `lane` these are for the whole pool. EndClear returns how many cleared jobs were
  // taken by others than Withdraw's callers.
  void BeginClear(LaneState* lane);
  std::size_t EndClear(LaneState* lane);
  // Between these two every job is cleared, also one that is added later.
  void BeginCancel();
  void EndCancel() { cancelled_ = false; }
  bool cancelled() const { return cancelled_; }
  // These count the threads that are dropping a cancelled pool's jobs.
  void BeginEmptying() { ++emptying_; }
  void EndEmptying() { --emptying_; }
  bool IsBeingEmptied() const { return emptying_ != 0; }
  // Tells the waiters of jobs that are now cleared, since they may have to drop those themselves.
  void WakeWaitersOfCleared();
  WaitList& clear_waiters() { return clear_waiters_; }

  bool IsCleared(const Ticket& ticket) const {
    if (const Conditions* const job = ticket.conditions()) {
      return (cancelled_ || job->lane->life.cancelled() || schedule_.IsCleared(*job)) &&
             job->gate != kNoGate;
    }
    return cancelled_ ||
           (clearing_ != 0 && JobQueue::CameBefore(ticket, cleared_, schedule_.last_arrival()));
  }
  bool OldestIsCleared() const {
    return clearing_ != 0 && queue_.HasJobBefore(cleared_, schedule_.last_arrival());
  }
  bool MayHaveCleared(const LaneState& lane) const {
    return cancelled_ || clearing_ != 0 || lane.life.cancelled() || lane.clearing_ != 0;
  }
  // The priorities above which a lane has no cleared job that is ready.
  struct ClearCursor {
    int ready = std::numeric_limits<int>::max();
    int uncounted = std::numeric_limits<int>::max();
  };
  // One of the lane's cleared jobs, or null. A caller that asks again and again keeps its cursor,
  // so that no ready job is looked at twice.
  Ticket* NextCleared(const LaneState& lane, ClearCursor& cursor) const;

 private:
  std::size_t CountAdded(std::size_t count) {
    counters_.accepted += count;
    effects_.Add(Effects::kWork);
    if (lineup_.InUse() && schedule_.planner().YieldsToJobQueue()) schedule_.planner().Outdate();
    return count;
  }
  bool TakeChosen(TakenJob& job);
  void TakeCleared(Ticket& ticket, TakenJob& job, bool needs_turn);
  void TakeScheduled(Ticket& ticket, TakenJob& job, bool needs_turn);
  void WithdrawScheduled(Ticket& ticket, TakenJob& job);
  void TakeBackTask(Ticket& task);
  void Unschedule(Ticket& ticket, TakenJob& job);
  void CountCleared(const Conditions* job);

  JobQueue queue_;
  // Neither `taken` nor `succeeded` includes JobQueue::TakenWithoutLock.
  Counters counters_;
  Effects& effects_;
  bool cancelled_ = false;
  // How many calls of Clear are dropping the job queue's jobs that came before `cleared_`.
  std::uint32_t clearing_ = 0;
  std::uint32_t emptying_ = 0;
  Lineup lineup_;
  Arrival cleared_;
  std::size_t cleared_by_workers_ = 0;
  WaitList clear_waiters_;
  // How many of the jobs that were taken the schedule chose, and how many it had not chosen when
  // HasStarvedJob was last called.
  std::uint64_t chosen_ = 0;
  std::uint64_t taken_in_order_ = 0;
  BranchCounts branches_;
  Schedule schedule_;
};

// A job may be seen to have started before the one ahead of it in its key is seen to have ended.
inline bool Backlog::ReplayStart(const LineupRing::Job& job) {
  Ticket* const ticket = job.ticket;
  if (job.lane != nullptr) {
    if (ticket != nullptr && ticket->IsHeld()) return false;
    schedule_.ReplayBeginTurn(*job.lane, job.timed);
    ++job.lane->counters_.taken;
  }
  if (ticket == nullptr) {
    queue_.CountPlainJobTaken();
    return true;
  }
  if (ticket->conditions() == nullptr) {
    queue_.Withdraw(*ticket).Leak();
  } else {
    ticket->MarkClaimed();
    schedule_.Withdraw(*ticket->conditions());
  }
  ticket->MarkBegun(nullptr, true);
  return true;
}

// Nobody awaits the job, so its end calls for no user code. Whoever finds that a ticket has left
// the lineup must also find that it has ended.
inline void Backlog::ReplayEnd(const LineupRing::Job& job, os::Duration took) {
  Ticket* const ticket = job.ticket;
  if (job.lane != nullptr) {
    schedule_.ReplayEndTurn(*job.lane, job.timed ? std::optional(took) : std::nullopt);
  }
  Finish(ticket, Status::kOk);
  if (ticket == nullptr) return;
  [[maybe_unused]] const FollowUpKind follow_up = ticket->MarkEnded(Status::kOk);
  JOBPOOL_CHECK(follow_up == FollowUpKind::kNone);
  ticket->LeaveLease();
  ticket->DropRef();
}

}  // namespace jobpool::detail
