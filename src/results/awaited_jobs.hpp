// How a task lets its worker go on with the jobs that it awaits.
#pragma once

#include "engine/task_run.hpp"
#include "job/ticket.hpp"

namespace jobpool::detail {

enum class AfterJobs {
  kAwait,    // The input has not ended.
  kGoOn,     // It has, and the task may keep its worker.
  kRequeue,  // It has, but the task must wait in its lane: for a pause, or for other jobs.
  kYield,    // The same, and behind the jobs that are there.
};

// Runs `input` on the calling thread, as a job that waits for it would (P7), and the inputs of a
// continuation or a WhenAll before that. A recursion thus goes depth first, and its memory grows
// only with its depth. The branch is a part of a job, and the caller has no lock.
AfterJobs RunAwaitedJobs(const TaskBranch& branch, Ticket& input);

}  // namespace jobpool::detail
