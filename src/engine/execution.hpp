// The part of a job's end that is user code, and so happens without the lock: the job runs or hears
// that it is dropped, it is destroyed, its outcome is delivered, and the hooks are called.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/status.hpp>
#include <os/clock.hpp>
#include <os/compiler.hpp>
#include <os/process.hpp>

#include "engine/context.hpp"
#include "engine/engine.hpp"
#include "job/taken_job.hpp"

#include <concepts>
#include <cstddef>
#include <exception>
#include <optional>
#include <stdexcept>
#include <utility>

namespace jobpool::detail {

// Calls a job or a fork's branch, and leaves in `error` whatever that throws. This throws only when
// the user's code ends its thread, and `error` then says so.
template <std::invocable UserCode>
void CallUserCode(const Engine& engine, UserCode user_code, std::exception_ptr& error) {
  // If the code called fork, this may be the child, whose copy of the worker must go no further.
  const auto end_if_forked = [&] {
    if (!engine.InForkedChild()) [[likely]] {
      return;
    }
    if (error != nullptr) PrintError(engine.config().name, error);
    os::EndForkedChild(error == nullptr);
  };
  try {
    user_code();
  } catch (...) {
    error = std::current_exception();
    // pthread_exit unwinds with something that is no C++ exception, and that must go on.
    if (error == nullptr) {
      error = std::make_exception_ptr(std::runtime_error("jobpool: a job ended its thread"));
      end_if_forked();
      throw;
    }
  }
  end_if_forked();
}

// When a retried job is to be tried again by that clock, if at all. It throws what `retry_if`
// throws.
std::optional<os::Time> NextAttemptAt(const RetryOptions& options, int failed_attempts,
                                      const std::exception_ptr& error, const PoolClock& clock,
                                      os::Time finish_by);

// For a thread that has just left a job or a branch. If that `succeeded`, on_error hears of a Task
// that it never ran, which is what becomes of one that is returned through a std::function<void()>.
void ReportLostTask(Engine& engine, ThreadState& thread, bool succeeded) noexcept;
inline void CheckForLostTask(Engine& engine, ThreadState& thread, bool succeeded) {
  if (thread.lost_a_task) [[unlikely]] {
    ReportLostTask(engine, thread, succeeded);
  }
}

class Execution {
 public:
  // The most jobs that one thread runs on top of each other. The limit turns a recursion that would
  // never end into an error before it has used all memory.
  static constexpr std::size_t kMostNested = 1'000'000;

  // The job will run if `verdict` is kOk, and otherwise is dropped for that reason.
  Execution(Engine& engine, JobBox& job, Status verdict)
      : Execution(engine, nullptr, job.type(), job.job(), job.acceptance(), verdict) {}
  Execution(Engine& engine, Ticket& ticket, Status verdict)
      : Execution(engine, &ticket, ticket.type(), ticket.job(), ticket.acceptance(), verdict) {}

  // Returns how the job ended. Throws only when the job ends its thread, and has cleaned up by
  // then. A job that will come back has not ended, and its Extras say so.
  Status Run(bool is_leased = false) {
    return engine_.config().has_context ? status_ = RunInContext(*this, is_leased)
                                        : RunAsItIs(is_leased);
  }

  // Run, for a job on top of others. When the thread's stack is low, it goes on on a new one.
  Status RunNested(ThreadState& thread) {
    if (thread.depth > kMostNested) DropForLackOfStack();
    if (thread.stack.CallWithSpace([this] { Run(); })) return status_;
    DropForLackOfStack();
    return Run();
  }

  // Run, for a JobBox or a Ticket whose verdict is kOk. Most jobs need few of its steps.
  template <class Job>
  static Status RunQuickly(Engine& engine, Job& job, bool is_leased) {
    if constexpr (std::same_as<Job, Ticket>) {
      if (!job.IsSimple()) return RunFully(engine, job, is_leased);
    }
    return engine.config().notes_jobs ? RunNoted(engine, job, is_leased) : RunSimply(engine, job);
  }
  static Status RunNestedQuickly(Engine& engine, Ticket& job, ThreadState& thread) {
    const bool has_space = thread.depth <= kMostNested && thread.stack.HasSpace();
    return has_space ? RunQuickly(engine, job, false) : RunNestedFully(engine, job, thread);
  }

 private:
  Execution(Engine& engine, Ticket* ticket, const JobType& type, void* job, Acceptance acceptance,
            Status verdict)
      : engine_(engine),
        ticket_(ticket),
        type_(type),
        job_(job),
        acceptance_(acceptance),
        timed_(engine.config().times_jobs),
        status_(verdict) {}

