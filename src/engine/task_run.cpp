#include "engine/task_run.hpp"

#include "base/run_then.hpp"
#include "engine/cycle.hpp"
#include "engine/engine_lock.hpp"
#include "engine/inputs.hpp"
#include "engine/token_links.hpp"
#include "job/inside.hpp"
#include "job/thread_state.hpp"

#include <stdexcept>
#include <utility>

namespace jobpool::detail {

// A loop that resumes one coroutine after another. Compilers make a direct transfer from one to the
// next a tail call only when they optimise, so a long run of those would overflow the stack.
struct Trampoline {
  // Returns whether the job's own coroutine ended.
  static bool Run(Callback first, const TaskRun* job, bool is_away) {
    Trampoline loop{.next = first, .job = job, .is_away = is_away};
    ThreadState& thread = ThisThread();
    Trampoline* const outer = std::exchange(thread.trampoline, &loop);
    const auto run = [&] {
      while (loop.next.function != nullptr) {
        loop.current = loop.next.context;
        std::exchange(loop.next, {})();
      }
    };
    RunThen(run, [&] { thread.trampoline = outer; });
    return loop.task_ended;
  }

  Callback next;
  const void* current = nullptr;
  // The job that is making this call, if any.
  const TaskRun* job;
  bool is_away;
  bool task_ended = false;
};

void ThrowEmptyTask() {
  throw std::logic_error("jobpool: this Task is empty, or was awaited already");
}

void NoteUnstartedTask() noexcept {
  ThreadState& thread = ThisThread();
  if (Inside::OfAnyPool(thread)) thread.lost_a_task = true;
}

void Transfer(void* from, Callback to) {
  Trampoline* const loop = ThisThread().trampoline;
  if (loop != nullptr && loop->current == from && loop->next.function == nullptr) {
    loop->next = to;
  } else {
    Trampoline::Run(to, nullptr, false);
  }
}

void ResumeInJob(Callback resume, bool is_away) { Trampoline::Run(resume, nullptr, is_away); }

bool TaskIsAway() { return ThisThread().trampoline != nullptr && ThisThread().trampoline->is_away; }

void EndTask(TaskRun& run) noexcept {
  if (run.IsAtHome()) {
    ThisThread().trampoline->task_ended = true;
  } else {
    run.Wake({});
  }
}

// While they last, cancelling the job's pool, lane or batch fires its token, and that cancels its
// input.
struct TaskRun::Links {
  explicit Links(TaskRun& run)
      : from_token(
            run.ticket().stop()->token(),
            [](void* self) { static_cast<TaskRun*>(self)->CancelInput(); }, &run),
        to_token(run.ticket()) {}

