#include "engine/timing.hpp"

#include "engine/cancel.hpp"
#include "engine/engine_lock.hpp"
#include "engine/run.hpp"
#include "engine/task_run.hpp"
#include "policy/tuning.hpp"

#include <utility>

namespace jobpool::detail {
namespace {

// An expiry goes first, so that a job which is both due and expired takes no worker.
bool FireOneTimer(Engine& engine, os::Time now) REQUIRES(engine) {
  Timers& timers = engine.timers();
  if (JobAlarm* const alarm = timers.PopDue(now, engine.schedule().paused())) {
    if (alarm->ticket->stage() != Ticket::Stage::kQueued || alarm->ticket->IsUnderWay()) {
      timers.AddOverrun(*alarm);
    } else {
      DropAsChore(engine, *alarm->ticket, Status::kExpired);
    }
    return true;
  }
  Tick* const tick = timers.PopDueTick(now);
  if (tick != nullptr) tick->Ring();
  return tick != nullptr || engine.schedule().ReleaseOneDue(now);
}

}  // namespace

void DropAsChore(Engine& engine, Ticket& ticket, Status reason) {
  TakenJob job;
  engine.Withdraw(ticket, reason, job);
  engine.timers().AddDrop(std::move(job));
  engine.effects().Add(Effects::kDispatcher);  // It may have to start a chore thread.
}

bool FireTimers(Engine& engine) {
  if (engine.NextTimer() == os::kNever) return false;
  const os::Time now = engine.pool_clock().Now();
  std::size_t fired = 0;
  while (fired < tuning::kStepsPerLock && FireOneTimer(engine, now)) ++fired;
  if (fired == 0) return false;
  const EngineUnlock commit(engine);
  return true;
}

bool DoChore(Engine& engine) {
  if (JobAlarm* const alarm = engine.timers().PopOverrun()) {
    Slot slot = engine.workers().AcquireInline();
    const Ref<Ticket> ticket(*alarm->ticket);
    TaskRun* const task = TaskRun::Of(*ticket);
    if (task != nullptr) task->MarkOutOfTime();
    FireTokens(engine, *ticket->stop());
    if (task != nullptr) task->EndSleepIfOutOfTime();
    engine.Release(std::move(slot));
    engine.timers().CountChoreEnded();
    return true;
  }
  if (Slot slot; Chore* const chore = engine.timers().PopChore(slot)) {
    chore->Do();
    engine.Release(std::move(slot));
    engine.timers().CountChoreEnded();
    return true;
  }
  TakenJob job;
  if (!engine.timers().PopDrop(job)) return false;
  RunJob(engine, job);
  engine.timers().CountChoreEnded();
  return true;
}

void DoChores(Engine& engine) {
  for (Sleeper sleeper; DoChore(engine);) {
    if (engine.timers().HasChores() || engine.lifecycle().phase() == Phase::kStopping) continue;
    const WaitList::Entry idle(sleeper, engine.timers().idle_chore_threads());
    engine.Park(sleeper, os::Now() + tuning::kChoreLinger);
  }
}

}  // namespace jobpool::detail
