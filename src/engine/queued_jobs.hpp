// What Pool::QueuedJobs says.
#pragma once

#include <jobpool/options.hpp>
#include <os/annotations.hpp>

#include "engine/engine.hpp"

#include <cstddef>
#include <vector>

namespace jobpool::detail {

std::vector<QueuedJob> QueuedJobsOf(Engine& engine, std::size_t most) EXCLUDES(engine);

}  // namespace jobpool::detail
