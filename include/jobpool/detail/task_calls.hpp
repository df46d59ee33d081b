// What passes between a Task and the compiled library. A Callback here resumes a coroutine, and its
// context is that coroutine's frame.
#pragma once

#include <jobpool/detail/callback.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/receipt.hpp>
#include <jobpool/detail/target.hpp>
#include <jobpool/job_queue.hpp>
#include <jobpool/status.hpp>

#include <cstddef>
#include <exception>
#include <span>
#include <stop_token>

namespace jobpool::detail {

// The state of a job that has returned a Task.
class TaskRun;
class Ticket;
struct LooseJoin;
struct TaskFork;

// A task, with the tasks that it awaits one inside another: a job's own, or one of a WhenAll's.
struct TaskBranch {
  // A branch of a WhenAll has none until it needs one to suspend. Only its coroutines use this.
  TaskRun* run = nullptr;
  // This is null for a job's own task, and the rest are then unused.
  TaskFork* fork = nullptr;
  Callback start{};
  std::exception_ptr* error = nullptr;
  // What `run` is or will be. While the branch runs, the lock of its job's pool guards this.
  TaskRun* with_ticket = nullptr;
  // The first TaskFork::suspended branches list here the tickets of those that have one.
  Ticket* input = nullptr;
};

// One WhenAll of tasks. It is in the frame of the coroutine that awaits them.
struct TaskFork {
  std::span<TaskBranch> branches;
  // The nearest task above them that has a ticket. If they are no part of a job, there is none, and
  // `loose` counts their ends.
  TaskRun* job = nullptr;
  LooseJoin* loose = nullptr;
  std::size_t suspended = 0;
  // The lock of the job's pool guards these: the branches' tickets that have not ended, and the
  // awaiting task once it waits for those.
  std::size_t unended = 0;
  TaskRun* waiter = nullptr;
};

// The operations on one type of job that returns a Task.
struct TaskType {
  // Calls the job, and takes over the coroutine that it returns, which has not begun.
  Callback (*start)(void* job, const std::stop_token& token, TaskBranch& branch);
  // Moves the value of a coroutine that has ended to `result`, or throws its exception.
  void (*finish)(void* frame, void* result);
  void (*destroy)(void* frame) noexcept;
  bool job_takes_token;
};

[[noreturn]] JOBPOOL_API void ThrowEmptyTask();
// Says that a Task is being destroyed that has never run.
JOBPOOL_API void NoteUnstartedTask() noexcept;

// A task's frame comes from its worker's spare ones, if there are any.
JOBPOOL_API void* AllocateFrame(std::size_t size);
JOBPOOL_API void FreeFrame(void* frame, std::size_t size) noexcept;

// Resumes `to` in place of the coroutine at `from`, which has just suspended. However many times
// that happens, the stack does not grow.
JOBPOOL_API void Transfer(void* from, Callback to);

// Resumes a coroutine that is no part of a job's Task.
JOBPOOL_API void Resume(Callback resume);
// Whether the calling thread is going on with a job's Task, away from that job's lane.
JOBPOOL_API bool TaskIsAway();

// These two are for a fork whose branches have ended. The first is needed if any was `suspended`,
// and the second if any has failed. That throws one exception, and reports the rest.
JOBPOOL_API void ReleaseBranches(TaskFork& fork) noexcept;
[[noreturn]] JOBPOOL_API void ThrowFromBranches(const TaskFork& fork);

// The rest are for a coroutine that has just suspended. It may be resumed on another thread before
// they return. Those that return a bool return false if it is to go on at once.

// The branch's outermost coroutine, at `frame`, has ended.
JOBPOOL_API void EndTask(TaskBranch& branch, void* frame) noexcept;
// Runs the fork's branches, of which there is at least one. `awaiter` may be null.
JOBPOOL_API bool ForkTasks(TaskFork& fork, TaskBranch* awaiter, Callback resume);
// It is null if the branch is no part of a job.
JOBPOOL_API TaskRun* RunOfBranch(TaskBranch& branch);
JOBPOOL_API bool AwaitInTask(TaskBranch& branch, const Receipt& future, Callback resume);
// Has the coroutine go on at `target`, as a push with these arguments would. If that is refused it
// returns false. `*status` says why it was refused or dropped.
JOBPOOL_API bool MoveTask(TaskRun& run, Target target, const PushOptions& options,
                          WhenFull when_full, Callback resume, Status* status);

// The job that goes on with a coroutine that is no part of a job's Task. If it is dropped, the
// coroutine goes on all the same.
struct Resumption {
  void operator()() const { Resume(resume); }
  void OnDropped(Status reason) const noexcept {
    *status = reason;
    Resume(resume);
  }

  Callback resume;
  Status* status;
};

}  // namespace jobpool::detail
