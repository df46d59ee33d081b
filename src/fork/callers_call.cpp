#include "fork/callers_call.hpp"

#include <os/float_mode.hpp>

#include "base/run_then.hpp"
#include "engine/engine_lock.hpp"
#include "engine/execution.hpp"
#include "engine/helper.hpp"
#include "job/inside.hpp"

#include <exception>
#include <utility>

namespace jobpool::detail {
namespace {

// If so, a worker that is not busy is room for one job (P2).
bool IsQuiet(Engine& engine) REQUIRES(engine) {
  const Schedule& schedule = engine.schedule();
  return engine.lifecycle().IsOpen() && !schedule.InUse() && !schedule.paused() &&
         engine.LaneOrOwn(nullptr).limits == nullptr && !engine.leases().AnyIsOpen() &&
         engine.backlog().Queued() == 0 && engine.admission().AllBlocked() == 0 &&
         engine.admission().reserved() == 0;
}

void RunAsCaller(Engine& engine, Callback work, std::exception_ptr& error) REQUIRES(engine) {
  ThreadState& thread = engine.identity().CallingThread();
  engine.backlog().Count(&Counters::accepted, engine.LaneOrOwn(nullptr));
  engine.backlog().Count(&Counters::taken, engine.LaneOrOwn(nullptr));
  Slot slot = engine.workers().Acquire();
  const auto run = [&]() REQUIRES(engine) {
    const Inside inside(engine.identity(), thread, nullptr);
    const ActivityScope activity(thread.worker, {.busy = true});
    const EngineUnlock unlocked(engine, Haste::kPrompt);
    const os::FloatModeScope float_mode(os::CurrentFloatMode());
    CallUserCode(engine, work, error);
    CheckForLostTask(engine, thread, error == nullptr);
  };
  const auto end = [&]() REQUIRES(engine) {
    engine.backlog().Finish(nullptr, error == nullptr ? Status::kOk : Status::kFailed);
    engine.Release(std::move(slot));
  };
  RunThen(run, end);
}

}  // namespace

// The borrowed worker's thread keeps the engine alive, even if `work` destroys the Pool.
bool TryRunAsCaller(Engine& engine, Callback work) {
  const Config& config = engine.config();
  if (!config.callers_help || config.notes_jobs) return false;
  if (Inside::OfAnyPool(engine.identity().CallingThread())) return false;
  std::exception_ptr error;
  {
    const EngineLock lock(engine, Haste::kPrompt);
    if (lock.InForkedChild() || !IsQuiet(engine)) return false;
    Helper helper(engine, Helper::Role::kIfInsideOrCaller);
    if (!helper.Borrow()) return false;
    RunAsCaller(engine, work, error);
  }
  if (error != nullptr) std::rethrow_exception(std::move(error));
  return true;
}

}  // namespace jobpool::detail
