#include "engine/engine.hpp"
#include "engine/shedder.hpp"

#include <os/lock.hpp>

#include "base/check.hpp"
#include "engine/engine_lock.hpp"
#include "job/inside.hpp"
#include "policy/tuning.hpp"
#include "policy/wake_rule.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

Engine::Engine(Options& options, DispatcherMain main)
    : config_(options),
      identity_(*this),
      dispatcher_main_(main),
      test_time_(options.clock != nullptr ? Ref<TestTime>(TestTime::Of(*options.clock))
                                          : Ref<TestTime>()),
      hooks_(options, config_.name),
      recent_limit_(options.workers),
      ticket_memory_(config_.shards),
      sharded_refs_(*this, config_.shards),
      workers_(effects_, {.limit = options.workers,
                          .cpus = config_.cpus,
                          .floor = config_.min_workers.value_or(SIZE_MAX),
                          .idle_ones_retire = config_.IdleWorkersRetire()}),
      fork_board_(effects_),
      backlog_(effects_, options.queue_capacity, config_.cpus,
               test_time() != nullptr ? test_time_->pool_clock() : PoolClock()),
      lifecycle_(effects_),
      admission_(effects_, backlog_.schedule(), config_.cpus, options.cost_capacity),
      leases_({effects_, lifecycle_, workers_, backlog_, admission_, fork_board_}, mutex_,
              identity_, config_.cpus),
      timers_(effects_) {
  SetUp(LaneOrOwn(nullptr),
        {.max_per_key = options.max_per_key, .target_wait = options.target_wait});
}

void Engine::SetUp(LaneState& lane, const LaneOptions& options) {
  const bool sheds = options.target_wait.count() != 0;
  lane.needs_extras = sheds || pool_clock().IsForTests();
  if (!sheds && options.cost_capacity == kUnlimited && options.max_per_key == kUnlimited) return;
  lane.limits =
      std::make_unique<LaneLimits>(LaneLimits{{options.cost_capacity},
                                              options.max_per_key,
                                              Shedder::Make(*this, lane, options.target_wait)});
}

// --- The commit ---

// Most critical sections queue, take or end one job of the job queue, and call for one step.
JOBPOOL_FLATTEN void Engine::CommitEffects() {
  const bool is_usual = effects_.HasOnly(Effects::kWork | Effects::kWorkerBusy) ||
                        (effects_.HasOnly(Effects::kWork | Effects::kWorkerBusy | Effects::kRoom) &&
                         admission_.blocked() == 0 && !workers_.NoSlotIsOut());
  if (!is_usual || leases_.MayNeedCommit()) return CommitEveryStep();
  if (workers_.MayNeedAnother() || MayConcernWaiters()) return CommitWakeUps();
  effects_.Clear();
}

// Each step may add effects for the later ones.
JOBPOOL_NOINLINE JOBPOOL_FLATTEN void Engine::CommitEveryStep() {
  CommitRoom();
  if (leases_.Renew()) CommitRoom();
  if (effects_.Has(Effects::kRoom) && Idle()) {
    workers_.idle_waiters().WakeAll(effects_);
    if (!lifecycle_.IsOpen()) {
      lifecycle_.phase_waiters().WakeAll(effects_);
      effects_.Add(Effects::kDispatcher);
    }
  }
  if (effects_.Has(Effects::kTimer)) timers_.Rearm(NextTimer());
  CommitWakeUps();
}

JOBPOOL_NOINLINE JOBPOOL_FLATTEN void Engine::CommitWakeUps() {
  if (effects_.Has(Effects::kWork | Effects::kRoom) && workers_.MayNeedAnother()) {
    workers_.SendFor(Unclaimed());
  }
  if (MayConcernWaiters() && !workers_.AnyToSpare()) schedule().watches().Fire(Subject::Pool());
  if (effects_.Has(Effects::kWatch | Effects::kDispatcher | Effects::kSleeper)) WakeSleepers();
  effects_.Clear();
}

