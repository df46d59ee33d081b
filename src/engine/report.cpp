// How an exception that no caller will see gets to on_error.
#include <os/compiler.hpp>

#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"
#include "job/inside.hpp"

#include <exception>
#include <utility>

namespace jobpool::detail {

// on_error may push a job, for which the hook throws again.
JOBPOOL_NOINLINE void Engine::ReportFromContextHook() noexcept {
  bool& is_reporting = ThisThread().reports_context_hook;
  if (std::exchange(is_reporting, true)) return PrintError(config_.name, std::current_exception());
  Report(std::current_exception());
  is_reporting = false;
}

void Engine::Report(std::exception_ptr error) {
  const Ref<Engine> keep(*this);  // The hook may destroy the Pool.
  const EngineLock lock(*this);
  lock.InForkedChild() ? PrintError(config_.name, error) : ReportUnderLock(std::move(error));
}

void Engine::ReportUnderLock(std::exception_ptr error) {
  if (lifecycle_.phase() == Phase::kOpening || lifecycle_.phase() >= Phase::kJoining) {
    const EngineUnlock unlocked(*this);
    return PrintError(config_.name, std::exchange(error, nullptr));
  }
  Slot slot = workers_.AcquireInline();
  {
    const EngineUnlock unlocked(*this);
    const Inside inside(identity_);
    hooks_.Error(std::exchange(error, nullptr));
  }
  workers_.Release(std::move(slot));
}

}  // namespace jobpool::detail
