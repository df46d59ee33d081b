// The short way into a quiet pool, for a caller that helps (Options::callers_help).
#pragma once

#include <jobpool/detail/callback.hpp>
#include <os/annotations.hpp>

#include "engine/engine.hpp"

namespace jobpool::detail {

// Runs `work` on the calling thread, in the place of a free worker, and throws what that throws.
// It counts as one job, but is never queued and has no ticket. Returns false, and does nothing,
// unless the pool is so plain and so idle that nothing could refuse that job or go before it.
bool TryRunAsCaller(Engine& engine, Callback work) EXCLUDES(engine);

}  // namespace jobpool::detail
