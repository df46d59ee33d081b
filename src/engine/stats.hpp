// What users can see of the engine's state.
#pragma once

#include <jobpool/detail/target.hpp>
#include <jobpool/options.hpp>

#include "engine/engine.hpp"

#include <vector>

namespace jobpool::detail {

// These two are as of the last Engine::CatchUp.
PoolStats StatsOf(Engine& engine) REQUIRES(engine);
PoolStats StatsOf(Engine& engine, const LaneState& lane) REQUIRES(engine);
// These two take the lock.
PoolStats StatsOf(Target target);
std::vector<RunningJob> RunningJobsOf(Engine& engine);

}  // namespace jobpool::detail
