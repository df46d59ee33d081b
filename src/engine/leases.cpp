#include "engine/leases.hpp"

#include <os/compiler.hpp>

#include "policy/tuning.hpp"

#include <algorithm>

namespace jobpool::detail {

Leases::Leases(const Owners& owners, os::Mutex& mutex, const PoolIdentity& pool, std::size_t cpus)
    : backlog_(owners.backlog),
      workers_(owners.workers),
      admission_(owners.admission),
      effects_(owners.effects),
      lifecycle_(owners.lifecycle),
      fork_board_(owners.fork_board),
      mutex_(mutex),
      outboxes_(owners.backlog, owners.admission, cpus),
      pool_(pool) {}

// --- For the commit ---

JOBPOOL_NOINLINE bool Leases::NeedsCommit() {
  return WorkersMayWait() || outboxes_.AnyHasWindow() ||
         (outboxes_.AnyIsOpen() && workers_.MayNeedAnother());
}

// The end of one job may make others awaited. See EndWatch.
void Leases::RecallAwaited() {
  while (effects_.Has(Effects::kAwaited | Effects::kEndedUnseen)) {
    if (effects_.Take(Effects::kEndedUnseen)) backlog_.CatchUp();
    if (effects_.Take(Effects::kAwaited)) backlog_.lineup().RecallAwaited();
  }
}

bool Leases::CloseForbidden() {
  if (!OutboxesAreAllowed()) {
    CloseOutboxes();
    return true;
  }
  if (RunIsAllowed()) return false;
  CloseRuns();
  return true;
}

void Leases::CloseRuns() {
  backlog_.CloseRing();
  backlog_.lineup().Close();
}

void Leases::StopDrawsIfWorkersPost() {
  if (outboxes_.AnyIsWorkers()) CloseRuns();
}

bool Leases::Renew() {
  const bool moves_refill = effects_.Has(Effects::kLease);
  const bool wants_ring =
      effects_.Has(Effects::kOpenRing) || (moves_refill && backlog_.queue().RingIsOpen());
  if (wants_ring && AllowsRing()) LeaseRing();
  if (moves_refill && backlog_.lineup().IsOpen()) LeaseLineup();
  const bool serves = WorkersMayWait();
  if (serves) ServeWaitingWorkers();
  if (outboxes_.AnyIsWorkers()) outboxes_.PublishRoom(pool_.CallingThread(), SignedRoom());
  return serves || continued_ != Continued::kNone || outboxes_.AnyIsOpen();
}

bool Leases::AreAllAllowed() const {
  const Lineup& lineup = backlog_.lineup();
  const auto is_served = [this](const Lease& lease, Continued kind) {
    return !lease.MayBeAwaited() || continued_ == kind;
  };
  return RunIsAllowed() && OutboxesAreAllowed() &&
         is_served(backlog_.ring_lease(), Continued::kRing) &&
         (!lineup.InUse() || is_served(lineup.lease(), Continued::kLineup));
}

// --- The ring and the lineup. At most one of them is open. ---

// A worker that goes from one leased job to the next stays busy. So it would not notice a lower
// limit, a fork to steal, or a pusher that is due its place.
bool Leases::AllowsDrawing() const {
  return workers_.counts().busy <= workers_.counts().limit && fork_board_.size() == 0 &&
         !admission_.WantsNextWorker();
}

bool Leases::AllowsLineup() const {
  const auto wants_next_place = [this](const Planner::Source& source) {
    return source.lane != nullptr && admission_.WantsNextWorker(*source.lane);
  };
  return AllowsDrawing() && backlog_.AllowsLineup() && !admission_.quotas().AnyIsImpatient() &&
         (admission_.blocked() == 0 ||
          std::ranges::none_of(backlog_.schedule().planner().sources(), wants_next_place));
}

bool Leases::RunIsAllowed() const {
  return backlog_.queue().RingIsOpen() ? AllowsRing()
                                       : !backlog_.lineup().IsOpen() || AllowsLineup();
}

JOBPOOL_NOINLINE LineupRing* Leases::TryOpenLineup() {
  Lineup& lineup = backlog_.lineup();
  if (MayJoinLineup()) return &lineup.ring();
  lineup.CatchUp();
  CollectIfQueueIsShort();
  const bool pays =
      lineup.IsOpen() || workers_.AreMany() || backlog_.schedule().PlanMayPay(backlog_.Waiting());
  return pays && WantsLineup() && workers_.BelowLimit() && FillLineup(1, true) ? &lineup.ring()
                                                                               : nullptr;
}

// A replay takes several times as long as the rest of a worker's joining, so there is none while
// the lineup seems to have jobs.
bool Leases::MayJoinLineup() const {
  const Lineup& lineup = backlog_.lineup();
  const std::size_t threads = workers_.counts().busy + workers_.inline_slots() + 1;
  return lineup.IsOpen() && lineup.lease().IsOpen() && workers_.BelowLimit() && AllowsLineup() &&
         backlog_.Waiting() != 0 && backlog_.schedule().planner().HasSlotsFor(threads);
}

void Leases::RefillLineup() {
  ExpectLongHold();
  backlog_.CatchUp();
  CollectIfQueueIsShort();
  if (backlog_.lineup().IsOpen() && WantsLineup()) FillLineup(0, false);
  backlog_.lineup().ForgetCut();
  if (WorkersMayWait()) ServeWaitingWorkers();
}

// A new plan may have a lane whose pushers forbid it.
bool Leases::FillLineup(std::size_t newcomers, bool may_plan_anew) {
  Lineup& lineup = backlog_.lineup();
  if (lineup.IsOutdated()) lineup.Close();
  if (!AllowsLineup() || (may_plan_anew && backlog_.Waiting() == 0)) return false;
  const std::size_t threads = workers_.counts().busy + workers_.inline_slots() + newcomers;
  if (!lineup.Fill(threads, may_plan_anew)) return false;
  AllowsLineup() ? LeaseLineup() : lineup.Close();
  return lineup.IsOpen();
}

void Leases::LeaseRing() {
  if (continued_ == Continued::kLineup) DismissWaitingWorkers();
  backlog_.OpenRing(JobsUntilGrant(), ShouldContinue());
  continued_ = backlog_.ring_lease().MayBeAwaited() ? Continued::kRing : Continued::kNone;
}

void Leases::LeaseLineup() {
  if (continued_ == Continued::kRing) DismissWaitingWorkers();
  backlog_.lineup().Open(JobsUntilGrant(), ShouldContinue());
  continued_ = backlog_.lineup().lease().MayBeAwaited() ? Continued::kLineup : Continued::kNone;
}

// How many more leased jobs may be drawn before a blocked pusher must hear of the room.
std::size_t Leases::JobsUntilGrant() const {
  if (admission_.blocked() == 0) return SIZE_MAX;
  std::size_t jobs = admission_.JobsUntilGrant(backlog_.schedule().own_lane(), load());
  for (const Planner::Source& source : backlog_.schedule().planner().sources()) {
    if (source.lane != nullptr)
      jobs = std::min(jobs, admission_.JobsUntilGrant(*source.lane, load()));
  }
  return jobs;
}

// --- Workers that wait for the next run. They give up after a while, so this only saves time. ---

// A worker that waits for the ring counts as busy, so a short queue could not spare its place.
bool Leases::ShouldContinue() const {
  return workers_.AreMany() && lifecycle_.IsOpen() &&
         (backlog_.schedule().own_lane().capacity >= tuning::kShortQueue || lease_limits.eager);
}

Lease& Leases::ContinuedLease() const {
  return continued_ == Continued::kRing ? backlog_.ring_lease() : backlog_.lineup().lease();
}

JOBPOOL_NOINLINE void Leases::ServeWaitingWorkers() {
  if (!ShouldContinue() || !AllowsDrawing() || !workers_.idle_waiters().Empty()) {
    return DismissWaitingWorkers();
  }
  if (backlog_.Waiting() == 0) return;
  if (continued_ == Continued::kLineup) {
    // A push that has outdated the plan is likely to be followed by more. So the next plan is left
    // to the first worker that finds the lineup empty.
    if (!backlog_.lineup().IsOpen() && backlog_.lineup().was_cut_short()) return;
    CollectIfQueueIsShort();
    if (WantsLineup()) FillLineup(0, true);
  } else if (AllowsRing()) {
    LeaseRing();
  }
  if (WorkersMayWait()) DismissWaitingWorkers();
}

void Leases::DismissWaitingWorkers() {
  ContinuedLease().Dismiss();
  continued_ = Continued::kNone;
}

// --- Outboxes ---

// A posted job wakes nobody, and the schedule does not see it.
bool Leases::AllowsPosts() const {
  if (workers_.MayNeedAnother() || workers_.NoSlotIsOut() || fork_board_.size() != 0) return false;
  if (backlog_.queue().HasSpilled()) return false;
  if (outboxes_plan_ == 0) return backlog_.GoesInOrder();
  return backlog_.lineup().IsOpen() && backlog_.AllowsLineup() &&
         backlog_.schedule().planner().number() == outboxes_plan_;
}

// A window is of use only while the workers have a backlog to go on with.
bool Leases::AllowsWindows() const {
  return !admission_.MustServeInOrder() && backlog_.Waiting() != 0;
}

// A worker's posts may overflow, and a blocked pusher must hear of that.
bool Leases::OutboxesAreAllowed() const {
  return !outboxes_.AnyIsOpen() ||
         (AllowsPosts() && (!outboxes_.AnyHasWindow() || AllowsWindows()) &&
          (!outboxes_.AnyIsWorkers() || admission_.blocked() == 0));
}

bool Leases::MayOpenOutbox() {
  const Schedule& schedule = backlog_.schedule();
  if (!outboxes_.AnyIsOpen()) outboxes_plan_ = schedule.Chooses() ? schedule.planner().number() : 0;
  return lease_limits.outbox != 0 && AllowsPosts();
}

// A worker's posts could take the places that a window has, so the two are not open together.
JOBPOOL_NOINLINE void Leases::OpenOutbox(ThreadState& thread) {
  if (thread.forks_for != &pool_ || outboxes_.AnyHasWindow() || admission_.blocked() != 0 ||
      !MayOpenOutbox())
    return;
  if (outboxes_plan_ != 0 && backlog_.schedule().planner().YieldsToJobQueue()) return;
  outboxes_.Open(thread, {});
  outboxes_.PublishRoom(thread, SignedRoom());
}

// It takes half of the room at most, and so leaves some for other pushers.
JOBPOOL_NOINLINE void Leases::OpenWindow(ThreadState& thread, LaneState& lane,
                                         const Conditions& like) {
  if (thread.pool != nullptr || !lane.IsPlanned() || outboxes_.AnyIsWorkers()) return;
  const std::size_t places =
      std::min(Admission::Places(lane, backlog_.queue().Size()) / 2, Outbox::kSize);
  const bool pays = lease_limits.eager ? places != 0
                                       : places >= tuning::kSmallestWindow &&
                                             backlog_.Waiting() >= workers_.counts().busy;
  if (pays && MayOpenOutbox() && outboxes_plan_ != 0 && AllowsWindows()) {
    // A place in a key cannot be reserved before the key is known.
    const bool limits_keys = lane.limits != nullptr && lane.limits->max_per_key != kUnlimited;
    outboxes_.Open(thread,
                   {&lane, places, like.keyed != 0 && !limits_keys,
                    backlog_.schedule().planner().priority(), like.has_cost != 0 ? 1U : 0U});
  }
}

JOBPOOL_NOINLINE void Leases::Collect(bool closes) {
  if (!outboxes_.AnyIsOpen()) return;
  ExpectLongHold();
  backlog_.ring_lease().CatchUp();
  outboxes_.Collect(SignedRoom(), closes);
  if (outboxes_.AnyIsWorkers()) outboxes_.PublishRoom(pool_.CallingThread(), SignedRoom());
  if (backlog_.queue().HasSpilled()) effects_.Add(Effects::kLease);
}

// The room in the pool's own queue, or else minus the number of jobs that are past its bound.
std::int64_t Leases::SignedRoom() const {
  const LaneState& own = backlog_.schedule().own_lane();
  const Load now = load();
  const auto clamped = [](std::size_t count) {
    return static_cast<std::int64_t>(std::min<std::size_t>(count, INT32_MAX));
  };
  if (const std::size_t room = admission_.Room(own, now); room != 0) return clamped(room);
  const std::int64_t places = clamped(own.capacity) + clamped(now.unused_workers);
  return std::min<std::int64_t>(places - clamped(now.job_queue + own.Queued()), 0);
}

void Leases::ExpectLongHold() NO_THREAD_SAFETY_ANALYSIS {
  if (workers_.AreMany()) mutex_.ExpectLongHold();
}

}  // namespace jobpool::detail
