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

// Which count keeps the pool from being idle meanwhile: Crew::busy or Core::ending.
enum class Seat { kSlot, kAside };

// A ticket has a token of its own, which follows its pool's and its group's only while it runs.
void CallTicket(Core& core, Ticket& ticket) {
  if (ticket.stop() == nullptr) return ticket.type.run(ticket.job(), ticket.result(), {});
  const auto fire = [](void* running) { static_cast<Ticket*>(running)->stop()->Request(); };
  const os::StopCallback from_pool(core.stop.token(), fire, &ticket);
  std::optional<os::StopCallback> from_group;
  if (ticket.group != nullptr) {
    from_group.emplace(ticket.group->stop.token(), fire, &ticket);
  }
  ticket.type.run(ticket.job(), ticket.result(), ticket.stop()->token());
}

// The part of a job's end that is without the lock.
class Execution {
 public:
  Execution(Core& core, JobBox& job, Ticket* ticket, Status verdict)
      : core_(core), job_(job), ticket_(ticket), timed_(core.config.times_jobs), status_(verdict) {}

  Status status() const { return status_; }

  // Throws only when the job ends its thread, and has cleaned up by then.
  void Run() {
    if (ticket_ != nullptr && status_ == Status::kOk) status_ = ticket_->LastCheck();
    if (timed_) began_ = os::Now();
    if (status_ != Status::kOk) {
      if (const auto on_dropped = job_.type().on_dropped) on_dropped(job_.job(), status_);
      return CleanUp(began_, nullptr);
    }
    std::exception_ptr error;
    try {
      if (ticket_ != nullptr) {
        CallTicket(core_, *ticket_);
      } else {
        job_.type().run(job_.job(), nullptr, core_.stop.token());
      }
    } catch (...) {
      status_ = Status::kFailed;
      error = std::current_exception();
      // pthread_exit unwinds with something that is no C++ exception, and that must go on.
      if (error == nullptr) {
        Returned(std::make_exception_ptr(std::runtime_error("jobpool: a job ended its thread")));
        throw;
      }
    }
    Returned(std::move(error));
  }

 private:
  void Returned(std::exception_ptr error) noexcept {
    if (core_.Forked()) [[unlikely]] {
      if (error != nullptr) PrintError(core_.config.name, error);
      os::EndForkedChild(error == nullptr);
    }
    CleanUp(timed_ ? os::Now() : began_, std::move(error));
  }

  void CleanUp(os::Time ended, std::exception_ptr error) noexcept {
    job_.DestroyJob();
    if (ticket_ != nullptr) {
      ticket_->Unlink();
      error = ticket_->Deliver(status_, std::move(error));
    }
    if (error != nullptr) core_.hooks.Error(std::exchange(error, nullptr));
    if (timed_) core_.hooks.JobEnded({status_, began_ - job_.accepted_at(), ended - began_});
  }

  Core& core_;
  JobBox& job_;
  Ticket* const ticket_;
  const bool timed_;
  Status status_;
  os::Time began_{};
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
    ticket->runs = status == Status::kOk || status == Status::kFailed;
    if (ticket->OnEnded(status)) FollowUp(core, *ticket);
  }
  if (seat == Seat::kSlot) {
    core.crew.FreeSlot();
  } else {
    --core.ending;
  }
  core.NoteProgress();
}

// Runs the job if `verdict` is kOk, and otherwise drops it for that reason.
void End(Core& core, JobBox& job, Ticket* ticket, Status verdict, Seat seat) REQUIRES(core.mutex) {
  if (ticket != nullptr) {
    if (verdict == Status::kOk && ticket->Cancelled()) verdict = Status::kCancelled;
    ticket->runs = verdict == Status::kOk;
  }
  Execution execution(core, job, ticket, verdict);
  try {
    const os::Unlocked unlocked(core.mutex);
    if (ticket == nullptr && seat == Seat::kSlot) {
      execution.Run();
    } else {
      const Inside inside(core, ticket);
      execution.Run();
    }
  } catch (...) {
    Settle(core, ticket, execution.status(), seat);
    throw;
  }
  Settle(core, ticket, execution.status(), seat);
}

[[gnu::noinline]] void RunTicketInSlot(Core& core, JobBox& job) REQUIRES(core.mutex) {
  End(core, job, job.ticket(), Status::kOk, Seat::kSlot);
}

}  // namespace

// Flattened, so that a plain job's copy of End has nothing left in it about tickets or drops.
[[gnu::flatten]] void RunInSlot(Core& core, JobBox& job) {
  if (job.ticket() != nullptr) return RunTicketInSlot(core, job);
  End(core, job, nullptr, Status::kOk, Seat::kSlot);
}

void SetAside(Core& core) {
  ++core.ending;
  core.NoteProgress();
}

void EndSetAside(Core& core, JobBox job, Status verdict) {
  End(core, job, job.ticket(), verdict, Seat::kAside);
}

bool WaiterRunsJobs(const Core& core) {
  return core.phase == Phase::kCancelling ? Inside::Of(core) : Inside::OnThreadOf(core);
}

void RunForWaiter(Core& core, Ticket& ticket) {
  const Status verdict = core.phase == Phase::kCancelling ? Status::kCancelled : Status::kOk;
  EndAside(core, core.queue.Withdraw(ticket), verdict);
}

}  // namespace jobpool::detail
