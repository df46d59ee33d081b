// Everything that happens to a job once it has left the queue.
//
// It runs or hears of its drop; it is destroyed; on_error and on_job_end are called; its slot is
// freed and it is counted; and last its waiters are told (P5). These functions are called with the
// lock, and let go of it for the user's code.
#pragma once

#include <jobpool/status.hpp>

#include "core.hpp"
#include "job_box.hpp"
#include "ticket.hpp"

#include <utility>

namespace jobpool::detail {

// Takes the oldest job and a worker's slot for it. Needs Core::HasWork.
inline JobBox TakeJob(Core& core) REQUIRES(core.mutex) {
  core.crew.TakeSlot();
  core.flood.CountJob();
  return core.queue.Pop();
}

// On a worker: ends a job from TakeJob, and frees the slot.
void RunInSlot(Core& core, JobBox& job) REQUIRES(core.mutex);

// For a job that has just left the queue, and takes no worker's slot. The first passes on its room,
// and keeps the lock. The second runs it if `verdict` is kOk, and else drops it for that reason.
void SetAside(Core& core) REQUIRES(core.mutex);
void EndSetAside(Core& core, JobBox job, Status verdict) REQUIRES(core.mutex);

// Both at once.
inline void EndAside(Core& core, JobBox job, Status verdict) REQUIRES(core.mutex) {
  SetAside(core);
  EndSetAside(core, std::move(job), verdict);
}

// Whether this thread, about to wait with no deadline for queued tickets, must end them itself
// (P7): it is one of the pool's, or it is dropping a cancelled queue in which they are further
// back.
bool WaiterRunsJobs(const Core& core) REQUIRES(core.mutex);
void RunForWaiter(Core& core, Ticket& ticket) REQUIRES(core.mutex);

}  // namespace jobpool::detail
