#include "fork/long_call.hpp"

#include "engine/engine_lock.hpp"

namespace jobpool::detail {

bool UrgentJobWaits(Engine& engine, const LaneState* lane, int priority) {
  if (!engine.HasUsedSchedule()) return false;
  const EngineLock lock(engine, Haste::kPrompt);
  if (lock.InForkedChild()) return false;
  if (priority < 0) engine.leases().CollectPosts();
  if (engine.backlog().Outranks(lane != nullptr ? lane->UrgencyOf(priority) : priority) && !engine.workers().AnyToSpare()) return true;
  if (lane == nullptr || lane->FreeSlots() != 0 || engine.schedule().paused()) return false;
  Conditions* const first = lane->FirstReady();
  return first != nullptr && first->priority > priority && lane->Allows(first->ticket().gate());
}

}  // namespace jobpool::detail
