#include "job_end.hpp"

#include <os/clock.hpp>
#include <os/lock.hpp>
#include <os/process.hpp>

#include "inside.hpp"

#include <optional>
#include <stdexcept>
#include <utility>

namespace jobpool::detail {
namespace {

// Which count keeps the pool from being idle meanwhile: Core::busy or Core::ending.
enum class Seat { kSlot, kAside };

void Leave(Core& core, Seat seat) REQUIRES(core.mutex) {
  if (seat == Seat::kSlot) {
    --core.busy;
  } else {
    --core.ending;
  }
  core.NoteProgress();
}

// A ticket has a token of its own, which follows its pool's and its group's only while it runs.
void CallTicket(Core& core, Ticket& ticket) {
  if (ticket.stop == nullptr) return ticket.type.run(ticket.job(), ticket.result(), {});
  const auto fire = [](void* source) { static_cast<os::StopSource*>(source)->Request(); };
  const os::StopCallback from_pool(core.stop.token(), fire, ticket.stop.get());
  std::optional<os::StopCallback> from_group;
  if (ticket.group != nullptr) {
    from_group.emplace(ticket.group->stop.token(), fire, ticket.stop.get());
  }
  ticket.type.run(ticket.job(), ticket.result(), ticket.stop->token());
}

// The part of a job's end that is without the lock.
class Performance {
 public:
  Performance(Core& core, JobBox& job, Status verdict)
      : core_(core), job_(job), ticket_(job.ticket()), status_(verdict) {}

  Status status() const { return status_; }

  // Throws only when the job ends its thread, and has cleaned up by then.
  void Perform() {
    if (ticket_ != nullptr && status_ == Status::kOk) status_ = LastCheck();
    if (core_.config.times_jobs) began_ = os::Now();
    if (status_ != Status::kOk) {
      if (const auto on_dropped = job_.type().on_dropped) on_dropped(job_.job(), status_);
      return CleanUp(false);
    }
    try {
      if (ticket_ != nullptr) {
        CallTicket(core_, *ticket_);
      } else {
        job_.type().run(job_.job(), nullptr, core_.stop.token());
      }
    } catch (...) {
      status_ = Status::kFailed;
      error_ = std::current_exception();
      // pthread_exit unwinds with something that is no C++ exception, and that must go on.
      if (error_ == nullptr) {
        error_ = std::make_exception_ptr(std::runtime_error("jobpool: a job ended its thread"));
        CleanUp(true);
        throw;
      }
    }
    CleanUp(true);
  }

 private:
  Status LastCheck() const {
    if (ticket_->StopRequested()) return Status::kCancelled;
    return os::HasPassed(ticket_->start_by) ? Status::kExpired : Status::kOk;
  }

  void CleanUp(bool ran) noexcept {
    if (core_.Forked()) os::EndForkedChild();
    const os::Time ended = core_.config.times_jobs && ran ? os::Now() : began_;
    job_.DestroyJob();
    if (ticket_ != nullptr) {
      ticket_->on_stop = nullptr;
      error_ = ticket_->Deliver(status_, std::move(error_));
    }
    if (error_ != nullptr) core_.hooks.Error(std::exchange(error_, nullptr));
    if (core_.config.times_jobs) {
      core_.hooks.JobEnded({status_, began_ - job_.accepted_at(), ended - began_});
    }
  }

