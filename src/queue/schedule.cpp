#include "queue/schedule.hpp"

#include <os/compiler.hpp>

#include "base/check.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace jobpool::detail {
namespace {

bool IsReturningJob(const Ticket& ticket) {
  return ticket.type().ComesBack() && !ticket.IsBranch();
}

}  // namespace

Schedule::Schedule(Effects& effects, std::size_t own_capacity, PoolClock clock)
    : effects_(effects),
      watches_(effects),
      clock_(clock),
      planner_(effects),
      own_({.queue_capacity = own_capacity}, true) {
  Retain(own_);
}

void Schedule::Retain(LaneState& lane) {
  if (lane.users_++ != 0) return;
  lane.AddRef();
  lanes_.PushBack(lane);
  has_had_shedder_ = has_had_shedder_ || lane.shedder() != nullptr;
  NoteUse();
}

void Schedule::Release(LaneState& lane) {
  if (--lane.users_ != 0) return;
  Stand(lane, Standing::kNone, 0, false);
  planner_.NoteGone(lane);
  lanes_.Remove(lane);
  if (passed_over_.lane == &lane) passed_over_ = {};
  NoteUse();
  lane.DropRef();
}

void Schedule::SetPaused(bool paused) {
  if (std::exchange(paused_, paused) == paused) return;
  NoteUse();
  NoteChange(own_);
  for (LaneState* lane = has_had_shedder_ ? FirstLane() : nullptr; lane != nullptr;
       lane = LaneAfter(*lane)) {
    if (lane->shedder() != nullptr) NoteChange(*lane);
  }
  effects_.Add(Effects::kNoMoreRoom | Effects::kTimer);
  watches_.Fire(Subject::Pool());
}

void Schedule::SetPaused(LaneState& lane, bool paused) {
  lane.paused_ = paused;
  planner_.Outdate();
  Update(lane);
}

void Schedule::SetLimit(LaneState& lane, std::size_t limit) {
  lane.limit_ = limit;
  planner_.Outdate();
  lane.recent_limit_.Store<os::kRelaxed>(limit);
  Update(lane);
}

// The lanes that wait for their rates are sorted by those.
void Schedule::SetRate(LaneState& lane, const Rate& rate) {
  if (lane.standing_ == Standing::kThrottled) Stand(lane, Standing::kNone, 0, false);
  RateRule rule = LaneState::RuleOf(rate);
  rule.TakeOver(lane.rate_, clock_.Now());
  lane.rate_ = rule;
  lane.recent_rate_.Set(lane.HasRate());
  planner_.Outdate();
  Update(lane);
}

// Such jobs join no line, so they are all in the tree.
bool Schedule::ExemptNextFromRate(LaneState& lane, Conditions& cursor) {
  Conditions* const job =
      lane.queue_.tree().FirstNot([&](const Conditions& other) { return !cursor.Precedes(other); });
  if (job == nullptr || !lane.HasRate()) return false;
  if (job->gate == kRateAndPause) {
    cursor.priority = job->priority;
    cursor.number = job->number;
  } else {
    lane.queue_.Remove(*job, ClearedBelow(lane));
    AddUncounted(*job);
    Update(lane);
  }
  return true;
}

void Schedule::NoteChange(LaneState& lane) {
  effects_.Add(Effects::kSchedule | Effects::kWork | Effects::kRoom);
  const bool is_awaited =
      lane.room.blocked() != 0 || !lane.forks.Empty() || !watches_.Empty() || lane.needs_extras;
  if (!is_awaited || std::exchange(lane.is_among_changed_, true)) return;
  Retain(lane);
  changed_.PushBack(lane);
}

