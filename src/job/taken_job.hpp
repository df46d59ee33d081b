// A job of either kind that has left the queue.
#pragma once

#include "base/ref.hpp"
#include "job/job_box.hpp"
#include "job/ticket.hpp"

namespace jobpool::detail {

// Whoever holds it must run or drop the job. That is in `ticket`, or in `box` if there is none.
struct TakenJob {
  JobBox box;
  Ref<Ticket> ticket;
};

}  // namespace jobpool::detail