// A waiter may have left a speculative job to the worker that has just become busy.
bool Engine::MayConcernWaiters() {
  return effects_.Has(Effects::kWorkerBusy) && !schedule().watches().Empty();
}

// Closing a lease shows what the workers have done, which may give more room.
void Engine::CommitRoom() {
  if (effects_.Has(Effects::kAwaited | Effects::kEndedUnseen)) leases_.RecallAwaited();
  do {
    if (effects_.Has(Effects::kSchedule) && schedule().HasChangedLanes()) ReviewChangedLanes();
    if (admission_.blocked() != 0) GrantRoom();
    if (effects_.Has(Effects::kQuota)) GrantQuotas();
  } while (leases_.AnyIsOpen() && leases_.CloseForbidden());
}

JOBPOOL_NOINLINE void Engine::ReviewChangedLanes() {
  while (LaneState* const lane = schedule().PopChangedLane()) {
    fork_board_.Review(*lane);
    admission_.Review(*lane);
    if (LaneShedder* const shedder = lane->shedder()) shedder->Review();
    schedule().FireWatchesForStart(*lane);
    if (lane->FreeSlots() == 0) schedule().watches().Fire(Subject::Pool());
    schedule().Release(*lane);
  }
}

JOBPOOL_NOINLINE void Engine::GrantQuotas() {
  effects_.Take(Effects::kQuota);
  if (admission_.quotas().waiting() != 0) admission_.quotas().Grant();
}

JOBPOOL_NOINLINE void Engine::GrantRoom() {
  if (effects_.Has(Effects::kNoMoreRoom)) admission_.EndAllPatience();
  if (!effects_.Has(Effects::kRoom)) return;
  Rivals rivals{.deques = fork_board_.size()};
  if (schedule().InUse() && backlog_.Waiting() > workers_.counts().searching) {
    rivals.urgency = backlog_.Urgency();
  }
  admission_.Grant(load(), rivals);
}

JOBPOOL_NOINLINE void Engine::WakeSleepers() NO_THREAD_SAFETY_ANALYSIS {
  if (effects_.Has(Effects::kWatch)) schedule().watches().Deliver();
  if (effects_.Has(Effects::kDispatcher)) effects_.Wake(dispatcher_);
  while (Sleeper* const sleeper = effects_.PopSleeper()) {
    if (sleeper->inbox != nullptr) {
      sleeper->inbox->Wake();
    } else {
      mutex_.Wake(sleeper->parker);
    }
  }
}

// Test builds check these at each unlock. src/README.md lists them.
void Engine::CheckInvariants() const {
  const WorkerCounts& counts = workers_.counts();
  JOBPOOL_CHECK(!CanUseAnotherWorker(counts, demand()) || counts.searching != 0 ||
                demand().watched || !dispatcher_.asleep);
  JOBPOOL_CHECK(counts.busy + counts.searching + counts.free + counts.starting <= counts.threads);
  JOBPOOL_CHECK(counts.arriving <= counts.busy + counts.starting);
  const Counters totals = backlog_.Totals();
  const std::uint64_t known =
      totals.succeeded + totals.failed + totals.dropped + backlog_.QueuedJobs();
  JOBPOOL_CHECK(known <= totals.accepted);
  JOBPOOL_CHECK(totals.accepted <=
                known + counts.busy + workers_.inline_slots() + leases_.outboxes().running());
  JOBPOOL_CHECK(leases_.AreAllAllowed());
  JOBPOOL_CHECK(backlog_.lineup().between_jobs() <= counts.busy);
  JOBPOOL_CHECK(lifecycle_.IsOpen() || admission_.AllBlocked() == 0);
}

// --- Sleeping ---