  os::StopCallback from_token;
  TokenLinks to_token;
};

TaskRun::TaskRun() = default;
TaskRun::~TaskRun() = default;

void TaskRun::Step(Status verdict) {
  Ticket& job = ticket();
  const TaskType& type = *job.type().task;
  try {
    if (progress.frame == nullptr) {
      if (type.job_takes_token) LinkTokens();
      next_ = {type.start(job.job(), job.stop()->token(), *this)};
      progress.frame = next_.resume.context;
      progress.was_started = true;
    }
    const TaskWakeUp now = std::exchange(next_, {});
    was_cancelled_ = was_cancelled_ || verdict == Status::kCancelled;
    if (verdict != Status::kOk && now.status != nullptr) *now.status = verdict;
    if (now.resume.function != nullptr && !Trampoline::Run(now.resume, this, false)) return;
    type.finish(progress.frame, job.result());
  } catch (...) {
    EndAttempt();
    throw;
  }
  EndAttempt();
}

// A cancelled pool or lane refuses what the task pushes as kClosed.
bool TaskRun::IsItsCancellation(const std::exception_ptr& error) const {
  if (!was_cancelled_ && (is_out_of_time_.LoadRelaxed() || !ticket().stop()->Requested()))
    return false;
  try {
    std::rethrow_exception(error);
  } catch (const Error& thrown) {
    return thrown.status() == Status::kCancelled || thrown.status() == Status::kClosed;
  } catch (...) {
    return false;
  }
}

void TaskRun::BeginAttempt() {
  was_cancelled_ = false;
  is_out_of_time_.Store<os::kRelaxed>(false);
}

void TaskRun::EndAttempt() noexcept {
  if (progress.frame != nullptr)
    ticket().type().task->destroy(std::exchange(progress.frame, nullptr));
  links_ = nullptr;
}

bool TaskRun::IsAtHome() const {
  const Trampoline* const loop = ThisThread().trampoline;
  return loop != nullptr && loop->job == this;
}

void TaskRun::LinkTokens() {
  if (links_ == nullptr) links_ = std::make_unique<Links>(*this);
}

bool TaskRun::WillAwait(Ticket& input) {
  if (&input == &ticket()) ThrowCycle(Cycle::kOwnFuture);
  LinkTokens();
  Engine& engine = ticket().engine();
  bool waits = input.MayAwaitOthers();
  {
    const EngineLock lock(engine);
    input_ = Pinned(input);
    input_is_cancelled = false;
    waits = waits || (&input.engine() == &engine ? KeyAwaitedBy(input) != nullptr
                                                 : input.conditions() != nullptr);
    if (!lock.InForkedChild()) engine.schedule().watches().Fire(ticket());
  }
  if (ticket().stop()->Requested()) CancelTicket(input);
  return waits;
}

void TaskRun::CancelInput() {
  Pinned input;
  {
    const EngineLock lock(ticket().engine());
    if (lock.InForkedChild() || input_.get() == nullptr) return;
    if (std::exchange(input_is_cancelled, true)) return;
    input = Pinned(*input_);
  }
  CancelTicket(*input);
}

// The job may end as soon as it is queued, and may own the Pool.
void TaskRun::Wake(const TaskWakeUp& wake_up) {
  Engine& engine = ticket().engine();
  const Ref<Engine> keep(engine);
  const EngineLock lock(engine);
  if (!lock.InForkedChild()) WakeLocked(wake_up);
}

void TaskRun::WakeLocked(const TaskWakeUp& wake_up) {
  woken_ = wake_up;
  if (ticket().stage() == Ticket::Stage::kSuspended) Requeue();
}

void TaskRun::LeaveThread() {
  Engine& engine = ticket().engine();
  engine.AssertHeld();
  woken_ ? Requeue() : engine.backlog().Suspend(ticket());
}

void TaskRun::Requeue() {
  Engine& engine = ticket().engine();
  engine.AssertHeld();
  const LaneState& lane = *ticket().conditions()->lane;
  next_ = *std::exchange(woken_, std::nullopt);
  ForgetInput();
  if (ticket().Cancelled() || lane.life.cancelled() || engine.backlog().cancelled())
    return Unwind();
  const bool is_late = is_out_of_time_.LoadRelaxed();
  if (next_.due && (is_late || !engine.lifecycle().AllowsDelayUntil(lane, next_.due->at))) {
    next_.due.reset();
    *next_.status = is_late ? Status::kCancelled : Status::kClosed;
  }
  if (next_.yields) engine.leases().CollectPosts();
  engine.backlog().Resume(ticket(), next_.due, next_.yields);
}

void TaskRun::Unwind() {
  Engine& engine = ticket().engine();
  engine.AssertHeld();
  was_cancelled_ = true;
  if (next_.status != nullptr) *next_.status = Status::kCancelled;
  engine.backlog().Unwind(ticket());
}

void TaskRun::CutSleepShort(Status reason) {
  Engine& engine = ticket().engine();
  engine.AssertHeld();
  *next_.status = reason;
  engine.schedule().Lift(*ticket().conditions(), kForTime);
}

void TaskRun::EndSleepIfOutOfTime() {
  const bool sleeps =
      ticket().stage() == Ticket::Stage::kQueued && ticket().IsHeld() && ticket().IsUnderWay();
  if (sleeps && is_out_of_time_.LoadRelaxed()) CutSleepShort(Status::kCancelled);
}

// A future of the job's own pool wakes it in the same critical section as it ends.
FollowUpKind TaskRun::OnInputEnded(Ticket& input) {
  if (&input.engine() != &ticket().engine()) return FollowUpKind::kAfterJob;
  WakeLocked({after_input_});
  return FollowUpKind::kNone;
}

Dependent* TaskRun::Proceed() {
  Wake({after_input_});
  return nullptr;
}

}  // namespace jobpool::detail
