// What a task that WhenAll has begun needs in order to suspend.
#pragma once

#include <jobpool/detail/task_calls.hpp>

namespace jobpool::detail {

// A branch begins as a fork, and most end as one. One that suspends gets a ticket in its job's
// lane, and from then on is woken, run and cancelled as a job's own task is. But it is not a job:
// it has no place in the queue, and neither the counters nor the hooks hear of it.
//
// Returns the state that goes with that ticket, and makes both if need be. The ticket is suspended
// then, so the coroutine is away from it. The branch must be a part of a job. This takes the lock,
// and throws std::bad_alloc.
TaskRun& GiveTicket(TaskBranch& branch);
// The same for a caller that cannot throw. It waits until there is memory.
TaskRun& GiveTicketOrWait(TaskBranch& branch) noexcept;

}  // namespace jobpool::detail
