#include "threads/dispatcher.hpp"

#include "engine/engine_lock.hpp"
#include "engine/lost_jobs.hpp"
#include "engine/timing.hpp"
#include "policy/tuning.hpp"
#include "policy/wake_rule.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

void Dispatcher::Main(Engine& engine) {
  Dispatcher dispatcher(engine);
  dispatcher.engine_.AssertHeld();
  dispatcher.Run();
}

void Dispatcher::Run() {
  engine_.AdvancePhase();
  while (!IsDone()) {
    const bool fired = FireTimers(engine_);
    const bool looked = LookAtBacklog();
    const bool acted = Pair() || Retire() || TendSideThreads() || Grow() || FreeSpareMemory();
    if (!fired && !looked && !acted) Sleep();
    engine_.AdvancePhase();
  }
  FreeSpareMemory();
  engine_.workers().SetDispatcherTimers(false, false);
  engine_.workers().AllowStarts();
  engine_.timers().SetWatchedUntil(os::kNever);
}

// clang cannot tell that the side threads' engine is this one.
bool Dispatcher::IsDone() const NO_THREAD_SAFETY_ANALYSIS {
  return engine_.lifecycle().phase() == Phase::kStopping &&
         engine_.workers().counts().threads == 0 && side_threads_.Gone();
}

bool Dispatcher::TendSideThreads() NO_THREAD_SAFETY_ANALYSIS { return side_threads_.Tend(); }

bool Dispatcher::LookAtBacklog() {
  if (!os::HasPassed(growth_.NextLook()) || wanted_ != 0) return false;
  const os::Time now = os::Now();
  engine_.CatchUp();
  const std::uint64_t taken = MeasureProgress();
  if (now >= retry_at_) engine_.workers().AllowStarts();
  const bool starved = engine_.backlog().HasStarvedJob();
  if (CanUseAnotherWorker(engine_.workers().counts(), engine_.demand())) {
    wanted_ = growth_.SawBacklog(now, taken, engine_.workers().counts(), starved);
  } else {
    growth_.SawNoBacklog(now, taken);
  }
  // A backlog of forks alone gets more workers than there are CPUs only if those are blocked.
  const bool is_only_forks = engine_.backlog().Waiting() == 0 && engine_.ForksWaiting() != 0 &&
                             engine_.workers().counts().busy >= engine_.config().cpus;
  if (!is_only_forks) {
    cpu_rule_.Forget();
  } else if (wanted_ != 0 && !WorkersAreBlocked(now)) {
    wanted_ = 0;
  }
  return true;
}

bool Dispatcher::WorkersAreBlocked(os::Time now) {
  if (!cpu_rule_.WantsReading(now)) return false;
  const EngineUnlock unlocked(engine_);
  return cpu_rule_.Read(now, workers_.CpuTime());
}

// Wake-ups are sent on unlocking. So it pairs only a few at a time, and the first workers do not
// wait for the last.
bool Dispatcher::Pair() {
  std::size_t paired = 0;
  while (wanted_ != 0 && paired < tuning::kWakesPerLock && PairOne()) {
    --wanted_;
    ++paired;
  }
  if (paired == 0) return false;
  const EngineUnlock send_wake_ups(engine_);
  return true;
}

// Gives the next job to the newest free worker, or with no job sends that to steal a fork. Returns
// false if there is no worker or no work.
bool Dispatcher::PairOne() {
  Workers& workers = engine_.workers();
  if (workers.counts().free == 0) return false;
  if (TakenJob job; engine_.TakeNext(job)) {
    // The workers that were wanted for jobs are not to go to forks, which may only compute.
    if (engine_.backlog().Waiting() == 0) wanted_ = 1;
    engine_.backlog().Count(&Counters::dispatched, engine_.LaneOrOwn(job.turn.lane));
    workers.Pair(std::move(job));
    return true;
  }
  // A fork is left where it is until the worker is awake, because its owner may want it back.
  const bool has_fork = HasWork(workers.counts(), engine_.demand()) &&
                        workers.counts().searching < engine_.fork_board().size();
  if (has_fork) workers.SendToSearch();
  return has_fork;
}

// The stop handshake: one worker is sent stop, and the next only once that one has acknowledged.
// The dispatcher goes on with its other duties meanwhile, because on_worker_stop may need them.
bool Dispatcher::Retire() NO_THREAD_SAFETY_ANALYSIS {
  const Mailbox* const acknowledged = engine_.workers().TakeAcknowledgement();
  if (acknowledged != nullptr) {
    if (acknowledged == stopping_) stopping_ = nullptr;
    side_threads_.Join(workers_.Leave(acknowledged->state.index));
  }
  if (os::HasPassed(NextRetirement())) stopping_ = &engine_.workers().SendStopToOldest();
  const Worker* const joined = side_threads_.TakeJoined();
  if (joined != nullptr) {
    workers_.Remove(joined->index());
    engine_.workers().CountJoined();
  }
  return acknowledged != nullptr || joined != nullptr;
}

// When the oldest free worker is due to be sent stop.
os::Time Dispatcher::NextRetirement() const {
  if (stopping_ != nullptr || engine_.workers().counts().free == 0) return os::kNever;
  if (engine_.lifecycle().phase() == Phase::kStopping ||
      workers_.Size() > engine_.workers().counts().limit)
    return {};
  const Config& config = engine_.config();
  if (!config.IdleWorkersRetire() || workers_.Size() <= engine_.workers().Floor())
    return os::kNever;
  return Deadline(config.idle_timeout).From(engine_.workers().OldestFreeSince());
}