// The thread's own commit may bring what it waits for.
bool Engine::Park(Sleeper& sleeper, os::Time deadline, os::Spin spin) NO_THREAD_SAFETY_ANALYSIS {
  sleeper.asleep = true;
  Commit();
  if (!sleeper.asleep) return true;
  bool paid_off = false;
  if (sleeper.inbox != nullptr) {
    const os::Unlocked unlocked(mutex_);
    paid_off = sleeper.inbox->Wait(deadline, spin);
  } else {
    paid_off = mutex_.Wait(sleeper.parker, deadline, spin);
  }
  sleeper.asleep = false;
  return paid_off;
}

void Engine::Park(Sleeper& sleeper, os::Time deadline, SpinBudget* budget) {
  os::Duration spin = budget != nullptr ? budget->Take() : os::Duration::zero();
  if (spin > os::Duration::zero() && deadline != os::kNever) {
    spin = std::min(spin, deadline - os::Now());
  }
  const bool crowded = workers_.IsCrowded(0);
  const bool paid_off =
      Park(sleeper, deadline, {spin, crowded ? os::Duration::zero() : tuning::kSpinBeforeYielding});
  if (spin > os::Duration::zero()) budget->Record(paid_off);
}

// No sleep can be timed by a TestClock, so the dispatcher ends it.
void Engine::Park(Sleeper& sleeper, os::Time deadline, os::Time time, SpinBudget* budget) {
  if (!pool_clock().IsForTests() || time == os::kNever)
    return Park(sleeper, std::min(deadline, time), budget);
  struct WakeUp final : Tick {
    WakeUp(Effects& of_pool, Sleeper& whom) : effects(of_pool), sleeper(whom) {}
    void Ring() noexcept override { effects.Wake(sleeper); }
    Effects& effects;
    Sleeper& sleeper;
  } wake_up(effects_, sleeper);
  timers_.Set(wake_up, time);
  Park(sleeper, deadline);
  timers_.Unset(wake_up);
}

Mailbox::Message Engine::AwaitMessage(Mailbox& mailbox, bool may_spin) {
  const os::Duration spin = may_spin ? workers_.worker_spin().Take() : os::Duration::zero();
  const bool spins = spin != os::Duration::zero();
  // A caller that helps is one of the busy workers. Counting it twice slows short loops by a sixth.
  const bool crowded = workers_.IsCrowded(config_.callers_help ? 0 : 1);
  Register(mailbox, spins);
  const bool paid_off = Park(mailbox.sleeper, os::kNever,
                             {spin, crowded ? os::Duration::zero() : tuning::kSpinBeforeYielding});
  if (spins) workers_.worker_spin().Record(paid_off);
  while (mailbox.message == Mailbox::Message::kNone) Park(mailbox.sleeper);
  paid_off ? backlog_.Prefetch() : fork_board_.Prefetch();
  return workers_.Receive(mailbox);
}

void Engine::Prefetch() const {
  backlog_.Prefetch();
  backlog_.queue().PrefetchOldestTicket();
}

bool Engine::UrgentJobWaits(const LaneState& lane, int priority) const {
  if (!workers_.AnyToSpare() && backlog_.Outranks(lane.UrgencyOf(priority))) return true;
  const bool has_only_this_slot =
      lane.FreeSlots() == 0 || (lane.has_local_priorities && !workers_.AnyToSpare());
  if (!has_only_this_slot || backlog_.schedule().paused()) return false;
  Conditions* const first = lane.FirstReady();
  return first != nullptr && first->priority > priority && lane.Allows(first->ticket().gate());
}

// --- Accepting a job ---

JOBPOOL_NOINLINE void Engine::CatchUp() {
  backlog_.CatchUp();
  leases_.CollectPosts();
  // A thief's place is due to the pusher that wants it, so the thief must come and have it granted.
  if (!admission_.WantsNextWorker()) workers_.ReleaseThieves(fork_board_.thieves().TakeNewcomers());
}

std::size_t Engine::TryAcceptEach(const Offer& offer, std::span<void* const> sources) {
  if (!lifecycle_.IsOpen()) return 0;
  return backlog_.AddEach(offer, sources.first(std::min(Room(), sources.size())),
                          Acceptance(NowIfTimed()));
}

