// Opening, closing and releasing a pool, and the start and join of its dispatcher thread. These do
// what Pool's methods say.
#pragma once

#include <jobpool/status.hpp>
#include <os/annotations.hpp>
#include <os/clock.hpp>

#include "engine/engine.hpp"

namespace jobpool::detail {

// A closed pool is released first. If any thread fails to start, none is left.
void OpenPool(Engine& engine) REQUIRES(engine);
void ClosePool(Engine& engine) REQUIRES(engine);
// Ends at once whatever a Release with a deadline has let wait until then.
void EndGrace(Engine& engine) REQUIRES(engine);
Status ReleasePool(Engine& engine, os::Time deadline) REQUIRES(engine);
// For a Pool that is destroyed from inside, and is closed: its threads will end by themselves.
void AbandonPool(Engine& engine) REQUIRES(engine);

}  // namespace jobpool::detail
