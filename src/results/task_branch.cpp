#include "results/task_branch.hpp"

#include <os/clock.hpp>
#include <os/process.hpp>

#include "engine/engine_lock.hpp"
#include "engine/task_run.hpp"
#include "policy/tuning.hpp"

#include <memory>
#include <new>
#include <utility>

namespace jobpool::detail {
namespace {

// The awaiting coroutine owns the frame, and reads the outcome from it.
constexpr TaskType kBranchTask{.start = nullptr,
                               .finish = [](void* /*frame*/, void* /*result*/) {},
                               .destroy = [](void* /*frame*/) noexcept {},
                               .job_takes_token = false};
constexpr JobType kBranchJob{
    .task = &kBranchTask, .takes_token = true, .result_offset = 1, .size = 1};

class BranchTicket final : public Ticket {
 public:
  BranchTicket(Engine& engine, const JobType& type, TaskFork& fork, TicketGroup* group) noexcept
      : Ticket(engine, type, group), fork_(fork), group_(group) {}

  Ticket* InputTo() const override {
    return stage() != Stage::kEnded && fork_.waiter != nullptr ? &fork_.waiter->ticket() : nullptr;
  }

 private:
  TicketGroup* OwnGroup() const override { return group_; }
  void OnQueued(bool /*first*/) override {
    const bool is_held = stage() == Stage::kSuspended || IsHeld() || gate() == kNoGate;
    CountAs({1, is_held ? 1U : 0U});
  }
  void OnHoldLifted() override { CountAs({1, 0}); }
  void OnClaimed() override { CountAs({}); }

  FollowUpKind OnEnded(Status /*status*/) override {
    TaskRun::Of(*this)->EndBranchOf(fork_);
    return FollowUpKind::kNone;
  }

  void CountAs(BranchCounts counts) {
    engine().AssertHeld();
    engine().backlog().RecountBranch(*conditions()->lane, std::exchange(counted_, counts), counts);
  }

  TaskFork& fork_;
  TicketGroup* const group_;
  BranchCounts counted_;
};

}  // namespace

// The branch's own coroutine and the thread that began it may both call this, at the same time.
TaskRun& GiveTicket(TaskBranch& branch) {
  TaskFork& fork = *branch.fork;
  const Ticket& job = fork.job->ticket();
  Engine& engine = job.engine();
  const EngineLock lock(engine);
  // The branch called fork, and this is the child, in which nothing could resume it.
  if (lock.InForkedChild()) os::EndForkedChild(false);
  if (branch.with_ticket != nullptr) return *branch.with_ticket;

  const auto ticket = engine.MakeTicket<BranchTicket>(
      engine.identity().CallingThread(), {job.conditions()->lane}, kBranchJob, fork, job.group());
  auto run = std::make_unique<TaskRun>(fork.job);
  run->alarm.ticket = ticket.get();
  run->progress.frame = branch.start.context;
  ticket->MakeControls().extras = std::move(run);
  engine.backlog().AddBranch(*ticket, job);
  ticket->AddRef();  // This one is the fork's, until ReleaseBranches.
  ++fork.unended;
  return *(branch.with_ticket = TaskRun::Of(*ticket));
}

TaskRun& GiveTicketOrWait(TaskBranch& branch) noexcept {
  for (;;) {
    try {
      return GiveTicket(branch);
    } catch (const std::bad_alloc&) {
      Inbox().Wait(os::Now() + tuning::kRetryAfterFailure, {});
    }
  }
}

TaskRun* RunOfBranch(TaskBranch& branch) {
  if (branch.run == nullptr && branch.fork->job != nullptr) branch.run = &GiveTicket(branch);
  return branch.run;
}

}  // namespace jobpool::detail
