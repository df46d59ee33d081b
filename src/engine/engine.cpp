// The engine's steps while jobs come and go: the commit, sleeping, and accepting and taking a job.
#include "engine/engine.hpp"

#include <os/compiler.hpp>
#include <os/lock.hpp>

#include "policy/tuning.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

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
  struct EndOfSleep final : Tick {
    EndOfSleep(Effects& of_pool, Sleeper& whom) : effects(of_pool), sleeper(whom) {}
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

}  // namespace jobpool::detail
