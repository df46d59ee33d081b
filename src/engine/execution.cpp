// The parts of an Execution that most jobs do not need: timing, tokens, retries and tasks.
#include "engine/execution.hpp"
#include "base/run_then.hpp"

#include <jobpool/retry.hpp>
#include <os/compiler.hpp>

#include "engine/task_run.hpp"
#include "engine/token_links.hpp"
#include "policy/delay_rule.hpp"

#include <cstdint>
#include <random>

namespace jobpool::detail {
namespace {

// From 0 to 1. Jobs that failed together must not come back together; nothing more is asked of it.
double Chance(const void* job, os::Time now) {
  std::seed_seq seed{static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(job)),
                     static_cast<std::uint32_t>(now.time_since_epoch().count())};
  std::minstd_rand random(seed);
  return std::uniform_real_distribution<double>()(random);
}

}  // namespace

std::optional<os::Time> NextAttemptAt(const RetryOptions& options, int failed_attempts,
                                      const std::exception_ptr& error, const PoolClock& clock,
                                      os::Time finish_by) {
  if (failed_attempts >= options.attempts || (options.retry_if && !options.retry_if(error))) {
    return std::nullopt;
  }
  const BackOff rule{options.first_delay, options.growth, options.longest_delay, options.jitter};
  const os::Time due =
      Deadline(RetryDelay(rule, failed_attempts, Chance(&options, os::Now()))).From(clock.Now());
  return due < finish_by || finish_by == os::kNever ? std::optional(due) : std::nullopt;
}

void ReportLostTask(Engine& engine, ThreadState& thread, bool succeeded) noexcept {
  thread.lost_a_task = false;
  try {
    if (succeeded)
      throw std::logic_error("jobpool: a job made a Task that was never run or awaited");
  } catch (...) {
    engine.hooks().Error(std::current_exception());
  }
}

// Each attempt has the pusher's context, but a task goes on with what it had when it suspended. A
// branch of a task was not pushed, and has no origin.
JOBPOOL_NOINLINE Status Execution::RunInContext(Execution job, bool is_leased) {
  Ticket* const ticket = job.ticket_;
  Origin* const origin = ticket != nullptr && ticket->IsBranch() ? nullptr : job.acceptance_.origin;
  TaskRun* const task = ticket != nullptr ? TaskRun::Of(*ticket) : nullptr;
  if (task != nullptr && !ticket->IsUnderWay()) task->SetContext(origin->context);
  const ContextScope scope(job.engine_,
                           task != nullptr ? task->context() : Context(origin->context));
  const auto free_if_ended = [&] {
    if (task != nullptr && ticket->IsUnderWay()) return;
    if (task != nullptr) task->SetContext(nullptr);
    const bool is_retried = job.type_.ComesBack() && ticket->extras()->progress.retry_at;
    if (!is_retried && origin != nullptr) Origin::Free()(origin);
  };
  Status status = Status::kFailed;
  RunThen([&] { status = job.RunAsItIs(is_leased); }, free_if_ended);
  return status;
}

JOBPOOL_NOINLINE os::Time Execution::NoteStart(Engine& engine, bool is_leased) {
  const os::Time now = engine.pool_clock().Now();
  if (is_leased) {
    WorkerState& worker = *engine.identity().CallingThread().worker;
    worker.leased_job_began.Store<os::kRelaxed>(now.time_since_epoch().count());
  }
  return now;
}

JOBPOOL_NOINLINE void Execution::CallWithOwnToken() {
  const TokenLinks links(*ticket_);
  type_.run(job_, ticket_->result(), ticket_->stop()->token());
}

JOBPOOL_NOINLINE void Execution::DeliverAndTell(Execution job, os::Time ended,
                                                std::exception_ptr& error) noexcept {
  if (job.ticket_ != nullptr && job.ticket_->IsBranch()) return job.Deliver(error);
  JobEnd end{.status = job.status_,
             .ran_for = ended - job.began_,
             .started_at = job.began_,
             .error = error};
  if (job.ticket_ != nullptr) {
    if (const LaneState* lane = SubLaneOf(*job.ticket_)) end.lane = lane->name;
    if (const Extras* extras = job.ticket_->extras()) {
      end.label = extras->label;
      end.ran_for += extras->progress.ran_for;
      end.started_at = extras->progress.first_began.value_or(job.began_);
    }
  }
  end.queued_for = end.started_at - job.engine_.TimeOf(job.acceptance_);
  job.Deliver(error);
  job.engine_.hooks().JobEnded(end);
}

// A job that is dropped between two attempts has run, so it fails with its last exception. A task
// that is under way cannot be dropped at all: it goes on, and is told why its wait was cut short.
JOBPOOL_NOINLINE Status Execution::Attempt() {
  Progress& progress = ticket_->extras()->progress;
  TaskRun* const task = TaskRun::Of(*ticket_);
  std::exception_ptr error = std::exchange(progress.last_error, nullptr);
  if (status_ != Status::kOk && !ticket_->IsUnderWay()) {
    return error != nullptr ? Returned(error) : Drop();
  }
  error = nullptr;
  const Status verdict = std::exchange(status_, Status::kOk);
  task != nullptr ? Call(error, [&] { task->Step(verdict); }) : Call(error);
  const bool is_suspended = ticket_->IsUnderWay();
  if (task != nullptr && error != nullptr && task->IsItsCancellation(error)) {
    error = nullptr;
    status_ = Status::kCancelled;
    return Returned(error);
  }
  if (!is_suspended && (error == nullptr || !PlanRetry(progress, error))) {
    return Returned(error);
  }
  progress.last_error = std::move(error);
  if (timed_) {
    progress.first_began = progress.first_began.value_or(began_);
    progress.ran_for += engine_.pool_clock().Now() - began_;
  }
  return Status::kFailed;
}

// If retry_if throws, or there is no memory for a new token, the job fails with its own exception.
bool Execution::PlanRetry(Progress& progress, const std::exception_ptr& error) noexcept {
  if (type_.retry_options == nullptr) return false;
  try {
    const std::optional<os::Time> due =
        NextAttemptAt(type_.retry_options(job_), ++progress.failed_attempts, error,
                      engine_.pool_clock(), ticket_->extras()->finish_by);
    if (due && type_.takes_token) progress.next_stop = os::StopSource::Make();
    progress.retry_at = due;
    return due.has_value();
  } catch (...) {
    // A retry_if that only rethrows what it does not know has said no.
    if (std::current_exception() != error) engine_.hooks().Error(std::current_exception());
    return false;
  }
}

}  // namespace jobpool::detail
