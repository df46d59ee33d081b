// WhenAll of tasks. Each task begins as a fork, and runs until it ends or suspends. If all have
// ended when the forks are joined, the awaiting coroutine goes on and the pool has heard nothing.
#include <jobpool/detail/fork.hpp>
#include <jobpool/detail/task_calls.hpp>
#include <os/atomic.hpp>
#include <os/compiler.hpp>

#include "engine/context.hpp"
#include "engine/task_run.hpp"
#include "engine/trampoline.hpp"
#include "fork/call_in_pool.hpp"
#include "results/task_branch.hpp"

#include <algorithm>
#include <exception>
#include <span>
#include <utility>

namespace jobpool::detail {

// For tasks that are no part of a job, and so have no pool whose lock could count them.
struct LooseJoin {
  // Whoever makes the last of the calls must go on with the awaiting coroutine.
  bool Arrive() { return left.Subtract(1) == 1; }

  // The branches that have not ended, and one for the thread that begins them.
  os::Atomic<std::size_t> left;
  Callback resume;
};

namespace {

using Branches = std::span<TaskBranch>;

// How the branches of one fork begin.
struct Start {
  // The pool whose free workers may help, and the job's pool if that has context hooks.
  Engine* engine;
  Engine* with_context;
  bool is_away;
};

JOBPOOL_NOINLINE void NoteSuspended(TaskBranch& branch) {
  if (branch.fork->job != nullptr) GiveTicketOrWait(branch);
}

// What one branch does to the context is not for the next to see.
JOBPOOL_NOINLINE bool RunInOwnContext(Trampoline& loop, ThreadState& thread, Engine& engine) {
  const ContextScope scope(engine);
  return loop.Run(thread);
}

void Begin(TaskBranch& branch, const Start& start, ThreadState& thread) {
  const bool is_plain = branch.fork->job != nullptr && !start.is_away &&
                        start.with_context == nullptr && thread.forks_for != nullptr;
  Trampoline loop{
      .next = branch.start, .branch = &branch, .is_away = start.is_away, .is_plain = is_plain};
  const bool has_ended = start.with_context != nullptr
                             ? RunInOwnContext(loop, thread, *start.with_context)
                             : loop.Run(thread);
  if (!has_ended) NoteSuspended(branch);
}

// A thief finds the largest part that is left, as in a loop. A task keeps its own exception, so
// this throws only if one ends its thread.
void BeginEach(Branches branches, const Start& start, ThreadState& thread) {
  Engine* const engine = start.engine;
  while (branches.size() > 1) {
    const Branches first_half = branches.first(branches.size() / 2);
    branches = branches.subspan(first_half.size());
    const auto first = [&] {
      first_half.size() == 1 ? Begin(first_half.front(), start, thread)
                             : BeginEach(first_half, start, thread);
    };
    const auto stolen = [&] { BeginEach(branches, start, ThisThread()); };
    Fork fork{Callback::To(stolen)};
    if (engine == nullptr || !OfferFork(*engine, fork)) {
      first();
    } else if (!CallBeside(*engine, fork, first)) {
      return;
    }
  }
  Begin(branches.front(), start, thread);
}

// The pool whose free workers may help, or null. It need not be the job's, if the task is away.
Engine* PoolToForkIn(const ThreadState& thread, const Engine* home) {
  const PoolIdentity* pool = thread.forks_for;
  // In a plug-in's copy of the library, only the job's pool knows the thread.
  if (pool == nullptr && home != nullptr) pool = home->identity().CallingThread().forks_for;
  return pool != nullptr ? &pool->engine() : nullptr;
}

bool HasTicket(const TaskBranch& branch) { return branch.with_ticket != nullptr; }

// Returns whether the awaiting coroutine must wait.
JOBPOOL_NOINLINE bool AwaitSuspended(TaskFork& fork, TaskBranch& awaiter, Callback resume) {
  for (const TaskBranch& branch : fork.branches) {
    if (HasTicket(branch)) fork.branches[fork.suspended++].input = &branch.with_ticket->ticket();
  }
  if (awaiter.run == nullptr) awaiter.run = &GiveTicketOrWait(awaiter);
  awaiter.run->AwaitBranches(fork, resume);
  return true;
}

// The frames of the branches are about to be destroyed, and a suspended one would be resumed all
// the same.
JOBPOOL_NOINLINE void EndProcessIfSuspended(const TaskFork& fork) {
  if (fork.job == nullptr || std::ranges::any_of(fork.branches, HasTicket)) std::terminate();
}

void Report(const TaskFork& fork, std::exception_ptr error) {
  if (fork.job != nullptr) return fork.job->ticket().engine().Report(std::move(error));
  const PoolIdentity* const pool = Inside::InnermostPool(ThisThread());
  pool != nullptr ? pool->engine().Report(std::move(error)) : PrintError("jobpool", error);
}

JOBPOOL_NOINLINE void EndLooseBranch(TaskFork& fork, void* frame) noexcept {
  LooseJoin* const join = fork.loose;
  if (!join->Arrive()) return;
  const Callback resume = join->resume;
  delete join;
  Transfer(frame, resume);
}

JOBPOOL_NOINLINE void EndTaskWithTicket(TaskBranch& branch) noexcept {
  TaskRun& run = branch.run != nullptr ? *branch.run : GiveTicketOrWait(branch);
  if (run.IsAtHome()) {
    ThisThread().trampoline->task_ended = true;
  } else {
    run.Wake({});
  }
}

JOBPOOL_NOINLINE bool ForkEach(TaskFork& fork, TaskBranch* awaiter, Callback resume) {
  if (awaiter != nullptr && awaiter->run != nullptr) awaiter->run->LinkTokens();
  fork.job = awaiter != nullptr ? NearestRun(*awaiter) : nullptr;
  if (fork.job == nullptr)
    fork.loose = new LooseJoin{os::Atomic<std::size_t>(fork.branches.size() + 1), resume};

  ThreadState& thread = ThisThread();
  Engine* const home = fork.job != nullptr ? &fork.job->ticket().engine() : nullptr;
  const Start start{.engine = PoolToForkIn(thread, home),
                    .with_context = home != nullptr && home->config().has_context ? home : nullptr,
                    .is_away = thread.trampoline != nullptr && thread.trampoline->is_away};
  const auto begin = [&] { BeginEach(fork.branches, start, thread); };
  try {
    if (!thread.stack.CallWithSpace(begin)) begin();
  } catch (...) {
    EndProcessIfSuspended(fork);
    throw;
  }

  if (LooseJoin* const join = fork.loose) {
    if (!join->Arrive()) return true;
    delete join;
    return false;
  }
  return std::ranges::any_of(fork.branches, HasTicket) && AwaitSuspended(fork, *awaiter, resume);
}

}  // namespace

// Most of a recursion's forks would be of no use, and are two calls here. See ForkDeque.
JOBPOOL_FLATTEN bool ForkTasks(TaskFork& fork, TaskBranch* awaiter, Callback resume) {
  ThreadState& thread = ThisThread();
  Trampoline* const loop = thread.trampoline;
  const bool is_in_fork = loop != nullptr && awaiter != nullptr && loop->branch == awaiter &&
                          loop->is_plain && awaiter->run == nullptr;
  if (!is_in_fork || fork.branches.size() != 2 || !thread.deque->ShouldRunInline() ||
      !thread.stack.HasSpace()) {
    return ForkEach(fork, awaiter, resume);
  }
  fork.job = awaiter->fork->job;
  Trampoline calls{.next = {}, .is_plain = true};
  const auto call = [&](TaskBranch& branch) {
    calls.next = branch.start;
    calls.branch = &branch;
    calls.task_ended = false;
    if (calls.Run(thread)) return true;
    NoteSuspended(branch);
    return false;
  };
  try {
    const bool first_has_ended = call(fork.branches[0]);
    if (call(fork.branches[1]) && first_has_ended) return false;
  } catch (...) {
    EndProcessIfSuspended(fork);
    throw;
  }
  return AwaitSuspended(fork, *awaiter, resume);
}

void EndTask(TaskBranch& branch, void* frame) noexcept {
  if (branch.fork != nullptr && branch.fork->job == nullptr)
    return EndLooseBranch(*branch.fork, frame);
  Trampoline* const loop = ThisThread().trampoline;
  if (branch.run != nullptr || loop == nullptr || loop->branch != &branch)
    return EndTaskWithTicket(branch);
  loop->task_ended = true;
}

void ReleaseBranches(TaskFork& fork) noexcept {
  for (const TaskBranch& branch : fork.branches.first(std::exchange(fork.suspended, 0)))
    branch.input->DropRef();
}

// One cancellation or shutdown ends every branch's wait, and is no more errors for that.
void ThrowFromBranches(const TaskFork& fork) {
  const auto has_failed = [](const TaskBranch& branch) { return *branch.error != nullptr; };
  const auto has_own_failure = [&](const TaskBranch& branch) {
    return has_failed(branch) && !IsCutShort(*branch.error);
  };
  auto first = std::ranges::find_if(fork.branches, has_own_failure);
  if (first == fork.branches.end()) first = std::ranges::find_if(fork.branches, has_failed);
  const std::exception_ptr thrown = std::exchange(*first->error, nullptr);
  const bool was_stopped =
      IsCutShort(thrown) || (fork.job != nullptr && fork.job->ticket().stop()->Requested());
  for (const TaskBranch& branch : fork.branches) {
    if (was_stopped ? has_own_failure(branch) : has_failed(branch))
      Report(fork, std::exchange(*branch.error, nullptr));
  }
  std::rethrow_exception(thrown);
}

}  // namespace jobpool::detail
