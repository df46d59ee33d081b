// How a user's thread waits for the pool.
#include "engine/engine.hpp"
#include "engine/loan.hpp"
#include "job/inside.hpp"

#include <algorithm>

namespace jobpool::detail {

// A null `budget` means no spin.
void Engine::SpinThenPark(os::Parker& parker, os::Time deadline, SpinBudget* budget) {
  os::Duration spin = budget != nullptr ? budget->Take() : os::Duration::zero();
  if (spin > os::Duration::zero() && deadline != os::kNever) {
    spin = std::min(spin, deadline - os::Now());
  }
  const bool spins = spin > os::Duration::zero();
  const bool paid_off = mutex_.Wait(parker, deadline, {spin, SelfishSpin(workers_, config_.cpus)});
  if (spins) budget->Record(paid_off);
}

void Engine::Park(os::Parker& parker, os::Time deadline, bool first) {
  SpinThenPark(parker, deadline, first ? &waiter_spin_ : nullptr);
}

Status Engine::Await(WaitList& list, os::Time deadline) {
  os::Parker parker;
  const WaitList::Entry entry(parker, list);
  return AwaitOutcome(entry, parker, deadline);
}

Status Engine::AwaitOutcome(const WaitList::Entry& entry, os::Parker& parker, os::Time deadline) {
  for (bool first = true; !entry.outcome() && !os::HasPassed(deadline); first = false) {
    Park(parker, deadline, first);
  }
  return entry.outcome().value_or(Status::kTimeout);
}

// Await, for a wait that any job may bring nearer its end.
Status Engine::AwaitAndHelp(WaitList& list, os::Time deadline, const WaitGroup* until_zero) {
  Loan loan(*this, deadline == os::kNever);
  os::Parker parker;
  const WaitList::Entry entry(parker, list);
  while (!entry.outcome() && !queue_.Empty() && loan.Begin()) RunNextJob(until_zero);
  if (!entry.outcome()) loan.End();
  return AwaitOutcome(entry, parker, deadline);
}

// It may also return for no reason.
void Engine::AwaitPhaseChange(os::Time deadline) {
  os::Parker parker;
  const WaitList::Entry entry(parker, phase_waiters_);
  mutex_.Wait(parker, deadline);
}

Status Engine::WaitIdle(os::Time deadline) {
  return Idle() ? Status::kOk : AwaitAndHelp(idle_waiters_, deadline, nullptr);
}

Status Engine::WaitAll(os::Time deadline) {
  if (wait_group_.IsZero()) return Status::kOk;
  if (wait_group_.closed()) return Status::kClosed;
  return AwaitAndHelp(wait_group_.waiters(), deadline, &wait_group_);
}

// One of the pool's own threads must. So must a thread that is dropping a cancelled queue, because
// the tickets that it waits for may be further back in that queue.
bool Engine::WaiterRunsJobs() const {
  return phase_ == Phase::kCancelling ? Inside::Of(identity_)
                                      : identity_.CallingThread().pool == &identity_;
}

void Engine::RunForWaiter(Ticket& ticket) {
  TakenJob job;
  job.ticket = queue_.Withdraw(ticket);
  BeginInPlace();
  RunOrDropInPlace(job, phase_ == Phase::kCancelling ? Status::kCancelled : Status::kOk);
}

}  // namespace jobpool::detail
