// The one way to run or drop a job that has left the queue.
#pragma once

#include <os/annotations.hpp>
#include <os/clock.hpp>

#include "engine/engine.hpp"
#include "job/taken_job.hpp"
#include "job/worker_state.hpp"

namespace jobpool::detail {

// Runs the job, or drops it if its verdict says so, and gives back its slot. The job has then
// ended, or is queued for a retry, or is suspended. Its waiters are told last, so that they find it
// gone and counted (P5). This throws only when the job ends its thread.
//
// A worker goes on from a plain job to more, while it can take them from the ring and `until_zero`,
// if given, is not zero.
void RunJob(Engine& engine, TakenJob& job, const WaitGroup* until_zero = nullptr) REQUIRES(engine);

// The last part of that, for a job whose code has been run without it.
void EndJob(Engine& engine, TakenJob& job, Status status) REQUIRES(engine);

// Takes the job that goes next and runs it, with any more that it can draw without the lock.
// Returns false if none may be taken.
bool RunNextJob(Engine& engine, const WaitGroup* until_zero = nullptr) REQUIRES(engine);

// What RunningJobs is to say of a worker that begins a job, or a branch of one. The ticket is null
// for a plain job.
inline Activity ActivityOf(const Engine& engine, const Ticket* ticket) {
  const bool timed = engine.config().times_jobs || (ticket != nullptr && !ticket->label().empty());
  return {.busy = true, .ticket = ticket, .began = timed ? engine.pool_clock().Now() : os::kNever};
}

}  // namespace jobpool::detail
