#include "engine/shutdown.hpp"

#include "base/check.hpp"
#include "engine/cancel.hpp"
#include "engine/engine_lock.hpp"
#include "job/inside.hpp"

#include <exception>
#include <stdexcept>

namespace jobpool::detail {
namespace {

// It may also return for no reason.
void AwaitPhaseChange(Engine& engine, os::Time deadline = os::kNever) REQUIRES(engine) {
  Sleeper sleeper;
  const WaitList::Entry entry(sleeper, engine.lifecycle().phase_waiters());
  engine.Park(sleeper, deadline);
}

void EndLife(Engine& engine) REQUIRES(engine) {
  JOBPOOL_CHECK(engine.workers().counts().threads == 0 && engine.backlog().Queued() == 0);
  engine.lifecycle().Advance(Phase::kReleased);
}

void RunDispatcherThread(void* adopted_engine) {
  Engine& engine = *static_cast<Engine*>(adopted_engine);
  const auto keep = Ref<Engine>::Adopt(&engine);
  ThreadState& thread = engine.identity().CallingThread();
  thread.pool = &engine.identity();
  const EngineLock lock(engine);
  Lifecycle& lifecycle = engine.lifecycle();
  while (lifecycle.phase() == Phase::kOpening) engine.ParkDispatcher(os::kNever);

  engine.dispatcher_main()(engine);

  // This is the dispatcher's acknowledgement to Release.
  JOBPOOL_CHECK(lifecycle.phase() == Phase::kStopping && engine.workers().counts().threads == 0);
  lifecycle.Advance(Phase::kStopped);
  engine.wait_group().Close(engine.effects());
  if (!lifecycle.abandoned()) return;

  // No Release will come, so this thread does what that and the Pool's destructor would have done.
  thread.pool = nullptr;
  while (!engine.Idle()) AwaitPhaseChange(engine);
  EndLife(engine);
  const EngineUnlock unlocked(engine);
  engine.hooks().Clear();
}

void StartDispatcher(Engine& engine, Opening* opening) REQUIRES(engine) {
  engine.lifecycle().Advance(Phase::kOpening);
  engine.AddRef();  // The thread takes this reference over.
  os::StopSource stop;
  try {
    const EngineUnlock unlocked(engine);
    stop = os::StopSource::Make();
    engine.dispatcher_thread().Start(engine.config().threads, engine.config().name, "d",
                                     &RunDispatcherThread, &engine);
  } catch (...) {
    engine.DropRef();
    EndLife(engine);
    throw;
  }
  engine.lifecycle().Open(stop, opening);
  engine.wait_group().Open();
}

// The first caller to see the dispatcher's acknowledgement joins it, and the rest wait for that.
Status AwaitRelease(Engine& engine, os::Time deadline) REQUIRES(engine) {
  Lifecycle& lifecycle = engine.lifecycle();
  for (const std::uint64_t life = lifecycle.lives_ended(); lifecycle.lives_ended() == life;) {
    if (lifecycle.phase() == Phase::kStopped && engine.Idle() && !lifecycle.abandoned()) {
      lifecycle.Advance(Phase::kJoining);
      {
        const EngineUnlock unlocked(engine);
        engine.dispatcher_thread().Join();
      }
      EndLife(engine);
    } else if (os::HasPassed(deadline)) {
      // A chore would do this, but perhaps only after the call has returned.
      if (!lifecycle.IsOpen()) engine.promises().Sweep(nullptr);
      return Status::kTimeout;
    } else {
      AwaitPhaseChange(engine, deadline);
    }
  }
  return Status::kOk;
}

}  // namespace

bool Engine::BeginDrain() {
  leases_.CloseWindows();
  if (!lifecycle_.Close()) return false;
  for (LaneState* lane = schedule().FirstLane(); lane != nullptr;
       lane = Schedule::LaneAfter(*lane)) {
    EndPauseAndDismissPushers(*lane);
  }
  schedule().SetPaused(false);
  timers_.UnsetOtherTicks();
  return true;
}

bool Engine::BeginDrain(LaneState& lane) {
  leases_.CloseWindows();
  if (!lifecycle_.Close(lane)) return false;
  EndPauseAndDismissPushers(lane);
  return true;
}

void Engine::EndPauseAndDismissPushers(LaneState& lane) {
  admission_.Dismiss(lane);
  if (lane.paused()) schedule().SetPaused(lane, false);
}

void Engine::AdvancePhase() {
  backlog_.CatchUp();
  if (workers_.counts().starting != 0) return;
  const bool open = lifecycle_.IsOpen();
  if (!open || workers_.counts().threads >= workers_.Floor()) lifecycle_.EndOpening();
  if (open || !Idle() || admission_.reserved() != 0 || !promises_.LetPoolStop()) return;
  lifecycle_.Advance(Phase::kStopping);
  backlog_.EndCancel();
  timers_.idle_chore_threads().WakeAll(effects_);
}

void OpenPool(Engine& engine) {
  Lifecycle& lifecycle = engine.lifecycle();
  while (lifecycle.phase() != Phase::kReleased) {
    if (lifecycle.IsOpen()) return;
    if (lifecycle.phase() == Phase::kOpening) {
      AwaitPhaseChange(engine);
    } else if (os::CanWaitForThreads()) {
      AwaitRelease(engine, os::kNever);
    } else {
      throw std::logic_error("jobpool: Reboot under the loader lock would wait for ever");
    }
  }
  // The workers then start later, and one that cannot is reported to on_error.
  if (!os::CanWaitForThreads()) return StartDispatcher(engine, nullptr);
  const std::uint64_t life = lifecycle.lives_ended();
  Opening opening;
  StartDispatcher(engine, &opening);
  while (!opening.over) AwaitPhaseChange(engine);
  if (opening.error == nullptr) return;
  DropDelayedJobs(engine, nullptr);
  if (lifecycle.lives_ended() == life) AwaitRelease(engine, os::kNever);
  std::rethrow_exception(opening.error);
}

void ClosePool(Engine& engine) {
  if (engine.BeginDrain()) DropDelayedJobs(engine, nullptr);
}

void EndGrace(Engine& engine) {
  if (engine.lifecycle().phase() != Phase::kDraining) return;
  engine.lifecycle().WithdrawGrace();
  DropDelayedJobs(engine, nullptr);
}

Status ReleasePool(Engine& engine, os::Time deadline) {
  Lifecycle& lifecycle = engine.lifecycle();
  const std::uint64_t life = lifecycle.lives_ended();
  if (deadline != os::kNever) lifecycle.ExtendGrace(engine.pool_clock().FromSteady(deadline));
  ClosePool(engine);
  if (Inside::Of(engine.identity())) return Status::kClosed;
  if (lifecycle.lives_ended() != life) return Status::kOk;
  // A Reboot that is still starting the dispatcher counts as coming after this call.
  if (lifecycle.phase() == Phase::kReleased || lifecycle.phase() == Phase::kOpening) {
    return Status::kOk;
  }
  return os::CanWaitForThreads() ? AwaitRelease(engine, deadline) : Status::kClosed;
}

void AbandonPool(Engine& engine) {
  if (engine.lifecycle().phase() >= Phase::kJoining) return;
  engine.lifecycle().Abandon();
  engine.dispatcher_thread().Detach();
  if (engine.lifecycle().phase() == Phase::kStopped) EndLife(engine);
}

}  // namespace jobpool::detail
