#include "engine/run.hpp"

#include <os/compiler.hpp>

#include "base/run_then.hpp"
#include "engine/engine_lock.hpp"
#include "engine/execution.hpp"
#include "engine/lane_scope.hpp"
#include "engine/run_leased.hpp"
#include "engine/take_back.hpp"
#include "engine/task_run.hpp"
#include "job/inside.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace jobpool::detail {
namespace {

// One stay of a job on a thread. It lives under the lock, and lets go of that for the job's code.
class JobRun {
 public:
  JobRun(Engine& engine, TakenJob& job) : engine_(engine), job_(job), ticket_(job.ticket.get()) {}

  JOBPOOL_FLATTEN void Run() REQUIRES(engine_) {
    if (job_.verdict == Status::kOk && ticket_ != nullptr && ticket_->Cancelled()) {
      job_.verdict = Status::kCancelled;
    }
    Conditions* const conditions = ticket_ != nullptr ? ticket_->conditions() : nullptr;
    const auto attempt = [&]() REQUIRES(engine_) {
      conditions != nullptr || job_.turn.lane != nullptr ? AttemptInLane(conditions) : Execute();
    };
    const auto leave = [&]() REQUIRES(engine_) {
      outcome_ == Outcome::kEnded ? Finish() : GoBack();
      engine_.Release(std::move(job_.slot));
    };
    RunThen(attempt, leave);
  }

  void End(Status status) REQUIRES(engine_) {
    status_ = status;
    Finish();
    engine_.Release(std::move(job_.slot));
  }

 private:
  enum class Outcome { kEnded, kRetry, kSuspended };

  void Execute() REQUIRES(engine_) {
    const bool runs = job_.verdict == Status::kOk;
    const bool on_worker = job_.slot.on_worker();
    {
      const Inside inside(engine_.identity(), ticket_);
      ThreadState& thread = inside.thread();
      if (ticket_ != nullptr) ticket_->MarkBegun(&thread, runs);
      const bool shows = thread.pool == &engine_.identity() && (runs || on_worker);
      const ActivityScope activity(shows ? thread.worker : nullptr, ActivityOf(engine_, ticket_));
      // A worker has its next job to take, so it does not stand idle through a pusher's burst. But
      // the schedule is so many cache lines that to alternate with a pusher costs both of them
      // more.
      const bool prompt =
          on_worker && (job_.turn.lane == nullptr || engine_.admission().blocked() != 0);
      const EngineUnlock unlocked(engine_, prompt ? Haste::kPrompt : Haste::kNone);
      Execution execution = ticket_ != nullptr ? Execution(engine_, *ticket_, job_.verdict)
                                               : Execution(engine_, job_.box, job_.verdict);
      ++thread.jobs_begun;
      status_ = on_worker ? execution.Run() : execution.RunNested(thread);
      CheckForLostTask(engine_, thread, status_ == Status::kOk);
      if (job_.turn.charged != os::Duration::zero()) left_at_ = os::Now();
    }
    if (on_worker) engine_.Prefetch();
  }

  // The job has conditions, or else it is one of the job queue's that the schedule chose.
  JOBPOOL_NOINLINE JOBPOOL_FLATTEN void AttemptInLane(Conditions* conditions) REQUIRES(engine_) {
    LaneState& lane = conditions != nullptr ? *conditions->lane : *job_.turn.lane;
    Extras* const extras = conditions != nullptr ? ticket_->extras() : nullptr;
    // The pool may have closed since the last attempt.
    if (extras != nullptr && job_.verdict == Status::kOk && conditions->begun != 0 &&
        !ticket_->IsUnderWay()) {
      job_.verdict = RefusalToRetry();
    }
    const bool runs = job_.verdict == Status::kOk || (extras != nullptr && ticket_->IsUnderWay());
    LaneScope scope(engine_, lane, job_.turn, conditions != nullptr ? conditions->priority : 0,
                    runs);
    extras != nullptr ? AttemptWithExtras(*extras) : Execute();
    scope.EndAt(left_at_);
    if (conditions != nullptr && extras == nullptr && job_.slot.on_worker()) {
      engine_.schedule().Prefetch(lane, *conditions);
    }
  }

  // A job that would come back, but may not, goes round again at once to be dropped.
  JOBPOOL_NOINLINE void AttemptWithExtras(Extras& extras) REQUIRES(engine_) {
    TaskRun* const task = TaskRun::Of(*ticket_);
    const auto note_outcome = [&]() REQUIRES(engine_) {
      const std::optional<os::Time> retry_at =
          std::exchange(extras.progress.retry_at, std::nullopt);
      if (retry_at) extras.progress.attempt_due = *retry_at;
      outcome_ = ticket_->IsUnderWay() ? Outcome::kSuspended
                 : retry_at            ? Outcome::kRetry
                                       : Outcome::kEnded;
      if (outcome_ == Outcome::kSuspended) return;
      engine_.timers().Unset(extras.alarm);
      if (task != nullptr) task->ForgetInput();
    };
    do {
      if (job_.verdict == Status::kOk && !ticket_->IsUnderWay()) BeginAttempt(extras);
      status_ = Status::kFailed;
      RunThen([&]() REQUIRES(engine_) { Execute(); }, note_outcome);
      job_.verdict = outcome_ == Outcome::kRetry ? RefusalToRetry() : Status::kOk;
    } while (job_.verdict != Status::kOk);
  }

