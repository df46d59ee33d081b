// The state of a job that returns a Task, from its push until the task has ended.
#pragma once

#include <jobpool/detail/task_calls.hpp>
#include <os/atomic.hpp>
#include <os/stop.hpp>

#include "engine/pinned.hpp"
#include "job/controls.hpp"
#include "job/dependent.hpp"
#include "job/due.hpp"
#include "job/ticket.hpp"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>

namespace jobpool::detail {

// When and where a task is to go on.
struct TaskWakeUp {
  // It has no function once the task has ended.
  Callback resume{};
  // Where to say why the wait was cut short, if the awaiter wants to know.
  Status* status = nullptr;
  // It is not a Sleep if this is unset.
  std::optional<Due> due{};
  // It goes behind the jobs that have been accepted since it was.
  bool yields = false;
};

// The job runs the task's coroutine until that suspends. The job then either waits in its lane, if
// it has been told when to go on, or is *suspended* until it is woken: by the future that it
// awaits, or by the coroutine itself, which may be running on some other thread meanwhile. The
// wake-up can come before the job has left its worker, so it is noted under the lock and acted on
// by whoever comes second.
class TaskRun final : public Extras, public Dependent {
 public:
  TaskRun();
  // For a branch of a WhenAll that `above`, or one of its branches, awaits. It needs the lock.
  explicit TaskRun(const TaskRun* above);
  ~TaskRun() override;

  // Null unless the ticket's job returns a Task.
  static TaskRun* Of(const Ticket& ticket) {
    return ticket.type().task != nullptr ? static_cast<TaskRun*>(ticket.extras()) : nullptr;
  }
  Ticket& ticket() const { return *alarm.ticket; }
  // The same, or for a branch that of the job which it is a part of.
  Ticket& job() const { return job_.ticket(); }

  // --- For the thread that has claimed the ticket ---

  // Begins the task or goes on with it, without the lock. Unless `verdict` is kOk, that is why its
  // wait was cut short. If the task ends, this keeps its value or throws its exception.
  void Step(Status verdict);
  // Whether `error`, with which the task has ended, is only the cancellation that was asked for.
  bool IsItsCancellation(const std::exception_ptr& error) const;

  // --- For the coroutine, without the lock ---

  // Whether it is running in its own job.
  bool IsAtHome() const;
  // In a pool that has context hooks, these keep the task's while it is suspended. The first takes
  // it from the calling thread, unless that has resumed the task without the pool's knowing.
  void SaveContext() {
    if (ticket().engine().config().has_context) CaptureContext();
  }
  void SetContext(Context context);
  Context context() const;
  // Says what it is about to wait for, so that cancelling and waiters can reach that. Returns false
  // if that itself waits for nothing, and so can be in no cycle.
  bool WillAwait(Ticket& input);
  // Says where it is to go on once the future that it follows is ready.
  void ResumeAt(Callback resume) { after_input_ = resume; }
  void Wake(const TaskWakeUp& wake_up);
  // Has it go on at `resume` once the fork's suspended branches have ended.
  void AwaitBranches(TaskFork& fork, Callback resume);
  // From here on, cancelling its pool, lane or batch fires its token. It throws std::bad_alloc.
  void LinkTokens() {
    if (links_ == nullptr) MakeLinks();
  }

  FollowUpKind OnInputEnded(Ticket& input) override;
  Dependent* Proceed() override;
  Ticket* WaitingTicket() override { return &ticket(); }

  // --- Under the lock ---

  // What it waits for: a future or a move, or some branches. It is null past the last.
  Ticket* Input(std::size_t index) const {
    if (fork_ != nullptr) return index < fork_->suspended ? fork_->branches[index].input : nullptr;
    return index == 0 ? input_.get() : nullptr;
  }
  // It changes whenever the task begins to wait for branches.
  std::uint32_t fork_number() const { return fork_number_; }
  void ForgetInput() {
    input_ = {};
    fork_ = nullptr;
  }
  // For a branch whose ticket has ended.
  void EndBranchOf(TaskFork& fork);
  void BeginAttempt();
  // For a task that has suspended, whose thread hands over its reference to the ticket.
  void LeaveThread();
  // Has the Sleep that it is in throw Error with that reason.
  void CutSleepShort(Status reason);
  // For a queued task that is cancelled.
  void Unwind();
  // These come before and after its token is fired for its time limit.
  void MarkOutOfTime() { is_out_of_time_.Store<os::kRelaxed>(true); }
  void EndSleepIfOutOfTime();
  // Whether some thread has undertaken to cancel its inputs. The token's callback then leaves them
  // alone, or cancelling a chain of tasks would recurse as deep as the chain.
  bool input_is_cancelled = false;

 private:
  struct Links;

  void WakeLocked(const TaskWakeUp& wake_up);
  void Requeue();
  void CaptureContext();
  void MakeLinks();
  void CancelInputs();
  // It needs the lock, because each attempt has a token of its own.
  bool IsStopped() const { return ticket().Cancelled() || ticket().stop()->Requested(); }
  void EndAttempt() noexcept;

  TaskRun& job_ = *this;
  // A branch's coroutines have theirs in its fork.
  TaskBranch own_branch_{.run = this};
  std::unique_ptr<Links> links_;
  Callback after_input_{};
  // The wake-up that the next Step acts on.
  TaskWakeUp next_;

  bool was_cancelled_ = false;
  // One of its branches was, as by Clear. The lock guards the writes.
  os::Atomic<bool> branch_was_cancelled_;
  // Its token is fired for its time limit, which is no cancellation.
  os::Atomic<bool> is_out_of_time_;

  // The lock guards the rest.
  std::optional<TaskWakeUp> woken_;
  Context context_;
  Pinned input_;
  const TaskFork* fork_ = nullptr;
  std::uint32_t fork_number_ = 0;
};

// Whether the exception says only that a wait was cut short by a cancellation or a shutdown.
bool IsCutShort(const std::exception_ptr& error);

// The branch's own state, or else that of the nearest task above it. It is null for a branch that
// is no part of a job.
inline TaskRun* NearestRun(const TaskBranch& branch) {
  return branch.run != nullptr ? branch.run : branch.fork->job;
}

}  // namespace jobpool::detail