JOBPOOL_NOINLINE void Schedule::UpdateNow(LaneState& lane, bool share_changed) {
  NoteChange(lane);
  lane.starts_allowed_ = lane.paused_     ? 0
                         : lane.HasRate() ? lane.rate_.Available(clock_.Now())
                                          : SIZE_MAX;
  std::size_t allowed = lane.starts_allowed_;
  if (lane.uncounted_count_ != 0 && !lane.paused_) {
    allowed = lane.uncounted_count_ + std::min(allowed, lane.ready_count_);
  }
  const std::size_t startable = std::min({lane.ready_count_, lane.FreeSlots(), allowed});
  if (!lane.unwinding_.Empty() && lane.FreeSlots() != 0)
    OfferUnwinding(*lane.unwinding_.PopFront());
  startable_ += startable - std::exchange(lane.startable_, startable);

  const bool has_backlog =
      lane.ready_count_ != 0 || (lane.running_ != 0 && lane.held_count_ != 0 && &lane != &own_);
  const bool was_active = std::exchange(lane.active_, has_backlog && allowed != 0);
  active_lanes_ += (lane.active_ ? 1U : 0U) - (was_active ? 1U : 0U);

  int urgency = startable != 0 ? lane.UrgencyOf(lane.FirstReady()->priority)
                               : std::numeric_limits<int>::min();
  const bool has_plain_jobs = &lane == &own_ && job_queue_has_jobs_;
  if (has_plain_jobs) urgency = std::max(urgency, 0);
  const bool is_wanted = lane.ready_count_ != lane.uncounted_count_ || lane.room.blocked() != 0;
  const Standing standing = startable != 0 || has_plain_jobs ? Standing::kCompeting
                            : is_wanted && !lane.paused_ && lane.starts_allowed_ == 0
                                ? Standing::kThrottled
                                : Standing::kNone;
  if (share_changed || standing != lane.standing_ || urgency != lane.urgency_) {
    Stand(lane, standing, urgency, was_active);
  }
}

// Moves the lane to where it belongs among those that compete, or that wait for their rates.
JOBPOOL_NOINLINE void Schedule::Stand(LaneState& lane, Standing standing, int urgency,
                                      bool was_active) {
  const Standing before = std::exchange(lane.standing_, standing);
  const int urgency_before = std::exchange(lane.urgency_, urgency);
  competing_lanes_ +=
      (standing == Standing::kCompeting ? 1U : 0U) - (before == Standing::kCompeting ? 1U : 0U);
  if (before == Standing::kCompeting) competing_.Remove(lane);
  if (before == Standing::kThrottled) throttled_.Remove(lane);
  if (standing == Standing::kThrottled) {
    lane.rate_.AwaitNextStart();
    throttled_.Insert(lane);
    effects_.Add(Effects::kTimer);
  }
  if (standing != Standing::kCompeting) return;
  planner_.NoteCompeting(lane, urgency);
  if (before != Standing::kCompeting || urgency != urgency_before) {
    const LaneState* const rival =
        competing_.FirstNot([urgency](const LaneState& other) { return other.urgency_ > urgency; });
    if (rival != nullptr && rival->urgency_ == urgency) {
      was_active ? lane.share_.Rejoin(rival->share_)
                 : lane.share_.JoinFromIdle(rival->share_, last_turn_);
    }
  }
  competing_.Insert(lane);
}

// On each list of held jobs the cleared ones come first, so that Clear need not search. They do
// when it begins, and only a job whose delay is lifted moves from one such list to another.
void Schedule::Enlist(Conditions& job, Planner::Cause cause) {
  LaneState& lane = *job.lane;
  watches_.Fire(job.ticket());
  job.holds == 0 ? CountReady(lane) : static_cast<void>(++lane.held_count_);
  if (job.holds == 0 && job.gate != kRateAndPause && lane.HasRate()) {
    AddUncounted(job);
  } else if (job.holds == 0 || job.holds == kForKey) {
    const bool is_newest =
        cause == Planner::Cause::kNewest && !lane.needs_extras && job.gate == kRateAndPause;
    lane.queue_.Insert(job, is_newest, ClearedBelow(lane));
    if (lane.IsPlanned()) planner_.NoteEnlisted(job, cause);
  } else if ((job.holds & kForTime) != 0) {
    lane.delayed_.PushBack(job);
  } else {
    lane.continuations_.PushBack(job);
    lane.helpers_.WakeAll(effects_);
  }
}

void Schedule::AddUncounted(Conditions& job) {
  job.index = kUncounted;
  ++job.lane->uncounted_count_;
  job.lane->uncounted_.Insert(job);
}

void Schedule::Delist(Conditions& job) {
  LaneState& lane = *job.lane;
  --(job.holds == 0 ? lane.ready_count_ : lane.held_count_);
  if (job.holds == 0 && job.index == kUncounted) {
    --lane.uncounted_count_;
    lane.uncounted_.Remove(job);
  } else if (job.holds == 0 || job.holds == kForKey) {
    lane.queue_.Remove(job, ClearedBelow(lane));
    if (lane.IsPlanned() && !lane.queue_.PassedAreInOrder()) planner_.Outdate();
  } else {
    ((job.holds & kForTime) != 0 ? lane.delayed_ : lane.continuations_).Remove(job);
  }
}

