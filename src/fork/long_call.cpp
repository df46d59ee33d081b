#include "fork/long_call.hpp"

#include "engine/engine_lock.hpp"

namespace jobpool::detail {

bool UrgentJobWaits(Engine& engine, const LaneState* lane, int priority) {
  if (!engine.HasUsedSchedule()) return false;
  const EngineLock lock(engine, Haste::kPrompt);
  if (lock.InForkedChild()) return false;
  if (priority < 0) engine.leases().CollectPosts();
  return engine.UrgentJobWaits(lane != nullptr ? *lane : engine.schedule().own_lane(), priority);
}

}  // namespace jobpool::detail
