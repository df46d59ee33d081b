#include "results/awaited_jobs.hpp"

#include <os/stop.hpp>

#include "engine/engine_lock.hpp"
#include "engine/helper.hpp"
#include "engine/inputs.hpp"
#include "engine/trampoline.hpp"

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace jobpool::detail {
namespace {

// A task that is on top of more jobs than this suspends instead, so a chain of any length needs
// little stack, also to be cancelled.
constexpr std::size_t kDeepestTask = 128;
// How far below the input its own inputs are looked for.
constexpr int kDeepestInput = 4;
// A task that awaits one job after another lets older ones go first after so many. One that polls
// would otherwise keep its worker for ever.
constexpr std::uint32_t kJobsBeforeYielding = 1024;
// A branch that ran a job would keep its fork's other branches waiting for that, and their owner
// too. So it suspends instead, until its lane has so many suspended ones that their memory matters
// more.
constexpr std::uint32_t kMostSuspendedBranches = 128;
// While other lanes want its worker, a task goes back to its lane after this long. Each time, a
// recursion leaves the tasks that were on the stack suspended.
constexpr os::Duration kLongestTurn = std::chrono::milliseconds(5);

class AwaitedJobs {
 public:
  explicit AwaitedJobs(const Ticket& task)
      : engine_(task.engine()), task_(task), helper_(engine_, Helper::Role::kIfInside) {}

  bool has_run_any() const { return has_run_any_; }

  // Whether the lock would choose the task, if that were queued.
  bool TaskMayGoOn() const {
    engine_.AssertHeld();
    const LaneState& lane = *task_.conditions()->lane;
    const WorkerCounts& workers = engine_.workers().counts();
    const bool is_stopped = engine_.schedule().paused() || lane.paused() || task_.Cancelled() ||
                            engine_.backlog().cancelled() || lane.life.cancelled();
    return !is_stopped && workers.busy <= workers.limit && lane.running() <= lane.limit() &&
           !engine_.UrgentJobWaits(lane, task_.conditions()->priority) && !HasHadItsTurn(lane);
  }

  void Run(Ticket& ticket, int depth) {
    engine_.AssertHeld();
    if (&ticket.engine() != &engine_) return;
    const Ref<Ticket> keep(ticket);
    for (std::size_t index = 0; depth != kDeepestInput && ticket.NeedsEachInput(); ++index) {
      Ticket* const input = ticket.Input(index);
      if (input == nullptr || !TaskMayGoOn()) break;
      Run(*input, depth + 1);
      LetOthersIn(engine_, index + 1);
    }
    engine_.leases().CollectIfPosted(ticket);
    // A task gives up the slot of its lane while it waits, so that may go only to a job of the
    // lane.
    const LaneState* const lane = SubLaneOf(task_);
    if (ticket.stage() != Ticket::Stage::kQueued || (lane != nullptr && lane != SubLaneOf(ticket)))
      return;
    while (TaskMayGoOn() && helper_.ObstacleTo(ticket) == Obstacle::kNone) {
      if (!engine_.backlog().lineup().Reclaim(ticket)) continue;
      has_run_any_ = true;
      return helper_.Run(ticket);
    }
  }

 private:
  bool HasHadItsTurn(const LaneState& lane) const REQUIRES(engine_) {
    os::Time& since = helper_.thread().worker->has_rivals_since;
    if (!engine_.schedule().HasRivals(lane) || engine_.workers().AnyToSpare()) {
      since = os::kNever;
      return false;
    }
    const os::Time now = os::Now();
    if (since == os::kNever || since < helper_.thread().worker->turn_ended) since = now;
    return now - since > kLongestTurn;
  }

  Engine& engine_;
  const Ticket& task_;
  Helper helper_;
  bool has_run_any_ = false;
};

}  // namespace

AfterJobs RunAwaitedJobs(const TaskBranch& branch, Ticket& input) {
  TaskRun& task = *NearestRun(branch);
  const Ticket& job = task.ticket();
  Engine& engine = job.engine();
  const ThreadState& thread = engine.identity().CallingThread();
  Trampoline* const loop = ThisThread().trampoline;
  const bool is_in_own_lane =
      loop != nullptr && !loop->is_away &&
      (loop->branch == &branch || (branch.run != nullptr && loop->job == branch.run)) &&
      thread.forks_for == &engine.identity() && thread.deque->lane == SubLaneOf(job);
  if (!is_in_own_lane || &input.engine() != &engine || thread.depth > kDeepestTask)
    return AfterJobs::kAwait;

  // Cancelling the pool or the lane reaches the input anyway, but cancelling a batch does not.
  if (loop->job == &task && job.group() != nullptr) task.LinkTokens();
  const auto cancel = [](void* awaited) { CancelTicket(*static_cast<Ticket*>(awaited)); };
  const os::StopCallback on_stop(job.stop()->token(), cancel, &input);
  const EngineLock lock(engine);
  if (lock.InForkedChild()) return AfterJobs::kAwait;
  if (loop->branch != nullptr && job.conditions()->lane->branches().queued < kMostSuspendedBranches)
    return AfterJobs::kAwait;
  AwaitedJobs jobs(job);
  const os::Time began = engine.NowIfTimed();
  jobs.Run(input, 0);
  // on_job_end hears of that time from those jobs.
  if (loop->job != nullptr) task.progress.ran_for -= engine.NowIfTimed() - began;
  if (!jobs.has_run_any() || !input.HasOutcome()) return AfterJobs::kAwait;
  if (++loop->jobs_run % kJobsBeforeYielding == 0) return AfterJobs::kYield;
  return jobs.TaskMayGoOn() ? AfterJobs::kGoOn : AfterJobs::kRequeue;
}

}  // namespace jobpool::detail
