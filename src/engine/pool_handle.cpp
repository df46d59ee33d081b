// The references to a pool or a lane that batches and adapters keep.
#include <jobpool/detail/pool_access.hpp>

#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"
#include "engine/stats.hpp"

namespace jobpool::detail {

PoolHandle::PoolHandle(Target target) noexcept : target_(target) {
  target_.engine->AddRef();
  if (target_.lane != nullptr) target_.lane->AddRef();
}

PoolHandle::~PoolHandle() {
  if (target_.lane != nullptr) target_.lane->DropRef();
  target_.engine->DropRef();
}

PoolStats PoolHandle::Stats() const { return StatsOf(target_); }

// There may be very many lanes, so the lock is let go after each.
std::vector<NamedLane> PoolHandle::NamedLanes() const {
  std::vector<NamedLane> lanes;
  Engine& engine = *target_.engine;
  const EngineLock lock(engine);
  if (lock.InForkedChild()) return lanes;
  engine.CatchUp();
  ForEachLane(engine, [&](LaneState& lane) NO_THREAD_SAFETY_ANALYSIS {
    const PoolStats stats = StatsOf(engine, lane);
    const EngineUnlock unlocked(engine);
    if (!lane.name.empty()) lanes.push_back({lane.name, lane.capacity, stats});
  });
  return lanes;
}

}  // namespace jobpool::detail
