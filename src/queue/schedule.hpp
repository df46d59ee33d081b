// The schedule: where jobs with conditions wait, and which lane has the next turn.
#pragma once

#include <os/clock.hpp>

#include "base/effects.hpp"
#include "base/list.hpp"
#include "base/tree.hpp"
#include "job/conditions.hpp"
#include "job/pool_clock.hpp"
#include "job/taken_job.hpp"
#include "job/ticket.hpp"
#include "queue/delays.hpp"
#include "queue/lane_state.hpp"
#include "queue/planner.hpp"
#include "queue/watches.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace jobpool::detail {

// A job is *held* until its time has come, its key is its own and its input has ended. It is then
// *ready*, and waits in its lane by priority and age. A lane *competes* while it has a ready job
// and its limit, rate and pause would let that start. Of the lanes with the most urgent such job,
// the one that has had the least time goes next (P15).
//
// Each step takes time logarithmic in the number of jobs or lanes at most, and only Prepare
// allocates. It is a part of the Backlog, and records the effects of its own changes.
class Schedule {
 public:
  Schedule(Effects& effects, std::size_t own_capacity, PoolClock clock);

  // --- What every push or job asks ---

  // Whether anything here can affect the room in the pool's own queue.
  bool InUse() const { return in_use_; }
  // Whether the next job must be chosen here, and is not simply the job queue's oldest.
  bool Chooses() const { return (active_lanes_ | unwinding_count_) != 0 || paused_; }
  bool paused() const { return paused_; }
  std::size_t queued() const { return queued_; }
  // Those of them that are suspended or are to unwind, and so cannot be dropped.
  std::size_t suspended() const { return suspended_; }
  // The jobs that their lanes would let start.
  std::size_t startable() const { return startable_; }
  // The cancelled tasks that wait for a worker. No pause or rate holds them back.
  std::size_t unwinding() const { return unwinding_count_; }
  std::uint64_t last_arrival() const { return last_arrival_; }
  // That of the unfinished jobs of all the lanes.
  const CostSum& cost() const { return cost_; }
  const PoolClock& pool_clock() const { return clock_; }
  LaneState& own_lane() { return own_; }
  const LaneState& own_lane() const { return own_; }
  // Whether any job has ever had conditions, as of a moment ago. This needs no lock.
  bool WasEverUsed() const { return was_used_.LoadRelaxed(); }
  Watches& watches() { return watches_; }
  bool IsWatched() const { return !watches_.Empty(); }

  // For a worker that has just come back to the lock from one of `lane`'s jobs. It will use a dozen
  // cache lines that other CPUs wrote, and fetching them one by one would take longer than a small
  // job.
  void Prefetch(const LaneState& lane, Conditions& ended) const {
    os::PrefetchToWrite(this);
    lane.Prefetch();
    if (ended.keyed != 0 && ended.key() != nullptr) {
      if (const Ticket* next = ended.key()->behind.Front()) PrefetchScheduled(*next);
    }
  }

  // --- Lanes ---

  // A lane is listed, and kept alive, for as long as it is retained. Release may destroy it.
  void Retain(LaneState& lane);
  void Release(LaneState& lane);
  LaneState* FirstLane() const { return lanes_.Front(); }
  static LaneState* LaneAfter(const LaneState& lane) { return Lanes::After(lane); }

  void SetPaused(bool paused);
  void SetPaused(LaneState& lane, bool paused);
  void SetLimit(LaneState& lane, std::size_t limit);
  // The second must follow the first until it returns false, and may let go of the lock in between.
  // It takes one step, to exempt the ready jobs that are no starts of the user's.
  void SetRate(LaneState& lane, const Rate& rate);
  bool ExemptNextFromRate(LaneState& lane, Conditions& cursor);
  // Looks again at whether the lane competes. Only its rate can have changed that unseen.
  void Update(LaneState& lane, bool share_changed = false) {
    if (!lane.is_replayed_) UpdateNow(lane, share_changed);
  }
  bool HasChangedLanes() const { return !changed_.Empty(); }
  // For the commit: a lane that has changed while pushers, forks or watches waited, or null. The
  // caller must release it.
  LaneState* PopChangedLane() {
    LaneState* const lane = changed_.PopFront();
    if (lane != nullptr) lane->is_among_changed_ = false;
    return lane;
  }

