// What happens to a job once it leaves the queue: it is taken, executed without the lock, and
// settled. Its waiters are told last, so that they find it gone and counted (P5).
#include <os/lock.hpp>

#include "base/check.hpp"
#include "engine/engine.hpp"
#include "engine/execution.hpp"
#include "engine/waking.hpp"
#include "job/inside.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

bool Engine::RunNextJob(const WaitGroup* until_zero) {
  TakenJob job;
  if (!TakeOldest(job)) return false;
  WakeWorkersBehind();
  RunOnWorker(job, until_zero);
  return true;
}

void Engine::RunPairedJob(Mailbox& mailbox) {
  --workers_.arriving;
  TakenJob job = std::move(mailbox.job);
  RunOnWorker(job);
}

// This makes one more worker busy and the queue one shorter, so the room stays the same.
bool Engine::TakeOldest(TakenJob& job) {
  if (!MayTakeJobs() || queue_.Empty() || !queue_.Pop(job)) return false;
  ++counters_.taken;
  ++workers_.busy;
  return true;
}

void Engine::RunOnWorker(TakenJob& job, const WaitGroup* until_zero) {
  job.ticket.get() != nullptr ? RunTicketOnWorker(job) : RunPlainJobs(job, until_zero);
}

// A worker that goes from one job to the next stays busy, so the lock has nothing to tell it,
// except in these cases. Whatever brings one of them about closes the front.
FrontRing::Shared* Engine::OpenFrontIfAllowed() {
  const bool allowed = phase_ != Phase::kCancelling && workers_.busy <= workers_.limit &&
                       announced_count_ == 0 && !pushers_.AnyIsOverdue();
  if (!allowed) return nullptr;
  return queue_.OpenFront(pushers_.Empty() ? SIZE_MAX : JobsUntilPlenty(Room(), Plenty()));
}

// Runs a plain job, and then more from the front of the queue. Taking one there also counts the one
// before it as having succeeded, so only the last is settled under the lock. A worker is inside its
// pool anyway, and nobody can ask about a plain job, so it needs no Inside.
[[gnu::flatten]] void Engine::RunPlainJobs(TakenJob& job, const WaitGroup* until_zero) {
  using Took = FrontRing::Took;
  FrontRing::Shared* const front = OpenFrontIfAllowed();
  Status status = Status::kOk;
  try {
    const os::Unlocked unlocked(mutex_);
    for (Took took = Took::kJob; took != Took::kNothing; took = front->TryTake(job.box)) {
      if (took == Took::kJobAndErrand) RunErrand();
      status = Execution(*this, stop_, job, nullptr, Status::kOk).Run();
      if (front == nullptr || status != Status::kOk) break;
      if (until_zero != nullptr && until_zero->IsZero()) break;
    }
  } catch (...) {
    Settle(nullptr, Status::kFailed, Host::kWorker);
    throw;
  }
  Settle(nullptr, status, Host::kWorker);
}

// Does for a run of jobs what would otherwise be done after each, and fills the front again.
[[gnu::noinline]] void Engine::RunErrand() {
  mutex_.LockUrgently();
  queue_.CatchUp();
  AnnounceProgress();
  OpenFrontIfAllowed();
  mutex_.Unlock();
}

void Engine::RunTicketOnWorker(TakenJob& job) {
  const TicketGroup* group = job.ticket->group();
  if (group == nullptr || group->collected == nullptr) {
    return RunOrDrop(job, Status::kOk, Host::kWorker);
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
  RunOrDrop(job, verdict, Host::kInPlace);
}

// Runs the job if `verdict` is kOk, and otherwise drops it for that reason.
void Engine::RunOrDrop(TakenJob& job, Status verdict, Host host) {
  Ticket* const ticket = job.ticket.get();
  if (ticket != nullptr && verdict == Status::kOk && ticket->Cancelled()) {
    verdict = Status::kCancelled;
  }
  Status status = Status::kOk;
  try {
    const Inside inside(identity_, ticket);
    if (ticket != nullptr) ticket->MarkBegun(inside.thread(), verdict == Status::kOk);
    // A worker has its next job to take, so it does not stand idle through a pusher's burst.
    const os::Unlocked unlocked(mutex_, host == Host::kWorker);
    Execution execution(*this, stop_, job, ticket, verdict);
    status = host == Host::kInPlace ? execution.RunNested(inside.thread()) : execution.Run();
  } catch (...) {
    Settle(ticket, Status::kFailed, host);
    throw;
  }
  if (host == Host::kWorker) {
    // Other CPUs wrote all that this hold will use. Fetching it side by side halves the hold.
    mutex_.PrefetchState();
    queue_.PrefetchOldestTicket();
  }
  Settle(ticket, status, host);
}

// This is one hold of the lock, so no waiter sees only a part of it. The exception is a ticket with
// a follow-up, which resumes a coroutine or frees a batch that its own job destroyed.
void Engine::Settle(Ticket* ticket, Status status, Host host) {
  ++(status == Status::kOk       ? counters_.succeeded
     : status == Status::kFailed ? counters_.failed
                                 : counters_.dropped);
  if (ticket != nullptr && ticket->MarkEnded(status)) FollowUp(*ticket);
  if (host == Host::kWorker) {
    queue_.CatchUp();
    CountEndedThefts();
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
    // It may end another job that has a follow-up, and so on.
    if (!inside.thread().stack.CallWithSpace([&] { ticket.FollowUp(); })) ticket.FollowUp();
  } catch (...) {
    hooks_.Error(std::current_exception());
  }
}

}  // namespace jobpool::detail
