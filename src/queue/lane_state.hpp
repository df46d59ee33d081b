// One lane: its jobs, its bound and its limit. The pool's own queue is a lane too, which has those
// of its jobs that have conditions.
#pragma once

#include <jobpool/lane_options.hpp>
#include <os/cache_line.hpp>
#include <os/prefetch.hpp>
#include <os/stop.hpp>

#include "base/cursor_list.hpp"
#include "base/list.hpp"
#include "base/ref.hpp"
#include "base/tree.hpp"
#include "base/wait_list.hpp"
#include "job/conditions.hpp"
#include "job/end_watch.hpp"
#include "job/thread_state.hpp"
#include "policy/rate_rule.hpp"
#include "policy/room_rule.hpp"
#include "policy/share_rule.hpp"
#include "queue/counters.hpp"
#include "queue/fork_deque.hpp"
#include "queue/key_table.hpp"
#include "queue/lane_limits.hpp"
#include "queue/lane_queue.hpp"

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>

namespace jobpool::detail {

struct Pusher;

// The part of a lane that Admission owns: its blocked pushers and its reserved places.
class LaneRoom : public TreeLink<> {
 public:
  std::size_t blocked() const { return blocked_; }
  // The order in which lanes that lack only a worker get one.
  bool Precedes(const LaneRoom& other) const {
    return priority_ != other.priority_ ? priority_ > other.priority_ : since_ < other.since_;
  }

 private:
  friend class Admission;

  enum class Filed : std::uint8_t { kNowhere, kToReview, kAwaitingWorker };

  std::uint32_t reserved_ = 0;
  std::uint32_t blocked_ = 0;
  std::uint32_t impatient_ = 0;
  Filed filed_ = Filed::kNowhere;
  // Its first pusher is to be let in even if there is no room. See Turnover.
  bool turned_over_ = false;
  // These two are of the pusher for which it awaits a worker.
  int priority_ = 0;
  os::Time since_{};
  // By priority, and then by age.
  List<Pusher> pushers_;
  // Those that have reserved places.
  List<Pusher> reserving_;
  Turnover turnover_;
};

// The part of a lane that Lifecycle owns.
class LaneLife {
 public:
  bool closed() const { return closed_; }
  bool cancelled() const { return cancelled_; }
  // Whether its Lane has been destroyed, as of a moment ago. This needs no lock.
  bool RecentlyGone() const { return gone_.LoadRelaxed(); }

 private:
  friend class Lifecycle;

  bool closed_ = false;
  bool cancelled_ = false;
  os::Flag closed_flag_;
  os::Flag gone_;
};

// The part of a lane that ForkBoard owns: deques that nobody may steal from until it has a slot.
class LaneForks {
 public:
  bool Empty() const { return set_aside_.Empty(); }

 private:
  friend class ForkBoard;