void Schedule::Prepare(Conditions& job, std::optional<std::uint64_t> key, bool may_be_delayed) {
  if (key) ReserveKey();
  if (may_be_delayed) ReserveDelay(job);
  if (IsReturningJob(job.ticket())) ++job.lane->returning_;
  PrepareReserved(job, key.value_or(0));
}

void Schedule::NoteFirstJob(LaneState& lane) {
  Retain(lane);
  if (!WasEverUsed()) was_used_.Set(true);
}

JOBPOOL_FLATTEN void Schedule::Add(Conditions& job, std::uint64_t number,
                                   const std::optional<Due>& due) {
  job.number = number & ((std::uint64_t{1} << 54) - 1);
  if (due) {
    job.holds |= kForTime;
    delays_.Add(job, *due);
    if (job.by_time_of_day != 0 || due->at <= delays_.NextLook()) effects_.Add(Effects::kTimer);
  }
  Enlist(job, number == last_arrival_ && job.begun == 0 ? Planner::Cause::kNewest
                                                        : Planner::Cause::kOther);
  ++queued_;
  in_use_ = true;
  if (!TryUpdateForNewJob(*job.lane, job)) Update(*job.lane);
}

// Most jobs join a backlog, and leave their lane where it stands.
bool Schedule::TryUpdateForNewJob(LaneState& lane, const Conditions& job) {
  if (lane.HasRate() || lane.needs_extras || !watches_.Empty()) return false;
  if (job.holds != 0) return lane.active_ || lane.is_own;
  if (lane.startable_ == 0 || lane.UrgencyOf(job.priority) > lane.urgency_) return false;
  if (lane.startable_ < lane.FreeSlots()) {
    ++lane.startable_;
    ++startable_;
  }
  effects_.Add(Effects::kWork);
  return true;
}

void Schedule::Lift(Conditions& job, Hold hold) {
  JOBPOOL_CHECK((job.holds & hold) != 0);
  LaneState& lane = *job.lane;
  if (job.holds == kForKey && (job.gate == kRateAndPause || !lane.HasRate())) {
    watches_.Fire(job.ticket());
    job.holds = 0;
    --lane.held_count_;
    CountReady(lane);
    lane.queue_.NoteReady(job);
    if (lane.IsPlanned()) planner_.NoteEnlisted(job, Planner::Cause::kByKey);
    Update(lane);
    return job.ticket().OnHoldLifted();
  }
  const bool stays_delayed = hold != kForTime && (job.holds & kForTime) != 0;
  if (!stays_delayed) Delist(job);
  if (hold == kForTime) delays_.Remove(job);
  if (hold != kForKey && lane.needs_extras) job.ticket().extras()->waiting_since = clock_.Now();
  job.holds = (job.holds ^ hold) & 7;
  if (!stays_delayed) Enlist(job, Planner::Cause::kOther);
  Update(*job.lane);
  job.ticket().OnHoldLifted();
}

JOBPOOL_FLATTEN void Schedule::Withdraw(Conditions& job) {
  watches_.Fire(job.ticket());
  if (job.gate == kNoGate) return RemoveUnwinding(job.ticket());
  Delist(job);
  if ((job.holds & kForTime) != 0) delays_.Remove(job);
  job.holds = 0;
  if (--queued_ == 0) NoteUse();
}

void Schedule::Suspend(Conditions& job) {
  LaneState& lane = *job.lane;
  watches_.Fire(job.ticket());
  lane.suspended_.PushBack(job);
  lane.helpers_.WakeAll(effects_);
  ++lane.held_count_;
  ++suspended_;
  ++queued_;
  in_use_ = true;
  Update(lane);
}

void Schedule::Unsuspend(Conditions& job) {
  job.lane->suspended_.Remove(job);
  --job.lane->held_count_;
  --suspended_;
  --queued_;
}

// A cancelled task is on the pool's list while its lane is thought to have a slot, and otherwise on
// the lane's. Its index says which.
void Schedule::AddUnwinding(Conditions& job) {
  job.gate = kNoGate;
  OfferUnwinding(job.ticket());
  Suspend(job);
}

