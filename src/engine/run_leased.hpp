// The loops in which a worker goes from one leased job to the next without the lock.
#pragma once

#include <os/annotations.hpp>

#include "engine/engine.hpp"
#include "job/taken_job.hpp"
#include "queue/lineup_ring.hpp"

namespace jobpool::detail {

// Both go on while there is a job to draw and `until_zero`, if given, is not zero. They throw only
// when a job ends its thread.

// Runs a plain job that was taken with a worker's slot, and then those in the ring.
void RunPlainJobs(Engine& engine, TakenJob& job, const WaitGroup* until_zero) REQUIRES(engine);

// Takes a worker's slot, and runs the jobs of the lineup. There may turn out to be none.
void RunLineup(Engine& engine, LineupRing& lineup, const WaitGroup* until_zero) REQUIRES(engine);

}  // namespace jobpool::detail