// These two look at what the workers have done only if they have to.
JOBPOOL_NOINLINE bool Engine::HasRoomWithWorkers() {
  if (schedule().InUse()) return HasRoomFor(Pusher(schedule().own_lane()));
  if (!backlog_.lineup().InUse() &&
      admission_.PlainRoom(workers_.counts().limit, backlog_.queue().SizeBehindRun()) == 0) {
    return false;
  }
  if (Room() != 0) return true;
  CatchUp();
  if (leases_.outboxes().AnyHasWindow() && Room() == 0) leases_.CloseWindows();
  return Room() != 0;
}

JOBPOOL_NOINLINE JOBPOOL_FLATTEN bool Engine::HasRoomFor(const Pusher& pusher) {
  leases_.CollectPosts();
  if (pusher.lane.HasRate()) schedule().Update(pusher.lane);
  if (admission_.HasRoomFor(pusher, load())) return true;
  CatchUp();
  if (admission_.HasRoomFor(pusher, load())) return true;
  if (!leases_.outboxes().AnyHasWindow() || !Admission::MayLoseToWindows(pusher.lane, load()))
    return false;
  leases_.CloseWindows();
  return admission_.HasRoomFor(pusher, load());
}

bool Engine::HasQuotaFor(const Need& need) {
  if (admission_.quotas().Fit(need)) return true;
  backlog_.CatchUp();
  leases_.CloseWindows();
  return admission_.quotas().Fit(need);
}

void Engine::CountOverflow(LaneState& lane, bool is_new) {
  backlog_.Count(&Counters::overflowed, lane);
  if (admission_.blocked() != 0)
    admission_.NoteOverflow(lane, load(), backlog_.TakenFrom(lane), is_new);
}

// --- Taking a job ---

JOBPOOL_FLATTEN bool Engine::TakeNext(TakenJob& job) {
  leases_.CollectIfQueueIsShort();
  if (!workers_.BelowLimit() || (backlog_.lineup().IsOpen() && backlog_.Waiting() == 0))
    return false;
  if (!backlog_.Take(job)) return false;
  job.slot = workers_.Acquire();
  UnsetStartBy(job);
  return true;
}

JOBPOOL_FLATTEN void Engine::Take(Ticket& ticket, Slot slot, bool needs_turn, TakenJob& job) {
  backlog_.Take(ticket, job, needs_turn);
  job.slot = std::move(slot);
  UnsetStartBy(job);
}

void Engine::Withdraw(Ticket& ticket, Status reason, TakenJob& job) {
  backlog_.Withdraw(ticket, job);
  job.verdict = reason;
  job.slot = workers_.AcquireInline();
  UnsetStartBy(job);
}

bool Engine::WithdrawOldest(Status reason, TakenJob& job) {
  if (!backlog_.WithdrawOldest(job)) return false;
  job.verdict = reason;
  job.slot = workers_.AcquireInline();
  return true;
}

// The alarm of a task that is under way is its time limit.
void Engine::UnsetStartBy(const TakenJob& job) {
  Extras* const extras = job.ticket.get() != nullptr ? job.ticket->extras() : nullptr;
  if (extras != nullptr && !job.ticket->IsUnderWay()) timers_.Unset(extras->alarm);
}

FrontRing::Shared* Engine::OpenRing() {
  effects_.Add(Effects::kOpenRing);
  Commit();
  return leases_.Ring();
}

void Engine::RefillRing() {
  backlog_.CatchUp();
  leases_.CollectPosts();
  effects_.Add(Effects::kRoom | Effects::kOpenRing);
}

void Engine::EndTheft() {
  mutex_.PrefetchState();
  fork_board_.Prefetch();
  fork_board_.thieves().Leave();
  PassBetweenJobs();
}

// The worker may take its next job before it lets go of the lock, and the commit would not see that
// it was unused for a moment. In a plain pool that leaves the room as it is. But a lane's pusher
// may be due this very worker, and its forks the slot that is free, so that step of the commit is
// early.
void Engine::PassBetweenJobs() {
  workers_.ReleaseThieves(fork_board_.thieves().TakeNewcomers());
  if (schedule().InUse() && (admission_.blocked() != 0 || schedule().HasChangedLanes()))
    CommitRoom();
}

