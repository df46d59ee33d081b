// Everything that happens to a job once it has left the queue.
//
// It runs or hears of its drop; it is destroyed; on_error and on_job_end are called; its slot is
// freed and it is counted; and last its waiters are told (P5). The functions that take the lock as
// held let go of it for the user's code.
#pragma once

#include <jobpool/status.hpp>
#include <os/clock.hpp>
#include <os/stop.hpp>

#include "core.hpp"
#include "job.hpp"
#include "ticket.hpp"

#include <exception>

namespace jobpool::detail {

// Takes the oldest job and a worker's slot for it. Needs Core::HasWork.
inline JobBox TakeJob(Core& core) REQUIRES(core.mutex) {
  ++core.busy;
  return core.queue.Pop();
}

// On a worker: ends a job from TakeJob, and frees the slot.
void RunInSlot(Core& core, JobBox& job) REQUIRES(core.mutex);

// Whether this thread, about to wait for queued tickets, must end them itself (P7): it is one of
// the pool's, or it is dropping the jobs of a cancelled pool and those tickets are further back.
bool WaiterRunsJobs(const Core& core, os::Time deadline) REQUIRES(core.mutex);
void RunForWaiter(Core& core, Ticket& ticket) REQUIRES(core.mutex);

void DropTicket(Core& core, Ticket& ticket) REQUIRES(core.mutex);
void DropOldest(Core& core, Status reason) REQUIRES(core.mutex);

// Empties the queue of a cancelled pool.
inline void DropIfCancelling(Core& core) REQUIRES(core.mutex) {
  while (core.phase == Phase::kCancelling && !core.queue.Empty()) {
    DropOldest(core, Status::kCancelled);
  }
}

// DropTicket in two steps: the first frees the slot and keeps the lock.
Ref<Ticket> SetAside(Core& core, Ticket& ticket) REQUIRES(core.mutex);
void DropSetAside(Core& core, Ref<Ticket> ticket) REQUIRES(core.mutex);

// Refuses or drops the job, or fires its token. Returns whether it will never start.
bool CancelTicket(Ticket& ticket);

// Fires a source whose callbacks belong to the pool's jobs, without the lock.
void FireTokens(Core& core, const os::StopSource& source);

// Gives on_error an exception from any thread, at any time: stderr once the pool is released.
void ReportError(Core& core, std::exception_ptr error) EXCLUDES(core.mutex);

}  // namespace jobpool::detail
