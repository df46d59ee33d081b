#include "engine/task_run.hpp"

#include <os/compiler.hpp>

#include "engine/cycle.hpp"
#include "engine/engine_lock.hpp"
#include "engine/inputs.hpp"
#include "engine/token_links.hpp"
#include "engine/trampoline.hpp"
#include "job/inside.hpp"
#include "job/thread_state.hpp"

#include <new>
#include <stdexcept>
#include <utility>

namespace jobpool::detail {

void ThrowEmptyTask() {
  throw std::logic_error("jobpool: this Task is empty, or was awaited already");
}

void NoteUnstartedTask() noexcept {
  ThreadState& thread = ThisThread();
  if (Inside::OfAnyPool(thread)) thread.lost_a_task = true;
}

JOBPOOL_FLATTEN void* AllocateFrame(std::size_t size) {
  WorkerState* const worker = ThisThread().worker;
  void* const spare = worker != nullptr ? worker->spare_frames.Take(size) : nullptr;
  return spare != nullptr ? spare : ::operator new(SpareFrames::BlockSize(size));
}

JOBPOOL_FLATTEN void FreeFrame(void* frame, std::size_t size) noexcept {
  WorkerState* const worker = ThisThread().worker;
  if (worker == nullptr || !worker->spare_frames.Keep(frame, size)) ::operator delete(frame);
}

void Transfer(void* from, Callback to) {
  Trampoline* const loop = ThisThread().trampoline;
  if (loop != nullptr && loop->current == from && loop->next.function == nullptr) {
    loop->next = to;
  } else {
    Resume(to);
  }
}

void Resume(Callback resume) { Trampoline{.next = resume}.Run(ThisThread()); }

bool TaskIsAway() { return ThisThread().trampoline != nullptr && ThisThread().trampoline->is_away; }

// While they last, cancelling the job's pool, lane or batch fires its token, and that cancels its
// input.
struct TaskRun::Links {
  explicit Links(TaskRun& run)
      : from_token(
            run.ticket().stop()->token(),
            [](void* self) { static_cast<TaskRun*>(self)->CancelInputs(); }, &run),
        to_token(run.ticket()) {}

  os::StopCallback from_token;
  TokenLinks to_token;
};

TaskRun::TaskRun() = default;
TaskRun::TaskRun(const TaskRun* above) : job_(above->job_), context_(above->context_) {
  is_branch = true;
  label = above->label;
  finish_by = above->finish_by;
}
TaskRun::~TaskRun() = default;

void TaskRun::Step(Status verdict) {
  Ticket& job = ticket();
  const TaskType& type = *job.type().task;
  try {
    if (progress.frame == nullptr) {
      if (type.job_takes_token) LinkTokens();
      next_ = {type.start(job.job(), job.stop()->token(), own_branch_)};
      progress.frame = next_.resume.context;
      progress.was_started = true;
    }
    const TaskWakeUp now = std::exchange(next_, {});
    was_cancelled_ = was_cancelled_ || verdict == Status::kCancelled;
    if (verdict != Status::kOk && now.status != nullptr) *now.status = verdict;
    Trampoline loop{.next = now.resume, .job = this};
    if (now.resume.function != nullptr && !loop.Run(ThisThread())) return;
    type.finish(progress.frame, job.result());
  } catch (...) {
    EndAttempt();
    throw;
  }
  EndAttempt();
}

bool TaskRun::IsItsCancellation(const std::exception_ptr& error) const {
  const bool may_be = ticket().stop()->Requested() || branch_was_cancelled_.LoadRelaxed();
  return (was_cancelled_ || (may_be && !is_out_of_time_.LoadRelaxed())) && IsCutShort(error);
}

// A cancelled pool or lane refuses what the task pushes as kClosed.
bool IsCutShort(const std::exception_ptr& error) {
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
  branch_was_cancelled_.Store<os::kRelaxed>(false);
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

void TaskRun::CaptureContext() {
  const Trampoline* const loop = ThisThread().trampoline;
  if (loop != nullptr && (loop->job == this || loop->guest == this ||
                          (loop->branch != nullptr && loop->branch->run == this)))
    SetContext(ticket().engine().CaptureContext());
}

// The context that it replaces is destroyed once the lock is let go.
void TaskRun::SetContext(Context context) {
  const EngineLock lock(ticket().engine());
  context_.swap(context);
}

Context TaskRun::context() const {
  const EngineLock lock(ticket().engine());
  return context_;
}

void TaskRun::MakeLinks() { links_ = std::make_unique<Links>(*this); }

bool TaskRun::WillAwait(Ticket& input) {
  if (&input == &job()) ThrowCycle(Cycle::kOwnFuture);
  LinkTokens();
  SaveContext();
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

// The task may go on, on another thread, once the lock is let go.
void TaskRun::AwaitBranches(TaskFork& fork, Callback resume) {
  SaveContext();
  const Pinned task(ticket());
  {
    const EngineLock lock(task->engine());
    if (fork.unended == 0) return WakeLocked({resume});
    after_input_ = resume;
    fork.waiter = this;
    fork_ = &fork;
    ++fork_number_;
    input_is_cancelled = false;
    task->engine().schedule().watches().Fire(*task);
    if (!IsStopped()) return;
  }
  CancelInputs();
}

void TaskRun::EndBranchOf(TaskFork& fork) {
  if (was_cancelled_) job_.branch_was_cancelled_.Store<os::kRelaxed>(true);
  if (--fork.unended == 0 && fork.waiter != nullptr)
    fork.waiter->WakeLocked({fork.waiter->after_input_});
}

// If the task goes on meanwhile, it finds that its token has fired when it next waits.
void TaskRun::CancelInputs() {
  const Pinned task(ticket());
  for (std::size_t index = 0;; ++index) {
    Pinned input;
    {
      const EngineLock lock(task->engine());
      if (lock.InForkedChild() || Input(index) == nullptr || !IsStopped()) return;
      if (index == 0 && std::exchange(input_is_cancelled, true)) return;
      input = Pinned(*Input(index));
    }
    CancelTicket(*input);
  }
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
