#include "engine/draw_job.hpp"

#include <os/compiler.hpp>

#include "engine/engine_lock.hpp"

namespace jobpool::detail {
namespace {

// Once a lease has run out, the workers are ahead of the pushers, who had better finish their
// burst.
Haste HasteToRefill(Draw::Kind drawn) {
  return Draw::IsCell(drawn) ? Haste::kUrgent : Haste::kNone;
}

}  // namespace

JOBPOOL_NOINLINE void RefillRing(Engine& engine, Draw::Kind drawn) {
  const EngineLock lock(engine, HasteToRefill(drawn));
  engine.RefillRing();
}

JOBPOOL_NOINLINE void RefillLineup(Engine& engine, Draw::Kind drawn) {
  const EngineLock lock(engine, HasteToRefill(drawn));
  engine.leases().RefillLineup();
}

}  // namespace jobpool::detail
