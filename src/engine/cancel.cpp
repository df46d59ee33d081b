#include "engine/cancel.hpp"

#include "base/run_then.hpp"
#include "engine/engine_lock.hpp"
#include "engine/lost_jobs.hpp"
#include "engine/run.hpp"
#include "engine/task_run.hpp"
#include "job/inside.hpp"

#include <utility>

namespace jobpool::detail {
namespace {

void WakeCancelWaiters(Engine& engine) REQUIRES(engine) {
  engine.lifecycle().cancel_waiters().WakeAll(engine.effects());
}

void DropAsCancelled(Engine& engine, Ticket& ticket) REQUIRES(engine) {
  if (ticket.IsUnderWay()) {
    TaskRun::Of(ticket)->Unwind();
    const EngineUnlock let_others_in(engine);
    return;
  }
  TakenJob job;
  engine.Withdraw(ticket, Status::kCancelled, job);
  RunJob(engine, job);
}

void DropOldestAsCancelled(Engine& engine) REQUIRES(engine) {
  if (TakenJob job; engine.WithdrawOldest(Status::kCancelled, job)) RunJob(engine, job);
}

// Returns how many it dropped.
std::size_t DropCleared(Engine& engine, LaneState& lane) REQUIRES(engine) {
  std::size_t dropped = 0;
  Backlog::ClearCursor cursor;
  while (Ticket* const ticket = engine.backlog().NextCleared(lane, cursor)) {
    if (!ticket->IsBranch()) ++dropped;
    DropAsCancelled(engine, *ticket);
  }
  return dropped;
}

std::size_t DropClearedInEachLane(Engine& engine) REQUIRES(engine) {
  std::size_t dropped = 0;
  ForEachLane(engine,
              [&](LaneState& lane) REQUIRES(engine) { dropped += DropCleared(engine, lane); });
  return dropped;
}

// A retry that is not to be made would otherwise wait for its lane's rate, only to be dropped.
void DropReadyRetries(Engine& engine, LaneState& lane, LostJobs& lost) REQUIRES(engine) {
  if (!lane.HasRate() || lane.counters().retried == 0) return;
  Conditions* job = lane.queue().tree().Front();
  for (std::size_t steps = 1; job != nullptr; ++steps) {
    Conditions last;
    last.priority = job->priority;
    last.number = job->number;
    const bool is_refused =
        job->begun != 0 &&
        !engine.lifecycle().AllowsDelayUntil(lane, job->ticket().extras()->progress.attempt_due);
    is_refused ? lost.Drop(job->ticket()) : LetOthersIn(engine, steps);
    job = lane.queue().tree().FirstNot(
        [&](const Conditions& other) { return !last.Precedes(other); });
  }
}

void DropDelayedJobsOf(Engine& engine, LaneState& lane, LostJobs& lost) REQUIRES(engine) {
  ListCursor cursor;
  // The pool may be cancelled meanwhile, which drops the rest, or may even be rebooted.
  for (std::size_t steps = 1; engine.lifecycle().IsDraining(lane); ++steps) {
    Conditions* const job = lane.NextDelayed(cursor);
    if (job == nullptr) return DropReadyRetries(engine, lane, lost);
    if (engine.lifecycle().AllowsDelayUntil(lane, engine.schedule().delays().DueOf(*job))) {
      LetOthersIn(engine, steps);
    } else if (job->ticket().IsUnderWay()) {
      TaskRun::Of(job->ticket())->CutSleepShort(Status::kClosed);
      LetOthersIn(engine, steps);
    } else {
      lost.Drop(job->ticket());
    }
  }
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param)
void FireTokens(Engine& engine, os::StopSource source) {
  const EngineUnlock unlocked(engine);
  const Inside inside(engine.identity());
  source.Request();
}

// A job that has run may be queued again, for a retry or because its task is suspended.
bool CancelJob(Engine& engine, Ticket& ticket) {
  const Ref<Ticket> keep(ticket);
  engine.leases().CollectIfPosted(ticket);
  engine.backlog().lineup().Reclaim(ticket);
  ticket.MarkCancelled(engine.effects());
  const bool has_run = ticket.runs();
  if (has_run) WakeCancelWaiters(engine);
  if (has_run && ticket.stop() != nullptr) FireTokens(engine, *ticket.stop());
  if (ticket.stage() == Ticket::Stage::kQueued) DropAsCancelled(engine, ticket);
  return !has_run;
}

// The queued jobs are collected first, so that a worker whose job has been told to stop does not
// drop one. They have all been dropped, on this thread, when the call returns.
void CancelGroup(Engine& engine, TicketGroup& group) {
  engine.backlog().lineup().Close();
  group.cancelled = true;
  WakeCancelWaiters(engine);
  DropList collected;
  if (group.collected == nullptr) group.collected = &collected;
  while (Ticket* const ticket = group.FirstQueued()) {
    if (TakenJob job; ticket->IsUnderWay()) {
      TaskRun::Of(*ticket)->Unwind();
    } else {
      engine.Withdraw(*ticket, Status::kCancelled, job);
      collected.Push(std::move(job.ticket), std::move(job.slot));
    }
    const EngineUnlock let_others_in(engine);
  }
  if (group.collected == &collected) group.collected = nullptr;
  FireTokens(engine, group.stop);
  while (!collected.Empty()) {
    TakenJob job;
    collected.Pop(job, Status::kCancelled);
    RunJob(engine, job);
  }
}

void CancelLane(Engine& engine, LaneState& lane) {
  // Each dropped job may cancel again. That must not recurse as deep as the queue.
  engine.backlog().lineup().Close();
  const bool again = !Lifecycle::Cancel(lane);
  if (again && lane.VisitOf(engine.identity().CallingThread()) != nullptr) return;
  engine.BeginDrain(lane);
  engine.backlog().WakeWaitersOfCleared();
  FireTokens(engine, lane.stop);
  engine.promises().Sweep(&lane);
  DropCleared(engine, lane);
}

void CancelPool(Engine& engine) {
  if (engine.lifecycle().phase() == Phase::kOpening) return;
  engine.leases().CloseOutboxes();
  engine.BeginDrain();
  if (engine.lifecycle().Cancel()) engine.backlog().BeginCancel();
  WakeCancelWaiters(engine);
  FireTokens(engine, engine.stop());
  engine.promises().Sweep(nullptr);
  DropQueueIfCancelling(engine);
}

void DropQueueIfCancelling(Engine& engine) {
  Backlog& backlog = engine.backlog();
  // Each dropped job, or its hook, may cancel again. That must not recurse as deep as the queue.
  if (!backlog.cancelled() || (backlog.IsBeingEmptied() && Inside::Of(engine.identity()))) return;
  backlog.BeginEmptying();
  while (backlog.cancelled() && backlog.Queued() != engine.schedule().suspended()) {
    if (backlog.queue().Empty()) {
      DropClearedInEachLane(engine);
    } else {
      DropOldestAsCancelled(engine);
    }
  }
  backlog.EndEmptying();
}

std::size_t Clear(Engine& engine, LaneState* lane) {
  Backlog& backlog = engine.backlog();
  engine.leases().CloseOutboxes();
  backlog.BeginClear(lane);
  std::size_t dropped = 0;
  const auto drop = [&]() REQUIRES(engine) {
    for (; lane == nullptr && backlog.OldestIsCleared(); ++dropped) {
      DropOldestAsCancelled(engine);
    }
    dropped += lane != nullptr ? DropCleared(engine, *lane) : DropClearedInEachLane(engine);
  };
  RunThen(drop, [&] { dropped += backlog.EndClear(lane); });
  return dropped;
}

// A job that is due must not be dropped, merely because the dispatcher has yet to see that.
void DropDelayedJobs(Engine& engine, LaneState* lane) {
  engine.promises().Sweep(lane);
  if (lane != nullptr ? lane->Queued() == 0 : engine.schedule().queued() == 0) return;
  const os::Time now = engine.pool_clock().Now();
  for (std::size_t steps = 1; engine.schedule().ReleaseOneDue(now); ++steps) {
    LetOthersIn(engine, steps);
  }
  LostJobs lost(engine, Status::kClosed);
  const auto drop = [&](LaneState& from)
                        REQUIRES(engine) { DropDelayedJobsOf(engine, from, lost); };
  RunThen([&]() REQUIRES(engine) { lane != nullptr ? drop(*lane) : ForEachLane(engine, drop); },
          [&] { lost.Report(); });
}

}  // namespace jobpool::detail
