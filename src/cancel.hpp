// Cancelling one job, or a whole queue.
#pragma once

#include <os/stop.hpp>

#include "core.hpp"
#include "ticket.hpp"

namespace jobpool::detail {

// Refuses or drops the job, or fires its token. Returns whether it will never start.
bool CancelTicket(Ticket& ticket);

// Empties the queue if the pool is cancelled.
void DropIfCancelling(Core& core) REQUIRES(core.mutex);

// Fires a source whose callbacks belong to the pool's jobs, without the lock.
void FireTokens(Core& core, const os::StopSource& source);

}  // namespace jobpool::detail