  Core& core_;
  JobBox& job_;
  Ticket* const ticket_;
  Status status_;
  os::Time began_{};
  std::exception_ptr error_;
};

void FollowUp(Core& core, Ticket& ticket) noexcept REQUIRES(core.mutex) {
  const os::Unlocked unlocked(core.mutex);
  const Inside inside(core);
  try {
    ticket.FollowUp();
  } catch (...) {
    core.hooks.Error(std::current_exception());
  }
}

// One hold of the lock, unless a follow-up is due: so no waiter sees a part of it.
void Settle(Core& core, Ticket* ticket, Status status, Seat seat) REQUIRES(core.mutex) {
  Counters& counters = core.counters;
  ++(status == Status::kOk       ? counters.succeeded
     : status == Status::kFailed ? counters.failed
                                 : counters.dropped);
  if (ticket != nullptr) {
    ticket->stage = Ticket::Stage::kEnded;
    ticket->starts = status == Status::kOk || status == Status::kFailed;
    if (ticket->OnEnded(status)) FollowUp(core, *ticket);
  }
  Leave(core, seat);
}

// Runs the job if `verdict` is kOk, and otherwise drops it for that reason.
[[gnu::always_inline]] inline void End(Core& core, JobBox& job, Status verdict, Seat seat)
    REQUIRES(core.mutex) {
  Ticket* const ticket = job.ticket();
  if (ticket != nullptr) {
    if (verdict == Status::kOk && ticket->Cancelled()) verdict = Status::kCancelled;
    ticket->starts = verdict == Status::kOk;
  }
  Performance performance(core, job, verdict);
  try {
    const os::Unlocked unlocked(core.mutex);
    if (ticket == nullptr && seat == Seat::kSlot) {
      performance.Perform();
    } else {
      const Inside inside(core, ticket);
      performance.Perform();
    }
  } catch (...) {
    Settle(core, ticket, performance.status(), seat);
    throw;
  }
  Settle(core, ticket, performance.status(), seat);
}

void EndAside(Core& core, JobBox job, Status verdict) REQUIRES(core.mutex) {
  ++core.ending;
  core.NoteProgress();
  End(core, job, verdict, Seat::kAside);
}

}  // namespace

void RunInSlot(Core& core, JobBox& job) { End(core, job, Status::kOk, Seat::kSlot); }

bool WaiterRunsJobs(const Core& core, os::Time deadline) {
  return deadline == os::kNever &&
         (core.phase == Phase::kCancelling ? Inside::Of(core) : Inside::OnThreadOf(core));
}

void RunForWaiter(Core& core, Ticket& ticket) {
  const Status verdict = core.phase == Phase::kCancelling ? Status::kCancelled : Status::kOk;
  EndAside(core, core.queue.Withdraw(ticket), verdict);
}

void DropTicket(Core& core, Ticket& ticket) {
  EndAside(core, core.queue.Withdraw(ticket), Status::kCancelled);
}

void DropOldest(Core& core, Status reason) { EndAside(core, core.queue.Pop(), reason); }

Ref<Ticket> SetAside(Core& core, Ticket& ticket) {
  Ref<Ticket> kept(ticket);
  core.queue.Withdraw(ticket);
  ++core.ending;
  core.NoteProgress();
  return kept;
}

void DropSetAside(Core& core, Ref<Ticket> ticket) {
  JobBox job(*ticket);
  End(core, job, Status::kCancelled, Seat::kAside);
}

bool CancelTicket(Ticket& ticket) {
  Core& core = ticket.core;
  {
    const os::Lock lock(core.mutex);
    ticket.cancelled = true;
    if (ticket.stage == Ticket::Stage::kOffered) core.NoteRefusals();
    if (ticket.stage == Ticket::Stage::kQueued) {
      DropTicket(core, ticket);  // The ticket may be gone after this.
      return true;
    }
    if (!ticket.starts) return true;
  }
  if (ticket.stop != nullptr) FireTokens(core, *ticket.stop);
  return false;
}

void FireTokens(Core& core, const os::StopSource& source) {
  const Ref<Core> keep(core);
  const Inside inside(core);
  source.Request();
}

void ReportError(Core& core, std::exception_ptr error) {
  if (!core.Forked()) {
    const Ref<Core> keep(core);
    const os::Lock lock(core.mutex);
    if (core.phase != Phase::kOpening && core.phase < Phase::kJoining) {
      ++core.ending;
      {
        const os::Unlocked unlocked(core.mutex);
        const Inside inside(core);
        core.hooks.Error(std::exchange(error, nullptr));
      }
      Leave(core, Seat::kAside);
      return;
    }
  }
  PrintError(core.config.name, error);
}

}  // namespace jobpool::detail
