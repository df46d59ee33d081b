// A worker's loop over the jobs of the lineup, which it draws and ends without the lock.
#include <os/compiler.hpp>

#include "base/run_then.hpp"
#include "engine/draw_job.hpp"
#include "engine/engine_lock.hpp"
#include "engine/execution.hpp"
#include "engine/run.hpp"
#include "engine/run_leased.hpp"
#include "job/inside.hpp"
#include "policy/tuning.hpp"

#include <optional>
#include <utility>

namespace jobpool::detail {
namespace {

// One worker's stay in the lineup. It begins and ends under the lock.
class LineupRun {
 public:
  LineupRun(Engine& engine, LineupRing& lineup, const WaitGroup* until_zero)
      : engine_(engine),
        lineup_(lineup),
        until_zero_(until_zero),
        thread_(engine.identity().CallingThread()) {}

  void Run() REQUIRES(engine_) {
    job_.slot = engine_.workers().Acquire();
    engine_.backlog().lineup().Join();
    RunThen([this]() REQUIRES(engine_) { RunJobs(); }, [this]() REQUIRES(engine_) { Leave(); });
  }

 private:
  JOBPOOL_NOINLINE JOBPOOL_FLATTEN void RunJobs() REQUIRES(engine_) {
    Activity activity = ActivityOf(engine_, nullptr);
    activity.in_lineup = true;
    const ActivityScope scope(thread_.worker, activity);
    thread_.has_announced = false;
    thread_.worker->lineup_lane.Store<os::kRelaxed>(nullptr);
    Inside inside(engine_.identity(), thread_, nullptr);
    const EngineUnlock unlocked(engine_);
    const auto refill = [this](Draw::Kind drawn) {
      began_ = os::kNever;
      if (drawn != Draw::Kind::kCellAfterWait) RefillLineup(engine_, drawn);
    };
    const auto run = [&] {
      do {
        has_job_ = lineup_.TakeSuccessor(claim_) ||
                   DrawJob([this](bool has_refilled) { return lineup_.Take(claim_, has_refilled); },
                           refill);
      } while (has_job_ && RunJob(inside));
    };
    RunThen(run, [&] { inside.SwitchTo(nullptr); });
  }

  // Returns whether the job could be ended without the lock. If not, the worker still has it.
  bool RunJob(Inside& inside) {
    Ticket* const ticket = claim_.ticket();
    EnterLane(ticket);
    const bool timed = claim_.state.Has(LineupEntry::kTimed);
    // Taking a job is a large part of a short one's cost, so a turn begins where the last one
    // ended, unless the worker has had to wait since.
    began_ = !timed ? os::kNever : began_ == os::kNever ? os::Now() : began_;
    ++thread_.jobs_begun;
    inside.SwitchTo(ticket);
    status_ = Status::kFailed;
    status_ = ticket != nullptr ? Execution::RunQuickly(engine_, *ticket, true) : RunPlainJob();
    CheckForLostTask(engine_, thread_, status_ == Status::kOk);
    const os::Duration took = took_ = timed ? os::Now() - began_ : os::Duration();
    if (status_ != Status::kOk || took > tuning::kPlannedTime || thread_.has_announced ||
        (until_zero_ != nullptr && until_zero_->IsZero())) {
      return false;
    }
    thread_.worker->lineup_lane.Store<os::kRelaxed>(nullptr);
    if (!claim_.entry->End(claim_, took)) return false;
    last_ended_ = claim_.state;
    if (timed) began_ += took;
    LeaveLane();
    return true;
  }

  Status RunPlainJob() {
    claim_.cell().MoveTo(job_.box);
    return Execution::RunQuickly(engine_, job_.box, true);
  }

  // These two do what a LaneScope would. No thief looks at the deque until it is announced.
  void EnterLane(const Ticket* ticket) {
    if (ticket != nullptr) PrefetchTicket(reinterpret_cast<const Conditions*>(ticket) - 1);
    const Conditions* const job = ticket != nullptr ? ticket->conditions() : nullptr;
    LaneState& lane = engine_.LaneOrOwn(job != nullptr ? job->lane : nullptr);
    thread_.worker->lineup_lane.Store<os::kRelaxed>(&lane);
    in_lane_ = job != nullptr;
    if (!in_lane_) return;
    thread_.lineup_lane = thread_.deque->lane =
        &lane != &engine_.LaneOrOwn(nullptr) ? &lane : nullptr;
    thread_.deque->priority = job->priority;
  }
  void LeaveLane() {
    if (!in_lane_) return;
    thread_.lineup_lane = thread_.deque->lane = nullptr;
    thread_.deque->priority = 0;
  }

  void Leave() REQUIRES(engine_) {
    if (!has_job_) {
      engine_.backlog().lineup().Leave(last_ended_);
      return engine_.Release(std::move(job_.slot));
    }
    const bool timed = began_ != os::kNever;
    job_.ticket = Ref<Ticket>::Adopt(claim_.ticket());
    job_.turn = engine_.backlog().lineup().LeaveWith(claim_, timed);
    if (thread_.deque->set_aside) engine_.fork_board().Withdraw(*thread_.deque);
    LeaveLane();
    if (job_.turn.lane != nullptr) {
      engine_.schedule().EndTurn(job_.turn, took_);
    }
    EndJob(engine_, job_, status_);
  }

  Engine& engine_;
  LineupRing& lineup_;
  const WaitGroup* const until_zero_;
  ThreadState& thread_;
  LineupRing::Claim claim_;
  // The state of the last entry that it ended. At first it names none.
  std::optional<LineupEntry::State> last_ended_;
  // It has the worker's slot throughout, and the job if that is a plain one.
  TakenJob job_;
  bool has_job_ = false;
  bool in_lane_ = false;
  // Never, unless the job is timed.
  os::Time began_ = os::kNever;
  os::Duration took_{};
  // It stays kFailed if the job ends its thread.
  Status status_ = Status::kFailed;
};

static_assert(tuning::kPlannedTime <= LineupEntry::kLongestTimed);

}  // namespace

void RunLineup(Engine& engine, LineupRing& lineup,
               const WaitGroup* until_zero) NO_THREAD_SAFETY_ANALYSIS {
  LineupRun(engine, lineup, until_zero).Run();
}

}  // namespace jobpool::detail
