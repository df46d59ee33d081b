// Decides when the lock lends out the ring, the lineup and the outboxes, and when it takes them
// back.
#pragma once

#include <os/mutex.hpp>

#include "base/effects.hpp"
#include "job/thread_state.hpp"
#include "policy/lease_limits.hpp"
#include "state/admission.hpp"
#include "state/backlog.hpp"
#include "state/fork_board.hpp"
#include "state/lifecycle.hpp"
#include "state/outboxes.hpp"
#include "state/workers.hpp"

#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// What the room depends on. A worker that is between two jobs of the lineup counts as unused.
inline Load LoadOf(const Workers& workers, const Backlog& backlog) {
  const Schedule& schedule = backlog.schedule();
  const std::size_t unused = workers.counts().Unused(backlog.lineup().between_jobs());
  return {.unused_workers = schedule.paused() ? 0 : unused,
          .job_queue = backlog.queue().Size(),
          .startable = schedule.startable(),
          .limit = workers.counts().limit};
}

// A thread that has a lease does not come to the lock, and so hears nothing. Each lease is
// therefore given only while the lock would have nothing to say, and the commit closes it once that
// changes. Closing tells exactly what was done meanwhile, so the other code need know nothing of
// leases, but to catch up before it looks.
//
// The pool's lock guards it, but for OutboxOf.
class Leases {
 public:
  struct Owners {
    Effects& effects;
    const Lifecycle& lifecycle;
    Workers& workers;
    Backlog& backlog;
    Admission& admission;
    const ForkBoard& fork_board;
  };

  Leases(const Owners& owners, os::Mutex& mutex, const PoolIdentity& pool, std::size_t cpus);

  // --- Taking jobs ---

  // For a worker that is about to run a plain job, after a commit: where it may draw more, or null.
  FrontRing::Shared* Ring() const {
    const JobQueue& queue = backlog_.queue();
    return queue.RingIsOpen() || continued_ == Continued::kRing ? &queue.ring() : nullptr;
  }
  // For a worker that has no job: where it may draw one after another, or null.
  LineupRing* OpenLineup() {
    const bool may_pay = backlog_.lineup().InUse() || outboxes_.AnyIsOpen() || WantsLineup();
    return may_pay ? TryOpenLineup() : nullptr;
  }
  // For a worker that the lineup has sent back for more.
  void RefillLineup();
  // For a snapshot. A worker could otherwise draw a job after the catching up, and what that job
  // posts would be counted though the job itself was not.
  void StopDrawsIfWorkersPost();

  // --- Pushing jobs ---

  // The outbox in which the calling thread may try to post, or null. A thread remembers only one,
  // and a worker keeps that for its own pool.
  Outbox* OutboxOf(const ThreadState& thread) const {
    return thread.pool == nullptr || thread.pool == &pool_ ? outboxes_.Of(thread) : nullptr;
  }
  // These are for a thread whose job has just been accepted, and lease it an outbox for its next
  // ones if they can. The first is for a worker.
  void OpenOutbox(ThreadState& thread);
  void OpenWindow(ThreadState& thread, LaneState& lane, const Conditions& like);

  Outboxes& outboxes() { return outboxes_; }
  const Outboxes& outboxes() const { return outboxes_; }
  // Brings in the jobs that were posted before this call.
  void CollectPosts() {
    if (outboxes_.AnyIsOpen() && outboxes_.HasNewPosts()) Collect(false);
  }
  // The same for a worker that is about to take a job. Those in the queue are older, so this does
  // nothing while they are many.
  void CollectIfQueueIsShort() {
    if (outboxes_.AnyIsOpen() && (backlog_.NeedsPosts() || outboxes_.AnyHasWindow()))
      CollectPosts();
  }
  // The same for one ticket, whose stage may be read after this.
  void CollectIfPosted(const Ticket& ticket) {
    if (ticket.IsInOutbox()) Collect(false);
  }
  // CollectPosts, and it also counts the jobs that have been taken back since the last post.
  void CollectAll() { Collect(false); }
  // The same, and no job is posted or taken back after it. The second does nothing unless an outbox
  // has a window.
  void CloseOutboxes() { Collect(true); }
  void CloseWindows() {
    if (outboxes_.AnyHasWindow()) Collect(true);
  }
  // For an idle pool (P10).
  void FreeSpareMemory() {
    if (outboxes_.HasSpareMemory() && !backlog_.queue().HasSpilled()) outboxes_.Shrink();
  }

  // --- For the commit ---

  // Whether a change that would call for no more than waking a worker may concern a lease.
  bool MayNeedCommit() {
    return (continued_ != Continued::kNone || outboxes_.AnyIsOpen()) && NeedsCommit();
  }
  // Catches up with the jobs of the lineup that have come to be awaited, or recalls them.
  void RecallAwaited();
  bool AnyIsOpen() const {
    return backlog_.queue().RingIsOpen() || backlog_.lineup().InUse() || outboxes_.AnyIsOpen();
  }
  // Closes those that may not stay open. Returns whether there were any, as that may give room.
  bool CloseForbidden();
  // Opens or lengthens those that are wanted. Returns whether it may have caught up in doing so.
  bool Renew();
  // Whether CloseForbidden would find nothing to do, and no worker waits for a run that nobody
  // means to open.
  bool AreAllAllowed() const;

 private:
  // The lease for whose next run workers wait, once it has run out. See LeaseWord::Try.
  enum class Continued : std::uint8_t { kNone, kRing, kLineup };

  bool NeedsCommit();
  Load load() const { return LoadOf(workers_, backlog_); }

  bool AllowsDrawing() const;
  bool AllowsRing() const { return backlog_.AllowsRing() && AllowsDrawing(); }
  bool AllowsLineup() const;
  bool RunIsAllowed() const;
  void CloseRuns();
  bool WantsLineup() const { return lease_limits.lineup != 0 && backlog_.NeedsLineup(); }
  LineupRing* TryOpenLineup();
  bool MayJoinLineup() const;
  bool FillLineup(std::size_t newcomers, bool may_plan_anew);
  void LeaseRing();
  void LeaseLineup();
  std::size_t JobsUntilGrant() const;

  bool ShouldContinue() const;
  Lease& ContinuedLease() const;
  bool WorkersMayWait() const {
    return continued_ != Continued::kNone && !ContinuedLease().IsOpen();
  }
  void ServeWaitingWorkers();
  void DismissWaitingWorkers();

  bool AllowsPosts() const;
  bool AllowsWindows() const;
  bool OutboxesAreAllowed() const;
  bool MayOpenOutbox();
  void Collect(bool closes);
  std::int64_t SignedRoom() const;
  void ExpectLongHold();

  Continued continued_ = Continued::kNone;
  Backlog& backlog_;
  Workers& workers_;
  Admission& admission_;
  Effects& effects_;
  // The plan under which the open outboxes were leased, or 0 if the schedule had no choice to make.
  std::uint64_t outboxes_plan_ = 0;
  const Lifecycle& lifecycle_;
  const ForkBoard& fork_board_;
  os::Mutex& mutex_;
  Outboxes outboxes_;
  const PoolIdentity& pool_;
};

}  // namespace jobpool::detail
