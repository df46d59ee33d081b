// What happens when a time comes. The dispatcher keeps the timers, and runs no user code for them:
// it leaves that to the workers, and to the chore threads.
#pragma once

#include <os/annotations.hpp>

#include "engine/engine.hpp"

namespace jobpool::detail {

// Acts on some of the timers that are due, and returns whether there were any.
bool FireTimers(Engine& engine) REQUIRES(engine);

// Does one chore: it fires the token of a job that has passed its time limit, runs a Chore, or
// drops a job that has expired or is shed. Returns false if there was none.
bool DoChore(Engine& engine) REQUIRES(engine);
// A chore thread's life. It returns once there has been nothing to do for a while.
void DoChores(Engine& engine) REQUIRES(engine);

// Takes a queued job out, for a chore thread to drop as kExpired, kFull or kCancelled.
void DropAsChore(Engine& engine, Ticket& ticket, Status reason) REQUIRES(engine);

}  // namespace jobpool::detail
