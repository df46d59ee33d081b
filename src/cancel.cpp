#include "cancel.hpp"

#include <os/lock.hpp>

#include "inside.hpp"
#include "job_end.hpp"

namespace jobpool::detail {

bool CancelTicket(Ticket& ticket) {
  Core& core = ticket.core;
  if (core.Forked()) return !ticket.runs;
  {
    const os::Lock lock(core.mutex);
    ticket.cancelled = true;
    if (ticket.stage == Ticket::Stage::kOffered) core.NoteRefusals();
    if (ticket.stage == Ticket::Stage::kQueued) {
      EndAside(core, core.queue.Withdraw(ticket), Status::kCancelled);  // It may be gone now.
      return true;
    }
    if (!ticket.runs) return true;
  }
  if (ticket.stop() != nullptr) FireTokens(core, *ticket.stop());
  return false;
}

void DropIfCancelling(Core& core) {
  // Each dropped job, or its hook, may cancel again, and must not recurse as deep as the queue.
  if (core.phase != Phase::kCancelling || (core.emptying != 0 && Inside::Of(core))) return;
  ++core.emptying;
  while (core.phase == Phase::kCancelling && !core.queue.Empty()) {
    EndAside(core, core.queue.Pop(), Status::kCancelled);
  }
  --core.emptying;
}

void FireTokens(Core& core, const os::StopSource& source) {
  const Ref<Core> keep(core);
  const Inside inside(core);
  source.Request();
}

}  // namespace jobpool::detail