bool Dispatcher::Grow() {
  const WorkerCounts& counts = engine_.workers().counts();
  const Demand demand = engine_.demand();
  const bool below_floor = engine_.lifecycle().phase() == Phase::kOpen && !demand.start_failed &&
                           counts.threads < engine_.workers().Floor();
  if (!CanUseNewWorker(counts, demand)) wanted_ = 0;
  if (!below_floor && wanted_ == 0 && !NeedsNewWorkerNow(counts, demand)) return false;
  if (wanted_ != 0) --wanted_;
  StartWorker();
  return true;
}

void Dispatcher::StartWorker() {
  const std::size_t index = workers_.FreeIndex();
  engine_.workers().BeginStart(index);
  std::exception_ptr error;
  try {
    const EngineUnlock unlocked(engine_);
    workers_.Start(engine_, index);
    failure_reported_ = false;
    return;
  } catch (...) {
    error = std::current_exception();
  }
  SurviveFailedStart(error);
}

// The pool carries on with the workers that it has. With none, it drops the queued jobs (P11).
void Dispatcher::SurviveFailedStart(const std::exception_ptr& error) {
  retry_at_ = os::Now() + tuning::kRetryAfterFailure;
  engine_.workers().FailStart();
  // A waiter may have left a job to the worker that did not start.
  engine_.schedule().watches().Fire(Subject::Pool());
  if (engine_.lifecycle().FailOpening(error)) {
    engine_.BeginDrain();
  } else if (!std::exchange(failure_reported_, true)) {
    const EngineUnlock unlocked(engine_);
    engine_.hooks().Error(error);
  }
  if (engine_.workers().counts().threads == 0) DropWaitingJobs();
}

// Jobs that are pushed meanwhile are spared, and get a try of their own.
void Dispatcher::DropWaitingJobs() {
  const Backlog& backlog = engine_.backlog();
  LostJobs lost(engine_, Status::kNoThread);
  for (std::size_t left = backlog.Waiting(); left != 0 && backlog.Waiting() != 0; --left) {
    if (Ticket* const task = engine_.schedule().NextUnwinding()) {
      lost.Drop(*task);
    } else if (backlog.Waiting() != 0 && !backlog.queue().Empty()) {
      lost.DropOldest();
    } else if (backlog.Waiting() != 0) {
      lost.Drop(engine_.schedule().NextLane(false)->FirstReady()->ticket());
    }
  }
  lost.Report();
}

// A worker does this before it registers. But none comes by if the last job was dropped, or ended
// its worker's thread.
bool Dispatcher::FreeSpareMemory() {
  return engine_.workers().counts().busy + engine_.workers().counts().searching == 0 &&
         detail::FreeSpareMemory(engine_);
}

void Dispatcher::Sleep() {
  if (CanUseAnotherWorker(engine_.workers().counts(), engine_.demand())) BeginWatch();
  // The worker that asked for a timer may be busy again. It gets one all the same, or it would pay
  // to wake this thread each time that it is free for a moment.
  os::Time next_retirement = NextRetirement();
  if (os::HasPassed(spare_timer_)) spare_timer_ = os::kNever;
  if (std::exchange(was_asked_for_timer_, false) && next_retirement == os::kNever) {
    spare_timer_ = Deadline(engine_.config().idle_timeout).From(os::Now());
  }
  next_retirement = std::min(next_retirement, spare_timer_);
  const os::Time next_timer = engine_.pool_clock().ToSteady(engine_.NextTimer());
  engine_.workers().SetDispatcherTimers(growth_.NextLook() != os::kNever,
                                        next_retirement != os::kNever);
  engine_.timers().SetWatchedUntil(next_timer);
  const os::Time until =
      std::min({growth_.NextLook(), side_threads_.NextLook(), next_retirement, next_timer});
  until == next_timer&& until != os::kNever ? SleepUntilTimer(until)
                                            : engine_.ParkDispatcher(until);
  was_asked_for_timer_ = next_retirement == os::kNever && engine_.workers().retirement_timed();
  // It watches even if the backlog that it was woken for has gone. Otherwise a program that makes
  // brief ones over and over would pay to wake it for each.
  if (engine_.demand().watched) BeginWatch();
}

// It spins only after a sleep of ten times as long, so that costs a tenth of an idle CPU at most.
void Dispatcher::SleepUntilTimer(os::Time due) {
  const os::PreciseTimers precise;
  const os::Duration left = due - os::Now();
  const bool spins = std::exchange(woke_ahead_of_timer_, false) && left <= tuning::kTimerLead;
  woke_ahead_of_timer_ = engine_.workers().counts().busy == 0 && left > 10 * tuning::kTimerLead;
  engine_.ParkDispatcher(due - (woke_ahead_of_timer_ ? tuning::kTimerLead : os::Duration()),
                         spins ? os::Spin{left, left} : os::Spin{});
}

// How many jobs and forks workers have ever taken unaided. A caller that has not come back by the
// time of a look is no longer expected.
std::uint64_t Dispatcher::MeasureProgress() {
  engine_.workers().ExpectCaller(false);
  const Counters totals = engine_.backlog().Totals();
  return totals.taken - totals.dispatched + engine_.workers().unqueued_work();
}

void Dispatcher::BeginWatch() {
  if (growth_.NextLook() != os::kNever) return;
  growth_.Watch(os::Now(), MeasureProgress());
}

}  // namespace jobpool::detail
