#include "engine/theft.hpp"

#include <os/float_mode.hpp>
#include <os/lock.hpp>

#include "base/run_then.hpp"
#include "engine/engine_lock.hpp"
#include "engine/execution.hpp"
#include "engine/lane_scope.hpp"
#include "engine/run.hpp"
#include "job/inside.hpp"
#include "policy/tuning.hpp"

#include <optional>
#include <utility>

namespace jobpool::detail {
namespace {

// Sleeps until the thief has news, or for no reason.
void Sleep(ForkDeque& own) REQUIRES(own.mutex) {
  const os::Duration spin = own.spin.Take();
  const bool paid_off = own.mutex.Wait(own.parker, os::kNever, {spin, tuning::kSpinBeforeYielding});
  if (spin != os::Duration::zero()) own.spin.Record(paid_off);
}

}  // namespace

bool Theft::StealFrom(ForkDeque& victim) {
  fork_ = victim.Steal();
  if (fork_ == nullptr) return false;
  fork_->theft = this;
  context_ = victim.TakeContext();
  victim_ = &victim;
  outer_ = std::exchange(own_.running, this);
  return true;
}

// Forks go before jobs that are no more urgent, because their own job was accepted earlier. But in
// a pool with no room, Admission counted this worker as a place, so it must take that job first.
bool Theft::RunNextFork(Engine& engine, ForkDeque& own) {
  const Backlog& backlog = engine.backlog();
  for (std::size_t tried = 1; engine.ForksWaiting() != 0 && engine.workers().BelowLimit();
       ++tried) {
    ForkDeque* const victim = engine.fork_board().Next();
    if (victim == nullptr) return false;
    LaneState* const lane = victim->lane;
    const int priority = victim->priority;
    if (backlog.Waiting() != 0 &&
        (engine.Room() == 0 || backlog.Outranks(engine.LaneOrOwn(lane).UrgencyOf(priority))))
      return false;
    Theft theft(own);
    const auto steal = [&]() NO_THREAD_SAFETY_ANALYSIS { return theft.StealFrom(*victim); };
    if (!engine.fork_board().Steal(*victim, steal)) {
      if (tried % tuning::kDequesPerLock == 0) {
        const EngineUnlock let_others_in(engine, Haste::kPrompt);
      }
      continue;
    }
    // If it went ahead of a job, the dispatcher must still see that job as stalled (P4).
    if (backlog.Waiting() == 0) engine.workers().CountUnqueuedWork();
    Activity activity = ActivityOf(engine, theft.JobOf(engine.identity()));
    activity.stolen = lane == nullptr && priority == 0;
    const ActivityScope scope(engine.identity().CallingThread().worker, activity);
    activity.stolen ? theft.RunOnWorker(engine)
                    : theft.RunInLane(engine, engine.LaneOrOwn(lane), priority);
    return true;
  }
  return false;
}

// The branch is a part of its owner's job, also as far as that job's batch is concerned. That job
// is the thread's outermost, so its scope does not touch the ticket, and may outlast it.
void Theft::RunOnWorker(Engine& engine) {
  // The worker gives this slot up by entering the line, before it has the lock again.
  [[maybe_unused]] const Slot slot = engine.workers().Acquire();
  ThiefLine& line = engine.fork_board().thieves();
  // The branch will probably fork. Saying so now halves the steps that it takes to wake every
  // worker. One that spins would come too soon, and find nothing.
  if (engine.workers().AnyIsSlowToCome() && !own_.announced) engine.fork_board().Announce(own_);
  const auto run = [&]() REQUIRES(engine) {
    const Inside inside(engine.identity(), JobOf(engine.identity()));
    os::Atomic<bool>& branch_ended = inside.thread().worker->branch_ended;
    branch_ended.Store<os::kRelaxed>(false);
    const EngineUnlock unlocked(engine, Haste::kPrompt);
    const auto end = [&] {
      branch_ended.Store<os::kRelaxed>(true);
      const std::uint32_t position = line.Enter();
      End();
      line.AwaitFront(position);
    };
    RunThen([&] { CallBranch(engine); }, end);
  };
  RunThen(run, [&]() REQUIRES(engine) { engine.EndTheft(); });
}

// The lane's slot is given back before the owner is told, so that it is free when the job ends
// (P5). The lane may be gone after that.
void Theft::RunInLane(Engine& engine, LaneState& lane, int priority) {
  Slot slot = engine.workers().Acquire();
  const auto run = [&]() REQUIRES(engine) {
    const LaneScope scope(engine, lane, engine.schedule().BeginTurn(lane), priority, true);
    Run(engine);
  };
  const auto end = [&]() REQUIRES(engine) {
    End();
    engine.Release(std::move(slot));
  };
  RunThen(run, end);
}

void Theft::Run(Engine& engine) {
  const Inside inside(engine.identity(), JobOf(engine.identity()));
  const EngineUnlock unlocked(engine, Haste::kPrompt);
  CallBranch(engine);
}

const Ticket* Theft::JobOf(const PoolIdentity& pool) const {
  return Inside::TicketIn(pool, fork_->scope);
}

// An owner that helps is nearly always in that job already.
void Theft::RunPart(Engine& engine) {
  const PoolIdentity& pool = engine.identity();
  const Ticket* const job = JobOf(pool);
  if (job == Inside::TicketIn(pool, pool.CallingThread().innermost)) return CallBranch(engine);
  const EngineLock lock(engine);
  Run(engine);
}

void Theft::CallBranch(Engine& engine) {
  const os::FloatModeScope float_mode(fork_->float_mode);
  std::optional<ContextScope> context;
  if (engine.config().has_context) context.emplace(engine, std::move(context_));
  CallUserCode(engine, fork_->branch, error_);
  CheckForLostTask(engine, engine.identity().CallingThread(), error_ == nullptr);
}

void Theft::End() {
  Fork& fork = *fork_;
  own_.running = outer_;
  const os::PromptLock lock(victim_->mutex);
  fork.error = std::exchange(error_, nullptr);
  fork.theft = nullptr;
  if (victim_->awaited.LoadRelaxed() != this) return;
  victim_->awaited.Store<os::kRelaxed>(nullptr);
  victim_->mutex.Wake(victim_->parker);
}

// The thief's deque was empty when it stole, so all that is in it until the branch ends is a part
// of that branch. An owner helps with that and nothing else (P17). If the thief is itself waiting
// for a thief, that one has parts of the branch too, and so on down the chain.
//
// This holds the locks of the whole chain at once. Locks are thus taken in the order in which
// threads wait for each other, which has no cycle.
bool Theft::StealPartOf(const Theft& awaited) {
  ForkDeque& thief = awaited.own_;
  const os::PromptLock lock(thief.mutex);
  if (StealFrom(thief)) return true;
  const Theft* const further = thief.awaited.LoadRelaxed();
  return further != nullptr && StealPartOf(*further);
}

// `awaited` is set before the mark that a failed steal leaves, so whoever finds that sees it.
bool Theft::HelpOnce(Engine& engine, ForkDeque& own) {
  Theft part(own);
  if (!part.StealPartOf(*own.awaited.LoadRelaxed())) return false;
  own.awaited.Store<os::kRelaxed>(nullptr);
  const os::Unlocked unlocked(own.mutex);
  // End takes another deque's lock, so it must come before this one is taken again.
  RunThen([&] { part.RunPart(engine); }, [&] { part.End(); });
  return true;
}

bool Theft::Await(Engine& engine, Fork& fork, bool helps) {
  ForkDeque& own = *fork.deque;
  const os::PromptLock lock(own.mutex);
  own.ForgetStolen();
  const bool had_ended = fork.theft == nullptr;
  try {
    while (fork.theft != nullptr) {
      own.awaited.Store<os::kRelaxed>(fork.theft);
      if (!helps || !HelpOnce(engine, own)) Sleep(own);
    }
  } catch (...) {
    // This thread is being ended, but the thief is still using its stack.
    own.awaited.Store<os::kRelaxed>(fork.theft);
    while (fork.theft != nullptr) Sleep(own);
    throw;
  }
  return had_ended;
}

void Theft::WakeOwners(ForkDeque& own) {
  for (const Theft* theft = own.running; theft != nullptr; theft = theft->outer_) {
    ForkDeque& owner = *theft->victim_;
    if (owner.awaited.LoadRelaxed() != theft) continue;
    const os::PromptLock lock(owner.mutex);
    owner.mutex.Wake(owner.parker);
  }
}

}  // namespace jobpool::detail