void Engine::Register(Mailbox& mailbox, bool spins) {
  fork_board_.Withdraw(mailbox.forks);
  if (workers_.NoSlotIsOut()) leases_.FreeSpareMemory();
  mailbox.state.spare_batches.Clear();
  mailbox.state.spare_frames.Clear();
  workers_.Register(mailbox, spins, lifecycle_.phase() == Phase::kStopping);
}

// --- The pool's and the lanes' settings and life ---

void Engine::Tune(std::size_t workers) {
  workers_.SetLimit(workers);
  recent_limit_.Store<os::kRelaxed>(workers);
  schedule().watches().Fire(Subject::Pool());
  // The limit is a part of each lane's bound on tasks.
  for (LaneState* lane = schedule().FirstLane(); lane != nullptr && admission_.blocked() != 0;
       lane = Schedule::LaneAfter(*lane)) {
    admission_.Review(*lane);
  }
}

void Engine::SetPaused(bool paused) {
  if (lifecycle_.IsOpen()) schedule().SetPaused(paused);
}

void Engine::SetPaused(LaneState& lane, bool paused) {
  if (!lifecycle_.IsClosed(lane)) schedule().SetPaused(lane, paused);
}

bool Engine::BeginDrain() {
  leases_.CloseWindows();
  if (!lifecycle_.Close()) return false;
  for (LaneState* lane = schedule().FirstLane(); lane != nullptr;
       lane = Schedule::LaneAfter(*lane)) {
    EndPauseAndDismissPushers(*lane);
  }
  schedule().SetPaused(false);
  timers_.UnsetOtherTicks();
  return true;
}

bool Engine::BeginDrain(LaneState& lane) {
  leases_.CloseWindows();
  if (!lifecycle_.Close(lane)) return false;
  EndPauseAndDismissPushers(lane);
  return true;
}

void Engine::EndPauseAndDismissPushers(LaneState& lane) {
  admission_.Dismiss(lane);
  if (lane.paused()) schedule().SetPaused(lane, false);
}

void Engine::AdvancePhase() {
  backlog_.CatchUp();
  if (workers_.counts().starting != 0) return;
  const bool open = lifecycle_.IsOpen();
  if (!open || workers_.counts().threads >= workers_.Floor()) lifecycle_.EndOpening();
  if (open || !Idle() || admission_.reserved() != 0 || !promises_.LetPoolStop()) return;
  lifecycle_.Advance(Phase::kStopping);
  backlog_.EndCancel();
  timers_.idle_chore_threads().WakeAll(effects_);
}

// on_error may push a job, for which the hook throws again.
JOBPOOL_NOINLINE void Engine::ReportFromContextHook() noexcept {
  bool& is_reporting = ThisThread().reports_context_hook;
  if (std::exchange(is_reporting, true)) return PrintError(config_.name, std::current_exception());
  Report(std::current_exception());
  is_reporting = false;
}

void Engine::Report(std::exception_ptr error) {
  const Ref<Engine> keep(*this);  // The hook may destroy the Pool.
  const EngineLock lock(*this);
  lock.InForkedChild() ? PrintError(config_.name, error) : ReportUnderLock(std::move(error));
}

void Engine::ReportUnderLock(std::exception_ptr error) {
  if (lifecycle_.phase() == Phase::kOpening || lifecycle_.phase() >= Phase::kJoining) {
    const EngineUnlock unlocked(*this);
    return PrintError(config_.name, std::exchange(error, nullptr));
  }
  Slot slot = workers_.AcquireInline();
  {
    const EngineUnlock unlocked(*this);
    const Inside inside(identity_);
    hooks_.Error(std::exchange(error, nullptr));
  }
  workers_.Release(std::move(slot));
}

}  // namespace jobpool::detail