void Schedule::OfferUnwinding(Ticket& task) {
  task.conditions()->index = 1;
  unwinding_.PushBack(task);
  ++unwinding_count_;
}

void Schedule::RemoveUnwinding(Ticket& task) {
  Conditions& job = *task.conditions();
  (job.index != 0 ? unwinding_ : job.lane->unwinding_).Remove(task);
  unwinding_count_ -= job.index;
  Unsuspend(job);
  NoteUse();
}

Ticket* Schedule::NextUnwinding() {
  while (Ticket* const task = unwinding_.Front()) {
    Conditions& job = *task->conditions();
    if (job.lane->FreeSlots() != 0) return task;
    job.lane->unwinding_.PushBack(*unwinding_.PopFront());
    unwinding_count_ -= std::exchange(job.index, 0);
  }
  return nullptr;
}

void Schedule::LeaveKey(Conditions& job) {
  if (job.keyed == 0 || job.key() == nullptr) return;
  const Subject key(Subject::Kind::kKey, job.lane, job.key()->value);
  Ticket* const next = job.lane->keys_.Leave(job.ticket(), spare_keys_);
  if (job.lane->limits != nullptr) [[unlikely]] {
    effects_.Add(Effects::kQuota);
  }
  if (next == nullptr) return;
  Lift(*next->conditions(), kForKey);
  watches_.Fire(key);
}

JOBPOOL_FLATTEN void Schedule::Finish(Conditions& job) {
  LaneState& lane = *job.lane;
  watches_.Fire(job.ticket());
  LeaveKey(job);
  GiveBackCost(job);
  if (!lane.is_replayed_) NoteChange(lane);
  UnreserveDelay(job);
  if (IsReturningJob(job.ticket())) --lane.returning_;
  if (--lane.unfinished_ == lane.held_count_) lane.helpers_.WakeAll(effects_);
  lane.end_watch.NoteEnd(job.ticket().awaited(), lane.unfinished_ == 0, effects_);
  if (lane.unfinished_ != 0) return;
  lane.idle_waiters_.WakeAll(effects_);
  Release(lane);
}

LaneState* Schedule::NextLane(bool job_queue_has_jobs) {
  if (std::exchange(job_queue_has_jobs_, job_queue_has_jobs) != job_queue_has_jobs) Update(own_);
  return paused_ ? nullptr : competing_.Front();
}

std::optional<int> Schedule::Urgency() const {
  if (unwinding_count_ != 0) return std::numeric_limits<int>::max();
  if (paused_ || startable_ == 0) return std::nullopt;
  LaneState* lane = competing_.Front();
  // The pool's own lane may be there only for the job queue, whose jobs may have gone since.
  if (lane->startable_ == 0) lane = competing_.After(*lane);
  return lane->UrgencyOf(lane->FirstReady()->priority);
}

bool Schedule::HasRivals(const LaneState& lane) const {
  const bool own_has_only_plain_jobs = job_queue_has_jobs_ && !own_.active_;
  const std::uint32_t wanting = active_lanes_ + (own_has_only_plain_jobs ? 1 : 0);
  const bool wants = lane.active_ || (&lane == &own_ && job_queue_has_jobs_);
  return wanting > (wants ? 1U : 0U);
}

// A lane that has the workers to itself is not timed.
Turn Schedule::BeginTurn(LaneState& lane) {
  const bool has_rivals = HasRivals(lane);
  const Turn turn{&lane, has_rivals ? lane.share_.BeginTurn() : os::Duration::zero()};
  ++lane.running_;
  Update(lane, has_rivals);
  return turn;
}

void Schedule::EndTurn(const Turn& turn, os::Duration took) {
  LaneState& lane = *turn.lane;
  const bool timed = turn.charged != os::Duration::zero();
  if (timed) {
    if (took > tuning::kPlannedTime && planner_.sources().size() > 1) planner_.Outdate();
    lane.share_.EndTurn(turn.charged, took);
    last_turn_ = std::max(took, os::Duration(1));
  }
  --lane.running_;
  Update(lane, timed);
}