  Status RunAsItIs(bool is_leased) {
    if (ticket_ != nullptr && status_ == Status::kOk)
      status_ = ticket_->LastCheck(engine_.pool_clock());
    if (timed_) began_ = NoteStart(engine_, is_leased);
    if (ticket_ != nullptr && type_.ComesBack()) return Attempt();
    if (status_ != Status::kOk) return Drop();
    std::exception_ptr error;
    Call(error);
    return Returned(error);
  }

  template <class Job>
  static Status RunSimply(Engine& engine, Job& job) {
    constexpr bool kIsTicket = std::same_as<Job, Ticket>;
    void* result = nullptr;
    if constexpr (kIsTicket) result = job.result();
    const JobType& type = job.type();
    std::exception_ptr error;
    try {
      CallUserCode(
          engine, [&] { type.run(job.job(), result, engine.stop().token()); }, error);
    } catch (...) {
      Fail(engine, job, error);
      throw;
    }
    if (error != nullptr) return Fail(engine, job, error);
    if (type.destroy != nullptr) type.destroy(job.job());
    if constexpr (kIsTicket) job.DeliverSuccess();
    return Status::kOk;
  }
  template <class Job>
  JOBPOOL_NOINLINE JOBPOOL_FLATTEN static Status RunNoted(Engine& engine, Job& job,
                                                          bool is_leased) {
    const Config& config = engine.config();
    if (config.times_jobs || !config.has_context) return RunFully(engine, job, is_leased);
    const Origin::Owner origin(job.acceptance().origin);
    const ContextScope scope(engine, std::move(origin->context));
    return RunSimply(engine, job);
  }
  template <class Job>
  JOBPOOL_NOINLINE static Status RunFully(Engine& engine, Job& job, bool is_leased) {
    return Execution(engine, job, Status::kOk).Run(is_leased);
  }
  JOBPOOL_NOINLINE static Status RunNestedFully(Engine& engine, Ticket& job, ThreadState& thread) {
    return Execution(engine, job, Status::kOk).RunNested(thread);
  }
  template <class Job>
  JOBPOOL_NOINLINE static Status Fail(Engine& engine, Job& job,
                                      std::exception_ptr& error) noexcept {
    return Execution(engine, job, Status::kOk).Returned(error);
  }

  void DropForLackOfStack() {
    if (status_ == Status::kOk) status_ = Status::kNoThread;
  }

  Status Drop() {
    if (type_.on_dropped != nullptr) type_.on_dropped(job_, status_);
    std::exception_ptr none;
    CleanUp(began_, none);
    return status_;
  }

  // These two leave in `error` what the job threw.
  void Call(std::exception_ptr& error) {
    Call(error, [this] {
      if (ticket_ == nullptr) return type_.run(job_, nullptr, engine_.stop().token());
      if (ticket_->stop() == nullptr) return type_.run(job_, ticket_->result(), {});
      CallWithOwnToken();
    });
  }
  template <std::invocable UserCode>
  void Call(std::exception_ptr& error, UserCode call) {
    try {
      CallUserCode(engine_, call, error);
    } catch (...) {
      Returned(error);
      throw;
    }
  }

  // This and the next two use `error` up.
  Status Returned(std::exception_ptr& error) noexcept {
    if (error != nullptr) status_ = Status::kFailed;
    CleanUp(timed_ ? engine_.pool_clock().Now() : began_, error);
    return status_;
  }

  void CleanUp(os::Time ended, std::exception_ptr& error) noexcept {
    if (type_.destroy != nullptr) type_.destroy(job_);
    timed_ ? DeliverAndTell(*this, ended, error) : Deliver(error);
  }

  void Deliver(std::exception_ptr& error) noexcept {
    if (ticket_ != nullptr) {
      ticket_->StopListening();
      error = ticket_->Deliver(status_, std::move(error));
    }
    if (error != nullptr) engine_.hooks().Error(std::exchange(error, nullptr));
  }

  // These are in execution.cpp. The first three are static, so that a plain job's Execution can be
  // kept in registers.
  static Status RunInContext(Execution job, bool is_leased);
  static os::Time NoteStart(Engine& engine, bool is_leased);
  static void DeliverAndTell(Execution job, os::Time ended, std::exception_ptr& error) noexcept;
  void CallWithOwnToken();
  Status Attempt();
  bool PlanRetry(Progress& progress, const std::exception_ptr& error) noexcept;

  Engine& engine_;
  Ticket* const ticket_;
  const JobType& type_;
  void* const job_;
  const Acceptance acceptance_;
  const bool timed_;
  Status status_;
  os::Time began_{};
};

}  // namespace jobpool::detail