  // A task's attempt, and so its time limit, goes on while it is suspended.
  void BeginAttempt(Extras& extras) REQUIRES(engine_) {
    ticket_->conditions()->begun = 1;
    if (TaskRun* const task = TaskRun::Of(*ticket_)) task->BeginAttempt();
    if (os::CanStop(extras.progress.next_stop.token())) {
      ticket_->MakeControls().stop = std::exchange(extras.progress.next_stop, {});
    }
    os::Time limit = ticket_->type().takes_token ? extras.finish_by : os::kNever;
    if (!extras.time_limit.IsNever())
      limit =
          std::min(limit, engine_.pool_clock().From(extras.time_limit, engine_.pool_clock().Now()));
    if (limit != os::kNever) engine_.timers().Set(extras.alarm, limit, JobAlarm::State::kSet);
  }

  // Why a job whose attempt has failed may not have another, or kOk.
  Status RefusalToRetry() const REQUIRES(engine_) {
    if (ticket_->Cancelled()) return Status::kCancelled;
    const bool in_time = engine_.lifecycle().AllowsDelayUntil(
        *ticket_->conditions()->lane, ticket_->extras()->progress.attempt_due);
    return in_time ? Status::kOk : Status::kClosed;
  }

  // The job needs no room to go back.
  JOBPOOL_NOINLINE void GoBack() REQUIRES(engine_) {
    LaneState& lane = *ticket_->conditions()->lane;
    engine_.leases().CollectPosts();
    Extras& extras = *ticket_->extras();
    extras.start_by = outcome_ == Outcome::kRetry ? extras.finish_by : os::kNever;
    if (extras.start_by != os::kNever)
      engine_.timers().Set(extras.alarm, extras.start_by, JobAlarm::State::kSet);
    const bool overflows =
        !ticket_->IsBranch() && !engine_.admission().HasRoomForHeldJob(lane, engine_.load());
    if (outcome_ == Outcome::kRetry) {
      engine_.backlog().Requeue(std::move(job_.ticket), extras.progress.attempt_due);
    } else {
      TaskRun::Of(*job_.ticket.Leak())->LeaveThread();
    }
    if (overflows) engine_.CountOverflow(lane, false);
  }

  // No waiter sees only a part of the job's end, because the lock is kept until its slot is given
  // back. The exception is a follow-up, which may resume a coroutine, make a WhenAll ready, or free
  // a batch.
  void Finish() REQUIRES(engine_) {
    if (ticket_ == nullptr) return engine_.backlog().Finish(nullptr, status_);
    ticket_->IsBranch() ? engine_.schedule().Finish(*ticket_->conditions())
                        : engine_.backlog().Finish(ticket_, status_);
    const FollowUpKind follow_up = ticket_->MarkEnded(status_);
    if (follow_up != FollowUpKind::kNone) FollowUp(follow_up);
  }

  JOBPOOL_NOINLINE void FollowUp(FollowUpKind kind) noexcept REQUIRES(engine_) {
    if (kind == FollowUpKind::kAfterJob) {
      engine_.Release(std::exchange(job_.slot, engine_.workers().AcquireInline()));
    }
    const EngineUnlock unlocked(engine_);
    const Inside inside(engine_.identity());
    try {
      // It may end another job that has a follow-up, and so on.
      if (!inside.thread().stack.CallWithSpace([&] { ticket_->FollowUp(); })) ticket_->FollowUp();
    } catch (...) {
      engine_.hooks().Error(std::current_exception());
    }
  }

  Engine& engine_;
  TakenJob& job_;
  Ticket* const ticket_;
  // These stay as they are if the job ends its thread. The first is kept only for a timed turn.
  os::Time left_at_ = os::kNever;
  Status status_ = Status::kFailed;
  Outcome outcome_ = Outcome::kEnded;
};

// Another thread is cancelling the job's batch, and drops all its jobs itself. See CancelGroup.
JOBPOOL_NOINLINE void LeaveToCanceller(Engine& engine, TakenJob& job) REQUIRES(engine) {
  if (job.turn.lane != nullptr) engine.schedule().EndTurn(job.turn, job.turn.charged);
  DropList& collected = *job.ticket->group()->collected;
  collected.Push(std::move(job.ticket), engine.workers().AcquireInline());
  engine.Release(std::move(job.slot));
  const EngineUnlock let_others_in(engine);
}

}  // namespace

void RunJob(Engine& engine, TakenJob& job, const WaitGroup* until_zero) NO_THREAD_SAFETY_ANALYSIS {
  if (job.slot.on_worker()) {
    if (job.ticket.get() == nullptr) {
      const bool is_plain = job.turn.lane == nullptr && job.verdict == Status::kOk;
      if (is_plain) return RunPlainJobs(engine, job, until_zero);
    } else if (const TicketGroup* group = job.ticket->group();
               group != nullptr && group->collected != nullptr && !job.ticket->IsUnderWay()) {
      return LeaveToCanceller(engine, job);
    }
  }
  JobRun(engine, job).Run();
}

void EndJob(Engine& engine, TakenJob& job, Status status) NO_THREAD_SAFETY_ANALYSIS {
  if (job.ticket.get() != nullptr) job.ticket->MarkBegun(&engine.identity().CallingThread(), false);
  JobRun(engine, job).End(status);
}

void EndCollectedJob(Engine& engine, Ref<Ticket> ticket, Status status) {
  const EngineLock lock(engine, Haste::kPrompt);
  engine.leases().outboxes().NoteRunningJobHasSlot();
  TakenJob job;
  job.ticket = std::move(ticket);
  job.slot = engine.workers().AcquireInline();
  EndJob(engine, job, status);
}

bool RunNextJob(Engine& engine, const WaitGroup* until_zero) {
  if (LineupRing* const lineup = engine.leases().OpenLineup()) {
    RunLineup(engine, *lineup, until_zero);
    return true;
  }
  TakenJob job;
  if (!engine.TakeNext(job)) return false;
  RunJob(engine, job, until_zero);
  return true;
}

}  // namespace jobpool::detail
