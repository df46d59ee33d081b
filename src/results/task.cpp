// What a job's Task can await: a future, or a move to some lane, now or later.
#include <jobpool/detail/task_calls.hpp>

#include "base/run_then.hpp"
#include "engine/context.hpp"
#include "engine/cycle.hpp"
#include "engine/engine_lock.hpp"
#include "engine/pending_push.hpp"
#include "engine/task_run.hpp"
#include "engine/trampoline.hpp"
#include "results/awaited_jobs.hpp"
#include "results/result_ticket.hpp"

namespace jobpool::detail {
namespace {

// The job in which a task goes on somewhere else. If that is dropped, the task goes on in its own
// job.
struct TaskResumption {
  // The other pool may have no context hooks, or different ones.
  void operator()() const {
    Engine& home = run->ticket().engine();
    if (!home.config().has_context) return GoOn();
    // The task may end meanwhile, but its pool must not until the last hook has returned (P6).
    const Ref<Engine> keep(home);
    const EngineLock lock(home);
    Slot slot = home.workers().AcquireInline();
    const auto go_on = [&]() REQUIRES(home) {
      const EngineUnlock unlocked(home);
      const ContextScope scope(home, run->context());
      GoOn();
    };
    RunThen(go_on, [&]() REQUIRES(home) { home.workers().Release(std::move(slot)); });
  }
  void GoOn() const { Trampoline{.next = resume, .guest = run, .is_away = true}.Run(ThisThread()); }
  void OnDropped(Status reason) const noexcept {
    *status = reason;
    run->Wake({resume});
  }

  TaskRun* run;
  Callback resume;
  Status* status;
};

// That job is the task's input meanwhile.
class ResumptionTicket final : public Ticket {
 public:
  ResumptionTicket(Engine& engine, const JobType& type, Ticket& task) noexcept
      : Ticket(engine, type), task_(task) {}

  Ticket* InputTo() const override { return stage() != Stage::kEnded ? task_.get() : nullptr; }

 private:
  const Pinned task_;
};

// A job that would wait behind a key's head cannot be taken back once it is accepted.
void RejectCycleThroughKey(TaskRun& run, Target target, std::uint64_t key) {
  Pinned head;
  {
    const EngineLock lock(*target.engine);
    if (lock.InForkedChild()) return;
    Ticket* const ticket = target.engine->LaneOrOwn(target.lane).HeadOf(key);
    if (ticket == nullptr) return;
    head = Pinned(*ticket);
  }
  if (head.get() == &run.job() || FindCycle(run.job(), *head) != Cycle::kNone) {
    ThrowCycle(Cycle::kOwnKey);
  }
}

Status PushResumption(TaskRun& run, Target target, const PushOptions& options, WhenFull when_full,
                      TaskResumption resumption) {
  if (options.key) RejectCycleThroughKey(run, target, *options.key);
  return WithOffer<void>(resumption, [&](const Offer& offer) {
    PendingPush push(target, options, when_full);
    push.KeepInSchedule();
    Ticket& ticket = push.MakeTicket<ResumptionTicket>(*offer.type, run.ticket());
    push.ListenForStop();
    const Pinned keep(ticket);
    run.WillAwait(ticket);
    const EngineLock lock(*target.engine);
    return lock.InForkedChild() ? Status::kClosed : push.Admit(offer);
  });
}

// The task is attached before the search, so that of two tasks which close a cycle at the same time
// at least one finds it. The input may end meanwhile, and the coroutine go on on another thread.
bool AttachUnlessInCycle(TaskRun& run, ResultTicket& input) {
  const Pinned task(run.ticket());
  const Pinned job(run.job());
  const Pinned keep(input);
  if (!input.Attach(run)) return false;
  const Cycle cycle = FindCycle(*job, input);
  if (cycle == Cycle::kNone || !input.Detach()) return true;
  const EngineLock lock(task->engine());
  run.ForgetInput();
  ThrowCycle(cycle);
}

}  // namespace

bool AwaitInTask(TaskBranch& branch, const Receipt& future, Callback resume) {
  if (NearestRun(branch) == nullptr) return future.OnEnd(resume);
  ResultTicket& input = *future.ticket();
  const AfterJobs after = RunAwaitedJobs(branch, input);
  if (after == AfterJobs::kGoOn) return false;
  TaskRun& run = *RunOfBranch(branch);
  if (after != AfterJobs::kAwait) {
    run.SaveContext();
    run.Wake({.resume = resume, .yields = after == AfterJobs::kYield});
    return true;
  }
  const bool may_be_in_cycle = run.WillAwait(input);
  run.ResumeAt(resume);
  if (may_be_in_cycle ? AttachUnlessInCycle(run, input) : input.Attach(run)) return true;
  if (run.IsAtHome()) return false;
  run.Wake({resume});
  return true;
}

bool MoveTask(TaskRun& run, Target target, const PushOptions& options, WhenFull when_full,
              Callback resume, Status* status) {
  const Ticket& job = run.ticket();
  const bool is_sleep = when_full == WhenFull::kOverflow;
  const bool has_options =
      HasConditions(options) || !options.wait.IsNever() || os::CanStop(options.stop);
  if (target == Target{&job.engine(), SubLaneOf(job)} && (is_sleep || !has_options)) {
    TaskWakeUp wake_up{resume, status};
    const PoolClock& clock = job.engine().pool_clock();
    if (is_sleep) wake_up.due = clock.DueOf(*options.start_after, clock.Now());
    run.SaveContext();
    wake_up.yields = !wake_up.due;
    run.Wake(wake_up);
    return true;
  }
  const Status pushed = PushResumption(run, target, options, when_full, {&run, resume, status});
  if (pushed == Status::kOk) return true;
  *status = pushed;
  return false;
}

}  // namespace jobpool::detail
