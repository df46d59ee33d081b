// A loop that resumes one coroutine after another.
#pragma once

#include <jobpool/detail/callback.hpp>
#include <jobpool/detail/task_calls.hpp>

#include "base/run_then.hpp"
#include "job/thread_state.hpp"

#include <cstdint>
#include <utility>

namespace jobpool::detail {

// Compilers make a direct transfer from one coroutine to the next a tail call only when they
// optimise, so a long run of those would overflow the stack.
struct Trampoline {
  // Resumes `next`, and each coroutine that is transferred to. Returns `task_ended`.
  bool Run(ThreadState& thread) {
    Trampoline* const outer = std::exchange(thread.trampoline, this);
    const auto run = [this] {
      while (next.function != nullptr) {
        current = next.context;
        std::exchange(next, {})();
      }
    };
    RunThen(run, [&] { thread.trampoline = outer; });
    return task_ended;
  }

  Callback next;
  const void* current = nullptr;
  // At most one of these is set: the job that is making this call, the branch that it begins, or
  // the task that it goes on with in a job that is not the task's own.
  const TaskRun* job = nullptr;
  const TaskBranch* branch = nullptr;
  const TaskRun* guest = nullptr;
  // How many times those have run the jobs that they awaited. See results/awaited_jobs.hpp.
  std::uint32_t jobs_run = 0;
  // The coroutines belong to a task, but this thread is not in that task's lane.
  bool is_away = false;
  // The branch is a part of a job, on a thread that has a deque, is not away, and has no context.
  bool is_plain = false;
  // The outermost coroutine of that job or branch has ended.
  bool task_ended = false;
};

}  // namespace jobpool::detail