bool Schedule::PlanMayPay(std::size_t waiting) const {
  const LaneState* const lane = competing_.Front();
  Conditions* const first = lane != nullptr ? lane->FirstReady() : nullptr;
  if (first == nullptr) return waiting > 1;
  return first->ticket().extras() == nullptr && competing_lanes_ <= Planner::kMostLanes &&
         (waiting > 1 || lane->queue_.HasHeld());
}

bool Schedule::BeginPlan(bool job_queue_has_jobs) {
  LaneState* lane = NextLane(job_queue_has_jobs);
  if (lane == nullptr || competing_lanes_ > Planner::kMostLanes) return false;
  planner_.Begin(lane->urgency_, HasRivals(*lane));
  for (; lane != nullptr && lane->urgency_ == planner_.priority(); lane = competing_.After(*lane)) {
    if (planner_.Include(*lane)) continue;
    planner_.End();
    return false;
  }
  return true;
}

void Schedule::NotePlannedChoices() {
  if (competing_.Empty()) return;
  for (const Planner::Source& source : planner_.sources()) {
    if (source.lane != nullptr && (source.in_lineup != 0 || !planner_.timed()))
      NoteChoice(*source.lane, planner_.priority());
  }
}

void Schedule::EndReplay() {
  while (LaneState* const lane = replayed_) {
    replayed_ = lane->next_replayed_;
    lane->is_replayed_ = false;
    const bool was_charged = lane->share_.PayForJobs();
    if (was_charged) last_turn_ = lane->share_.TypicalJob();
    Update(*lane, was_charged);
    Release(*lane);
  }
}

// The priority of the last job that the lane would start, if nothing more were pushed.
int Schedule::LeastUrgency(const LaneState& lane) const {
  const int of_plain_jobs =
      lane.is_own && job_queue_has_jobs_ ? 0 : std::numeric_limits<int>::max();
  const bool has_others = lane.startable_ != 0 && lane.starts_allowed_ != 0 && !lane.queue_.Empty();
  return has_others ? std::min(of_plain_jobs, lane.queue_.Back()->priority) : of_plain_jobs;
}

void Schedule::NoteChoice(const LaneState& lane, int priority) {
  const bool is_served = &lane == passed_over_.lane && priority <= passed_over_.priority;
  if (passed_over_.lane != nullptr && !is_served) return;
  const bool is_in_own_lane = LeastUrgency(lane) < priority;
  const LaneState& last = is_in_own_lane ? lane : *competing_.Back();
  if (is_in_own_lane || &last != &lane) {
    passed_over_ = {&last, LeastUrgency(last)};
  } else if (is_served) {
    passed_over_ = {};
  }
}

bool Schedule::HasStarvedJob(bool job_queue_has_jobs, bool forgotten) {
  if (passed_over_.lane == nullptr) return false;
  NextLane(job_queue_has_jobs);
  if (forgotten || LeastUrgency(*passed_over_.lane) > passed_over_.priority) passed_over_ = {};
  return passed_over_.lane != nullptr && std::exchange(passed_over_.was_seen, true);
}

// Very many jobs that came due in a random order would each need a long search among the ready
// ones, through tickets that are in no cache. So they are taken as they were accepted, and each
// goes beside the last.
Conditions& Schedule::FindDueInOrder(LaneState& lane, os::Time now) {
  constexpr int kMostPassedOver = 8;
  for (int left = kMostPassedOver; left != 0 && !IsCleared(*lane.delayed_.Front()); --left) {
    Conditions& first = *lane.delayed_.Front();
    if (first.by_time_of_day == 0 && delays_.DueOf(first) <= now) return first;
    lane.delayed_.Remove(first);
    lane.delayed_.PushBack(first);
  }
  return delays_.steady().Soonest();
}

bool Schedule::ReleaseOneDue(os::Time now) {
  if (LaneState* const lane = throttled_.Front();
      lane != nullptr && lane->rate_.NextStart() <= now) {
    Update(*lane);
    return true;
  }
  const DelayHeap& steady = delays_.steady();
  Conditions* job = delays_.DueByTimeOfDay(now);
  if (job == nullptr && steady.NextDue() <= now) {
    job = steady.ManyAreDue(now) ? &FindDueInOrder(*steady.Soonest().lane, now) : &steady.Soonest();
  }
  if (job != nullptr) Lift(*job, kForTime);
  return job != nullptr;
}

}  // namespace jobpool::detail