  // If the lane would let a job start, tells one of the threads that wait for that.
  void FireWatchesForStart(const LaneState& lane) {
    for (const Gate gate : {kRateAndPause, kPauseOnly, kNoGate}) {
      if (!lane.Allows(gate)) continue;
      watches_.Fire({Subject::Kind::kLaneRate, &lane, gate});
      if (lane.FreeSlots() != 0) watches_.Fire({Subject::Kind::kLaneSlot, &lane, gate});
    }
  }

  // --- A job's steps ---

  std::uint64_t NextArrival() { return ++last_arrival_; }
  // These get the memory for the key of one job that is about to be prepared, or for those of so
  // many that will be. They throw std::bad_alloc.
  void ReserveKey() { spare_keys_.Reserve(1); }
  void PromiseKeys(std::size_t count) { spare_keys_.Promise(count); }
  void UnpromiseKeys(std::size_t count) { spare_keys_.Unpromise(count); }
  // The same for its place in the heap of delays, which it keeps until the second call.
  void ReserveDelay(Conditions& job) {
    delays_.Reserve();
    job.may_be_delayed = 1;
  }
  void UnreserveDelay(Conditions& job) {
    if (job.may_be_delayed != 0) delays_.Unreserve();
  }
  // Prepare, for a job that needs no more memory. `key` is for one that is keyed.
  void PrepareReserved(Conditions& job, std::uint64_t key) noexcept {
    LaneState& lane = *job.lane;
    if (job.keyed != 0 && !lane.keys_.Join(job.ticket(), key, spare_keys_)) job.holds |= kForKey;
    if (job.has_cost != 0) {
      lane.cost_.Add(job.cost());
      cost_.Add(job.cost());
    }
    if (lane.unfinished_++ == 0) NoteFirstJob(lane);
  }
  // Gets the memory that the job will need, or throws with nothing changed. Add must follow before
  // the lock is let go.
  void Prepare(Conditions& job, std::optional<std::uint64_t> key, bool may_be_delayed);
  // Queues a job that is new, or was taken and is to be tried again.
  void Add(Conditions& job, std::uint64_t number, const std::optional<Due>& due);
  void Lift(Conditions& job, Hold hold);
  // Update, or BeginTurn, must follow.
  void Withdraw(Conditions& job);
  // A task that waits for something outside the schedule still counts as queued, and held. Add must
  // follow Unsuspend.
  void Suspend(Conditions& job);
  void Unsuspend(Conditions& job);
  // Queues a cancelled task, which is not queued or suspended. It goes ahead of every job.
  void AddUnwinding(Conditions& job);
  // Lets the next job of its key go on.
  void LeaveKey(Conditions& job);
  // Finish does this if it has not been done.
  void GiveBackCost(Conditions& job) {
    if (job.has_cost == 0) return;
    job.lane->cost_.Subtract(job.cost());
    cost_.Subtract(std::exchange(job.cost(), 0));
    effects_.Add(Effects::kQuota);
  }
  // The job has ended. This may destroy its lane.
  void Finish(Conditions& job);

  // --- Clearing ---

  // No job that has been queued so far, in `lane` or with null in any, will start.
  void MarkCleared(LaneState* lane) {
    (lane != nullptr ? lane->cleared_below_ : cleared_below_) = NextArrival();
  }
  std::uint64_t ClearedBelow(const LaneState& lane) const {
    return std::max(lane.cleared_below_, cleared_below_);
  }
  bool IsCleared(const Conditions& job) const { return job.number < ClearedBelow(*job.lane); }

  // --- Turns ---

  // A cancelled task whose lane has a slot for it, or null.
  Ticket* NextUnwinding();
  // The lane that goes next, or null. The pool's own competes for the job queue too.
  LaneState* NextLane(bool job_queue_has_jobs);
  // The priority of the job that would be taken from here, if there is one.
  std::optional<int> Urgency() const;
  // Counts a start against the lane's rate.
  void CountStart(LaneState& lane) const {
    if (lane.HasRate()) lane.rate_.Start(clock_.Now());
  }
  // Counts the next start that the lane's rate allows, for a job that is not queued, and returns
  // when that is.
  os::Time ReserveStart(LaneState& lane) {
    const os::Time at = std::max(clock_.Now(), lane.rate_.NextStart());
    lane.rate_.Start(at);
    Update(lane, true);
    return at;
  }
  // Whether another lane has a backlog.
  bool HasRivals(const LaneState& lane) const;
  Turn BeginTurn(LaneState& lane);
  void EndTurn(const Turn& turn, os::Duration took);

