// Dropping queued jobs: for Cancel, Clear and Close.
//
// Each function drops the jobs on the calling thread, and lets go of the lock for each of them.
// A task that has begun is not dropped: it is left to a worker to unwind.
//
// Tokens fire before any job is dropped, because a dropped job's destructor may wait for a running
// job to stop.
#pragma once

#include <os/annotations.hpp>
#include <os/stop.hpp>

#include "engine/engine.hpp"

#include <cstddef>

namespace jobpool::detail {

// It takes a copy, because the original may be replaced once the lock is let go.
void FireTokens(Engine& engine, os::StopSource source) REQUIRES(engine);

// Returns whether the job will never start. To cancel what it waits for too, use CancelTicket.
bool CancelJob(Engine& engine, Ticket& ticket) REQUIRES(engine);
void CancelGroup(Engine& engine, TicketGroup& group) REQUIRES(engine);
void CancelLane(Engine& engine, LaneState& lane) REQUIRES(engine);
void CancelPool(Engine& engine) REQUIRES(engine);
// For a job that may have been queued since CancelPool began.
void DropQueueIfCancelling(Engine& engine) REQUIRES(engine);

// With a null `lane`, these two are for the whole pool.
std::size_t Clear(Engine& engine, LaneState* lane) REQUIRES(engine);
// For a pool or lane that has closed: drops the delayed jobs and retries that may no longer run,
// and ends the promises that may no longer be set. A task in its Sleep is told so on a worker.
void DropDelayedJobs(Engine& engine, LaneState* lane) REQUIRES(engine);

}  // namespace jobpool::detail