  List<ForkDeque> set_aside_;
};

// A thread's being in one of a lane's jobs, or in a branch of one. It is on that thread's stack.
struct Visit : Link<> {
  const ThreadState* thread = nullptr;
  // Whether it counts against the lane's limit. A job that is being dropped does not.
  bool has_slot = false;
};

// Tags for the lists that a lane is on.
struct AllLanes;
struct ChangedLanes;

// The pool's lock guards all that is not constant. The private state is the Backlog's, of which the
// Schedule is a part.
class LaneState final : public RefCounted,
                        public TreeLink<>,
                        public Link<AllLanes>,
                        public Link<ChangedLanes> {
 public:
  explicit LaneState(const LaneOptions& options, bool is_pools_own = false)
      : name(options.name),
        capacity(options.queue_capacity),
        priority(options.priority),
        is_own(is_pools_own),
        has_local_priorities(options.local_priorities),
        recent_limit_(options.workers),
        limit_(options.workers),
        rate_(RuleOf(options.rate)),
        share_(options.weight) {
    recent_rate_.Set(HasRate());
  }
  ~LaneState() override = default;

  static RateRule RuleOf(const Rate& rate) {
    const bool is_default = rate.burst == Rate::kDefaultBurst;
    return {rate.per_second, is_default ? RateRule::DefaultBurst(rate.per_second) : rate.burst};
  }

  // The priority of a job that was pushed with `own`, and the way back.
  int PriorityOf(int own) const { return Saturate(std::int64_t{own} + priority); }
  int OwnPriorityOf(int sum) const { return Saturate(std::int64_t{sum} - priority); }
  // The priority with which such a job competes with those of other lanes.
  int UrgencyOf(int sum) const { return has_local_priorities ? priority : sum; }

  // Starts to fetch what a job's start or end writes, from the CPU that wrote it last.
  void Prefetch() const {
    os::PrefetchToWrite(&queue_);
    os::PrefetchToWrite(&running_);
    os::PrefetchToWrite(&visits_);
    os::PrefetchToWrite(&urgency_);
  }

  std::size_t limit() const { return limit_; }
  // The same as of a moment ago, for those who have no lock.
  std::size_t RecentLimit() const { return recent_limit_.LoadRelaxed(); }
  bool paused() const { return paused_; }
  bool IsPlanned() const { return source_ != 0; }
  bool HasRate() const { return rate_.Limits(); }
  // The same as of a moment ago, for those who have no lock.
  bool RecentlyHadRate() const { return recent_rate_.LoadRelaxed(); }
  LaneShedder* shedder() const { return limits != nullptr ? limits->shedder.get() : nullptr; }
  // The slots of its limit that are taken, and those that are left.
  std::size_t running() const { return running_; }
  std::size_t FreeSlots() const { return limit_ - std::min(limit_, running_); }
  // How many more jobs its limit, its rate and its pause would let start.
  std::size_t MayStart() const { return std::min(FreeSlots(), starts_allowed_); }
  // Whether a job with that gate could start, if the lane had a slot for it.
  bool Allows(Gate gate) const {
    return gate == kRateAndPause ? starts_allowed_ != 0 : gate == kNoGate || !paused_;
  }

  // Its queued jobs: those that have no hold of their own, and the rest with the suspended tasks.
  std::size_t ready_count() const { return ready_count_; }
  std::size_t held_count() const { return held_count_; }
  std::size_t Queued() const { return ready_count_ + held_count_; }
  // The branches of tasks. They are a part of the three counts above, but take no room.
  BranchCounts branches() const { return branches_; }
  // Those of the ready ones that it would let start.
  std::size_t startable() const { return startable_; }
  // Its jobs that are accepted and have not ended.
  std::size_t unfinished() const { return unfinished_; }
  const CostSum& cost() const { return cost_; }
  // Those of them that may leave their workers and come back: tasks and retried jobs.
  std::size_t returning() const { return returning_; }
  // Its ready jobs, but for those that its rate does not count, and those that are behind keys.
  const LaneQueue& queue() const { return queue_; }
  // The ready job that it would start first, or null if it has none.
  Conditions* FirstReady() const {
    Conditions* const counted = queue_.Front();
    Conditions* const uncounted = uncounted_.Front();
    if (uncounted == nullptr) return counted;
    return counted != nullptr && starts_allowed_ != 0 && counted->Precedes(*uncounted) ? counted
                                                                                       : uncounted;
  }
  Conditions* NextDelayed(ListCursor& cursor) { return delayed_.Next(cursor); }
  void PrefetchToJoin(std::uint64_t key, int depth) { keys_.PrefetchToJoin(key, depth); }
  void PrefetchToLeave(const Key& key) { keys_.PrefetchToLeave(key); }
  Ticket* HeadOf(std::uint64_t key) const { return keys_.HeadOf(key); }
  std::size_t JobsOfKey(std::uint64_t key) const { return keys_.JobsOf(key); }
  // Calls `visit` with queued jobs, of which it returns false for those that are too young. The
  // lists of held jobs are only nearly by age, so it is given the first `most` of each.
  template <std::predicate<Conditions&> Visitor>
  void VisitOldest(std::size_t most, Visitor visit) const {
    queue_.VisitOldest(visit);
    LaneQueue::VisitByPriority(uncounted_, visit);
    for (const CursorList<Conditions>* const held : {&delayed_, &continuations_, &suspended_}) {
      std::size_t seen = 0;
      LaneQueue::VisitFrom(held->Front(), [&](Conditions& job) {
        const bool is_wanted = visit(job);
        return ++seen < most || is_wanted;
      });
    }
  }
  // The pool's own lane leaves its counting to the Backlog.
  const Counters& counters() const { return counters_; }

  // For a thread that waits for the lane: the continuations and tasks that wait for other jobs.
  bool HasJobsWithInputs() const { return !continuations_.Empty() || !suspended_.Empty(); }
  Conditions* NextContinuation(ListCursor& cursor) { return continuations_.Next(cursor); }
  Conditions* NextSuspended(ListCursor& cursor) { return suspended_.Next(cursor); }
  // These are woken when it has no unfinished job.
  WaitList& idle_waiters() { return idle_waiters_; }
  // These are woken when it comes to have a ready job, one more with an input, or only held ones.
  WaitList& helpers() { return helpers_; }

  void Enter(Visit& visit) { visits_.PushBack(visit); }
  void Leave(Visit& visit) { visits_.Remove(visit); }
  // The thread's visit, preferring one that has a slot; or null.
  const Visit* VisitOf(const ThreadState& thread) const {
    static constexpr Visit kFromLineup{{}, nullptr, true};
    if (thread.lineup_lane == this) return &kFromLineup;
    const Visit* found = nullptr;
    for (const Visit* visit = visits_.Front(); visit != nullptr; visit = visits_.After(*visit)) {
      if (visit->thread == &thread && (found == nullptr || visit->has_slot)) found = visit;
    }
    return found;
  }

  // The order of lanes that compete for a worker, or of those that wait for their rates.
  bool Precedes(const LaneState& other) const {
    if (standing_ == Standing::kThrottled) return rate_.NextStart() < other.rate_.NextStart();
    return urgency_ != other.urgency_ ? urgency_ > other.urgency_
                                      : share_.used() < other.share_.used();
  }

  const std::string name;
  const std::size_t capacity;
  const int priority;
  // It is the pool's own queue, and has no Lane.
  const bool is_own;
  const bool has_local_priorities;
  // These four are set before the lane is shared.
  // Each of its jobs needs Extras and the lock, because it sheds load or its pool has a TestClock.
  bool needs_extras = false;
  int exceptions_at_birth = 0;
  // Cancel fires it.
  os::StopSource stop;
  // Null unless it has a `cost_capacity`, a `max_per_key` or a `target_wait`.
  std::unique_ptr<LaneLimits> limits;

  EndWatch end_watch;
  LaneLife life;
  LaneForks forks;
  LaneRoom room;

 private:
  friend class Backlog;
  friend class Planner;
  friend class Schedule;

  static int Saturate(std::int64_t value) {
    using Limits = std::numeric_limits<int>;
    return static_cast<int>(std::clamp<std::int64_t>(value, Limits::min(), Limits::max()));
  }

  enum class Standing : std::uint8_t { kNone, kCompeting, kThrottled };

  // Clear drops the jobs whose numbers are below this. Workers count those that they reach first.
  std::uint64_t cleared_below_ = 0;
  std::size_t cleared_by_workers_ = 0;
  WaitList idle_waiters_;
  WaitList helpers_;
  // How many calls of Clear are under way.
  std::uint32_t clearing_ = 0;
  // Its Lane, its unfinished jobs as one, and the threads that are walking past it.
  std::uint32_t users_ = 0;
  os::Atomic<std::size_t> recent_limit_;
  LaneState* next_replayed_ = nullptr;
  BranchCounts branches_;
  os::Flag recent_rate_;
  CostSum cost_;
  // Cancelled tasks that wait for one of its slots. They are among the suspended ones too.
  List<Ticket> unwinding_;

  // Each job writes to what follows, as far as `urgency_`, and that is fetched together.
  alignas(os::kCacheLine) List<Visit> visits_;
  Counters counters_;
  LaneQueue queue_;
  std::size_t ready_count_ = 0;
  std::size_t held_count_ = 0;
  std::size_t startable_ = 0;
  std::size_t running_ = 0;
  std::size_t unfinished_ = 0;
  std::size_t limit_;
  // By its rate and its pause, as of the last update.
  std::size_t starts_allowed_ = SIZE_MAX;
  // The priority of its most urgent ready job.
  int urgency_ = 0;
  Standing standing_ = Standing::kNone;
  bool paused_ = false;
  // It has a backlog, and so a claim to its share, even if it is at its limit just now.
  bool active_ = false;
  bool is_among_changed_ = false;
  // Its place among the Planner's sources, counted from 1.
  std::uint8_t source_ = 0;
  // The lineup's jobs are being replayed, and the lane is updated once they all have been.
  bool is_replayed_ = false;
  std::uint32_t uncounted_count_ = 0;
  std::uint32_t returning_ = 0;
  RateRule rate_;

  KeyTable keys_;
  Share share_;
  CursorList<Conditions> delayed_;
  // The ready jobs that its rate does not count. A lane that has no rate adds none.
  Tree<Conditions> uncounted_;
  CursorList<Conditions> continuations_;
  CursorList<Conditions> suspended_;
};

// The ticket's lane, or null if that is the pool's own. A ticket does not keep it past its end.
inline LaneState* SubLaneOf(const Ticket& ticket) {
  const Conditions* const job = ticket.conditions();
  return job != nullptr && !job->lane->is_own ? job->lane : nullptr;
}

}  // namespace jobpool::detail
