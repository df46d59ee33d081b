// What happens to a job once it leaves the queue: it is taken, executed without the lock, and
// settled. Its waiters are told last, so that they find it gone and counted (P5).
#include <os/lock.hpp>

#include "base/check.hpp"
#include "engine/engine.hpp"
#include "engine/execution.hpp"
#include "engine/waking.hpp"
#include "job/inside.hpp"

#include <utility>

namespace jobpool::detail {

// Flattened, so that a plain job's copy of RunOrDrop has nothing left in it about tickets or drops.
[[gnu::flatten]] bool Engine::RunNextJob() {
  if (!HasWork(workers_, demand())) return false;
  TakenJob job;
  TakeOldest(job);
  WakeWorkersBehind();
  RunOnWorker(job);
  return true;
}

void Engine::RunPairedJob(Mailbox& mailbox) {
  --workers_.arriving;
  TakenJob job = std::move(mailbox.job);
  RunOnWorker(job);
}

// This makes one more worker busy and the queue one shorter, so the room stays the same.
void Engine::TakeOldest(TakenJob& job) {
  JOBPOOL_CHECK(HasWork(workers_, demand()));
  ++workers_.busy;
  if (flood_.CountJob()) [[unlikely]] {
    flood_.Read(os::Now());
  }
  queue_.Pop(job);
}

void Engine::RunOnWorker(TakenJob& job) {
  if (job.ticket.get() != nullptr) return RunTicketOnWorker(job);
  RunOrDrop(job, nullptr, Status::kOk, Host::kWorker);
}

[[gnu::noinline]] void Engine::RunTicketOnWorker(TakenJob& job) {
  const TicketGroup* group = job.ticket->group();
  if (group == nullptr || group->collected == nullptr) {
    return RunOrDrop(job, job.ticket.get(), Status::kOk, Host::kWorker);
  }
  // Another thread is cancelling the job's batch, and drops all its jobs itself (cancelling.cpp).
  group->collected->PushBack(*job.ticket.Leak());
  --workers_.busy;
  BeginInPlace();
  const os::Unlocked let_others_in(mutex_);
}

// For a job that has just left the queue, and that the calling thread will end without becoming a
// busy worker. Its place is free at once.
void Engine::BeginInPlace() {
  ++in_place_;
  AnnounceProgress();
}

void Engine::RunOrDropInPlace(TakenJob& job, Status verdict) {
  RunOrDrop(job, job.ticket.get(), verdict, Host::kInPlace);
}

// Runs the job if `verdict` is kOk, and otherwise drops it for that reason.
void Engine::RunOrDrop(TakenJob& job, Ticket* ticket, Status verdict, Host host) {
  if (ticket != nullptr && verdict == Status::kOk && ticket->Cancelled()) {
    verdict = Status::kCancelled;
  }
  Execution execution(*this, stop_, job, ticket, verdict);
  try {
    if (ticket == nullptr && host == Host::kWorker) {
      // A worker is inside its pool anyway, and nobody can ask about a plain job.
      const os::Unlocked unlocked(mutex_);
      execution.Run();
    } else {
      const Inside inside(identity_, ticket);
      ThreadState& thread = inside.thread();
      if (ticket != nullptr) ticket->MarkBegun(thread, verdict == Status::kOk);
      const os::Unlocked unlocked(mutex_);
      thread.depth > 1 ? execution.RunNested(thread) : execution.Run();
    }
  } catch (...) {
    Settle(ticket, execution.status(), host);
    throw;
  }
  Settle(ticket, execution.status(), host);
}

// This is one hold of the lock, so no waiter sees only a part of it. The exception is a ticket with
// a follow-up, which resumes a coroutine or frees a batch that its own job destroyed.
void Engine::Settle(Ticket* ticket, Status status, Host host) {
  ++(status == Status::kOk       ? counters_.succeeded
     : status == Status::kFailed ? counters_.failed
                                 : counters_.dropped);
  if (ticket != nullptr && ticket->MarkEnded(status)) FollowUp(*ticket);
  if (host == Host::kWorker) {
    --workers_.busy;
  } else {
    --in_place_;
  }
  AnnounceProgress();
  CheckInvariants();
}

void Engine::FollowUp(Ticket& ticket) noexcept {
  const os::Unlocked unlocked(mutex_);
  const Inside inside(identity_);
  try {
    ticket.FollowUp();
  } catch (...) {
    hooks_.Error(std::current_exception());
  }
}

}  // namespace jobpool::detail