  // A job that is passed over again and again does not show in how fast jobs are taken. So the
  // schedule keeps an eye on one that a choice has passed over, until that is served. NoteChoice is
  // for a job of `priority` that is about to be taken from the lane that NextLane gave.
  void NoteChoice(const LaneState& lane, int priority);
  // Whether the job that was passed over before the last call is still waiting. It is `forgotten`
  // if jobs have been taken in plain order since.
  bool HasStarvedJob(bool job_queue_has_jobs, bool forgotten);

  // --- The lineup ---

  Planner& planner() { return planner_; }
  const Planner& planner() const { return planner_; }
  // Begins a plan for the jobs that go next. Returns false, with none begun, if there can be none.
  bool BeginPlan(bool job_queue_has_jobs);
  // NoteChoice, for each lane that has jobs in the lineup.
  void NotePlannedChoices();
  // Whether a plan may come to more than one job, while so many are `waiting`. It is a guess.
  bool PlanMayPay(std::size_t waiting) const;
  // A replay makes many changes to a few lanes. So it names each lane before it changes that, and
  // the lanes are updated once, at its end.
  void Replay(LaneState& lane) {
    if (std::exchange(lane.is_replayed_, true)) return;
    Retain(lane);
    lane.next_replayed_ = std::exchange(replayed_, &lane);
  }
  void ReplayBeginTurn(LaneState& lane, bool timed) {
    Replay(lane);
    if (timed) planner_.NoteLeftLineup(lane);
    ++lane.running_;
  }
  void ReplayEndTurn(LaneState& lane, std::optional<os::Duration> took) {
    Replay(lane);
    --lane.running_;
    if (took) lane.share_.NoteJob(*took);
  }
  void EndReplay();

  // --- Time ---

  os::Time NextDue() const {
    return std::min(delays_.NextLook(),
                    throttled_.Empty() ? os::kNever : throttled_.Front()->rate_.NextStart());
  }
  const Delays& delays() const { return delays_; }
  // Lifts one delay, or ends one lane's wait for its rate. Returns false if nothing is due.
  bool ReleaseOneDue(os::Time now);

 private:
  using Lanes = List<LaneState, AllLanes>;
  using Standing = LaneState::Standing;

  // The `index` of a job that is among its lane's uncounted ones.
  static constexpr std::uint32_t kUncounted = UINT32_MAX;

  struct PassedOver {
    const LaneState* lane = nullptr;
    int priority = 0;
    bool was_seen = false;
  };

  static void PrefetchScheduled(const Ticket& ticket) {
    PrefetchTicket(reinterpret_cast<const Conditions*>(&ticket) - 1);
  }
  void Enlist(Conditions& job, Planner::Cause cause);
  void Delist(Conditions& job);
  static void AddUncounted(Conditions& job);
  void CountReady(LaneState& lane) {
    if (lane.ready_count_++ == 0) lane.helpers_.WakeAll(effects_);
  }
  bool TryUpdateForNewJob(LaneState& lane, const Conditions& job);
  void OfferUnwinding(Ticket& task);
  void RemoveUnwinding(Ticket& task);
  void UpdateNow(LaneState& lane, bool share_changed);
  void NoteFirstJob(LaneState& lane);
  void NoteChange(LaneState& lane);
  void Stand(LaneState& lane, Standing standing, int urgency, bool was_active);
  int LeastUrgency(const LaneState& lane) const;
  Conditions& FindDueInOrder(LaneState& lane, os::Time now);
  void NoteUse() { in_use_ = queued_ != 0 || paused_ || lanes_.Front() != lanes_.Back(); }

  // These are read for each job, and written only in a pool that uses the schedule.
  std::size_t startable_ = 0;
  std::size_t queued_ = 0;
  std::uint64_t last_arrival_ = 0;
  std::uint32_t active_lanes_ = 0;
  std::uint32_t competing_lanes_ = 0;
  std::uint32_t unwinding_count_ = 0;
  bool in_use_ = false;
  bool paused_ = false;

  bool job_queue_has_jobs_ = false;
  os::Duration last_turn_{1};
  Tree<LaneState> competing_;
  PassedOver passed_over_;
  List<LaneState, ChangedLanes> changed_;
  std::size_t suspended_ = 0;
  std::uint64_t cleared_below_ = 0;
  Effects& effects_;
  Watches watches_;
  Tree<LaneState> throttled_;
  Delays delays_;
  List<Ticket> unwinding_;
  Lanes lanes_;
  os::Flag was_used_;
  bool has_had_shedder_ = false;
  CostSum cost_;
  const PoolClock clock_;
  LaneState* replayed_ = nullptr;
  SpareKeys spare_keys_;
  Planner planner_;
  LaneState own_;
};

}  // namespace jobpool::detail
