// The engine: the lock of one pool, the six owners of the state behind it, and the steps that
// change several of those at once. src/README.md follows a job through it.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/options.hpp>
#include <jobpool/status.hpp>
#include <os/annotations.hpp>
#include <os/cache_line.hpp>
#include <os/clock.hpp>
#include <os/compiler.hpp>
#include <os/mutex.hpp>
#include <os/prefetch.hpp>
#include <os/process.hpp>
#include <os/thread.hpp>

#include "base/effects.hpp"
#include "base/ref.hpp"
#include "base/sharded_refs.hpp"
#include "engine/config.hpp"
#include "engine/hooks.hpp"
#include "engine/leases.hpp"
#include "engine/promises.hpp"
#include "engine/test_time.hpp"
#include "engine/wait_group.hpp"
#include "job/inside.hpp"
#include "job/thread_state.hpp"
#include "job/ticket.hpp"
#include "state/admission.hpp"
#include "state/backlog.hpp"
#include "state/fork_board.hpp"
#include "state/lifecycle.hpp"
#include "state/timers.hpp"
#include "state/workers.hpp"

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <span>
#include <utility>

namespace jobpool::detail {

// How hard a thread tries for the lock. See os::Mutex.
enum class Haste { kNone, kPrompt, kUrgent };

// The owners wake nobody. They record the effects of their changes, and the engine commits those
// before each unlock: it grants room, opens or closes the leases, sends for a worker, wakes waiters
// and re-arms the timer. So whoever has the lock may call any owner, and has nothing to announce.
//
// The lock also guards the pool's tickets and batches. No user code runs under it (P9). A function
// that runs any, or that waits, lets go of it meanwhile. The Pool may be destroyed then, so its
// caller must have a reference to the engine.
class CAPABILITY("mutex") Engine final : public RefCounted {
 public:
  using DispatcherMain = void (*)(Engine&);

  // The dispatcher thread will run `main`, once for each time that the pool is opened.
  Engine(Options& options, DispatcherMain main);

  // --- What needs no lock ---

  const Config& config() const { return config_; }
  const PoolIdentity& identity() const { return identity_; }
  // The hooks may be changed only while no thread can call one.
  Hooks& hooks() { return hooks_; }
  WaitGroup& wait_group() { return wait_group_; }
  // These two are for the thread that opens or releases the pool.
  DispatcherMain dispatcher_main() const { return dispatcher_main_; }
  os::Thread& dispatcher_thread() { return dispatcher_thread_; }
  // Whether this process is a child of the one that made the pool. The lock may be held for ever
  // there, and the rest of the state may be half changed.
  bool InForkedChild() const { return fork_detector_.Forked(); }
  // What Cancel fires, for a thread that is running one of the pool's jobs or forks.
  const os::StopSource& stop() const NO_THREAD_SAFETY_ANALYSIS { return lifecycle_.stop(); }
  // These four are as of a moment ago.
  std::size_t RecentLimit() const { return recent_limit_.LoadRelaxed(); }
  bool RecentlyClosed(const LaneState& lane) const NO_THREAD_SAFETY_ANALYSIS {
    return lifecycle_.RecentlyClosed(lane);
  }
  bool RecentlyDrained() const NO_THREAD_SAFETY_ANALYSIS { return lifecycle_.RecentlyDrained(); }
  bool HasUsedSchedule() const NO_THREAD_SAFETY_ANALYSIS {
    return backlog_.schedule().WasEverUsed();
  }
  // The pool's own queue is a lane too. In a Target, a null pointer stands for it.
  LaneState& LaneOrOwn(LaneState* lane) NO_THREAD_SAFETY_ANALYSIS {
    return lane != nullptr ? *lane : schedule().own_lane();
  }
  template <std::derived_from<Ticket> T, class... Args>
  Ref<T> MakeTicket(ThreadState& thread, Placement placement, const JobType& type, Args&&... args) {
    return Ticket::Make<T>(ticket_memory_, ShardOf(thread), *this, placement, type,
                           std::forward<Args>(args)...);
  }
  // The outbox in which the calling thread may try to post, or null.
  Outbox* OutboxOf(const ThreadState& thread) const NO_THREAD_SAFETY_ANALYSIS {
    return thread.outbox != 0 && !InForkedChild() ? leases_.OutboxOf(thread) : nullptr;
  }
  // Futures and batches keep the engine alive through these.
  ShardedRefs& sharded_refs() { return sharded_refs_; }
  // Which of the ticket memory's shelves, and of those references, the calling thread uses.
  std::size_t ShardOf(ThreadState& thread) {
    if (thread.shard == 0) thread.shard = next_shard_.Add<os::kRelaxed>(1) + 1;
    return thread.shard & (config_.shards - 1);
  }
  const PoolClock& pool_clock() const NO_THREAD_SAFETY_ANALYSIS {
    return backlog_.schedule().pool_clock();
  }
  // Null unless the pool has a TestClock.
  TestTime* test_time() const { return test_time_.get(); }
  // These three are for a job's Acceptance. The second throws std::bad_alloc.
  os::Time NowIfTimed() const { return config_.times_jobs ? pool_clock().Now() : os::Time(); }
  Origin::Owner MakeOrigin(Context context) {
    return Origin::Make(ticket_memory_, ShardOf(identity_.CallingThread()), std::move(context));
  }
  os::Time TimeOf(Acceptance job) const {
    return config_.has_context ? job.origin->accepted_at : job.accepted_at;
  }
  // These call the context hooks, which the pool must have. What those throw goes to on_error.
  Context CaptureContext() noexcept EXCLUDES(this);
  void InstallContext(Context&& context) noexcept EXCLUDES(this);
  // Gives a lane that is not yet shared the limits of its options. It throws std::bad_alloc.
  void SetUp(LaneState& lane, const LaneOptions& options);
  // Gives an exception to on_error, or to standard error once the pool is released.
  void Report(std::exception_ptr error) EXCLUDES(this);
  void ReportUnderLock(std::exception_ptr error) REQUIRES(this);

  // --- The lock. Most callers use the scopes in engine_lock.hpp. ---

  void Lock(Haste haste = Haste::kNone) ACQUIRE() NO_THREAD_SAFETY_ANALYSIS {
    haste == Haste::kNone     ? mutex_.Lock()
    : haste == Haste::kPrompt ? mutex_.LockPromptly()
                              : mutex_.LockUrgently();
    // Another CPU may have written these last, and fetching them side by side saves time.
    os::PrefetchToWrite(&effects_);
    os::PrefetchToWrite(&backlog_);
  }
  void Unlock() RELEASE() NO_THREAD_SAFETY_ANALYSIS {
    Commit();
    mutex_.Unlock();
  }
  void AssertHeld() const ASSERT_HELD() { mutex_.AssertHeld(); }
  // The tests use this to look at the state at each unlock.
  const os::Mutex& mutex() const { return mutex_; }
  // Sleeps until `sleeper` is woken, or `deadline`, or for no reason. It first spins if `budget`
  // allows, or as `spin` says. The second form returns whether it was woken during that.
  void Park(Sleeper& sleeper, os::Time deadline, SpinBudget* budget) REQUIRES(this);
  bool Park(Sleeper& sleeper, os::Time deadline = os::kNever, os::Spin spin = {}) REQUIRES(this);
  // The same, and no longer than until the pool's clock shows `time`.
  void Park(Sleeper& sleeper, os::Time deadline, os::Time time, SpinBudget* budget) REQUIRES(this);
  void ParkDispatcher(os::Time deadline, os::Spin spin = {}) REQUIRES(this) {
    Park(dispatcher_, deadline, spin);
  }
  // Makes a worker free, and returns once it has a message. It spins first if it `may_spin`.
  Mailbox::Message AwaitMessage(Mailbox& mailbox, bool may_spin) REQUIRES(this);
  // For a worker that is back from a job. It will use several cache lines that other CPUs wrote,
  // and fetching those side by side halves the time for which it keeps the lock.
  void Prefetch() const REQUIRES(this);

  // --- The owners ---

  Lifecycle& lifecycle() REQUIRES(this) { return lifecycle_; }
  Workers& workers() REQUIRES(this) { return workers_; }
  Backlog& backlog() REQUIRES(this) { return backlog_; }
  Schedule& schedule() REQUIRES(this) { return backlog_.schedule(); }
  Admission& admission() REQUIRES(this) { return admission_; }
  Timers& timers() REQUIRES(this) { return timers_; }
  ForkBoard& fork_board() REQUIRES(this) { return fork_board_; }
  Leases& leases() REQUIRES(this) { return leases_; }
  Promises& promises() REQUIRES(this) { return promises_; }
  // For the features that have sleepers of their own.
  Effects& effects() REQUIRES(this) { return effects_; }

  // --- What follows from several owners ---

  // Much is done without the lock: see leases.hpp. Until this is called the state is that of an
  // earlier moment.
  void CatchUp() REQUIRES(this);
  Load load() const REQUIRES(this) { return LoadOf(workers_, backlog_); }
  // The room in the pool's own queue, for a job that may start.
  std::size_t Room() const REQUIRES(this) {
    if (backlog_.schedule().InUse()) [[unlikely]] {
      return admission_.Room(backlog_.schedule().own_lane(), load());
    }
    return admission_.PlainRoom(load().unused_workers, backlog_.queue().Size());
  }
  // A thief takes a worker's place, and may not have one that is reserved for a pusher.
  std::size_t ForksWaiting() const REQUIRES(this) {
    const std::size_t deques = fork_board_.size();
    return deques != 0 && admission_.reserved() != 0 && Room() == 0 ? 0 : deques;
  }
  Demand demand() const REQUIRES(this) { return workers_.DemandFor(Unclaimed()); }
  // The work that waits, less a job for each worker that is on its way to the lineup.
  std::size_t Unclaimed() const REQUIRES(this) {
    const std::size_t waiting = backlog_.Waiting() + ForksWaiting();
    return waiting - std::min(waiting, backlog_.lineup().between_jobs());
  }
  // Whether a job that is more urgent than `priority` waits for the worker, or for the slot in
  // `lane`, that the calling thread has.
  bool UrgentJobWaits(const LaneState& lane, int priority) const REQUIRES(this);
  bool Idle() const REQUIRES(this) {
    return workers_.NoSlotIsOut() && backlog_.Queued() == 0 && !leases_.outboxes().AnyIsOpen();
  }
  os::Time NextTimer() const REQUIRES(this) {
    return std::min(backlog_.schedule().NextDue(), timers_.Next(backlog_.schedule().paused()));
  }

  // --- Accepting a job. PendingPush has the rest, for a push that needs more than this. ---

  // Accepts a job with no conditions if the pool is open and has room. A push from inside that
  // `would_wait_for_ever` needs no room. `add` adds it to the backlog, or else returns false.
  template <std::predicate Add>
  bool TryAccept(bool is_worker, bool would_wait_for_ever, Add add) REQUIRES(this);
  // Accepts `offer`, a plain job, with each of `sources`, while there is room. Returns how many.
  std::size_t TryAcceptEach(const Offer& offer, std::span<void* const> sources) REQUIRES(this);
  // The first is for a job with no conditions.
  bool HasRoom() REQUIRES(this) {
    leases_.CollectPosts();
    const std::size_t queued = backlog_.queue().Size();
    return (schedule().InUse() ? admission_.HasPlace(schedule().own_lane(), 0, queued)
                               : admission_.HasPlainPlace(queued)) ||
           HasRoomWithWorkers();
  }
  bool HasRoomFor(const Pusher& pusher) REQUIRES(this);
  bool HasQuotaFor(const Need& need) REQUIRES(this);
  // For a job that has just been queued though there was no room, for the first time if it
  // `is_new`.
  void CountOverflow(LaneState& lane, bool is_new = true) REQUIRES(this);

  // --- Taking a job. Each fills `job`, which must be empty, and must then go to RunJob. ---

  // The job that goes next, with a worker's slot. Returns false if none may be taken.
  bool TakeNext(TakenJob& job) REQUIRES(this);
  // A job that its waiter may run or drop, with the `slot` that is given. See Backlog::Take.
  void Take(Ticket& ticket, Slot slot, bool needs_turn, TakenJob& job) REQUIRES(this);
  // A queued job that is to be dropped, with an inline slot. Its place is free at once.
  void Withdraw(Ticket& ticket, Status reason, TakenJob& job) REQUIRES(this);
  // The same for the job queue's oldest job. Returns false if there is none.
  bool WithdrawOldest(Status reason, TakenJob& job) REQUIRES(this);
  // For a worker that is about to run a plain job: where it may take more without the lock, or
  // null.
  FrontRing::Shared* OpenRing() REQUIRES(this);
  // For a worker that the ring has sent back: does for a run of jobs what would otherwise be done
  // after each of them, and fills the ring again.
  void RefillRing() REQUIRES(this);
  // Gives back a job's slot.
  void Release(Slot slot) REQUIRES(this) {
    const bool on_worker = slot.on_worker();
    workers_.Release(std::move(slot));
    if (!on_worker) return;
    backlog_.ring_lease().CatchUp();
    PassBetweenJobs();
  }
  // For a worker that is back from a stolen fork, and has given up its slot already.
  void EndTheft() REQUIRES(this);
  // Makes a worker free, or gives back one that was lent to a caller.
  void Register(Mailbox& mailbox, bool spins) REQUIRES(this);

  // --- What Pool's and Lane's methods do without letting go of the lock ---

  // These three are in setup.cpp, and the three after them in shutdown.cpp.
  void Tune(std::size_t workers) REQUIRES(this);
  void SetPaused(bool paused) REQUIRES(this);
  void SetPaused(LaneState& lane, bool paused) REQUIRES(this);
  // Each dismisses the blocked pushers and ends the pause. It returns false if it was closed
  // already.
  bool BeginDrain() REQUIRES(this);
  bool BeginDrain(LaneState& lane) REQUIRES(this);
  // Ends the opening once the eager workers are up, and begins to stop once the pool has drained.
  void AdvancePhase() REQUIRES(this);

 private:
  void Commit() REQUIRES(this) {
    if (effects_.Any()) CommitEffects();
#ifdef JOBPOOL_CHECKS
    CheckInvariants();
#endif
  }
  // These are the commit's steps.
  void CommitEffects() REQUIRES(this);
  void CommitEveryStep() REQUIRES(this);
  void CommitWakeUps() REQUIRES(this);
  bool MayConcernWaiters() REQUIRES(this);
  void CommitRoom() REQUIRES(this);
  void ReviewChangedLanes() REQUIRES(this);
  void GrantRoom() REQUIRES(this);
  void GrantQuotas() REQUIRES(this);
  bool HasRoomWithWorkers() REQUIRES(this);
  void WakeSleepers() REQUIRES(this);
  void CheckInvariants() const REQUIRES(this);

  void ReportFromContextHook() noexcept EXCLUDES(this);
  void UnsetStartBy(const TakenJob& job) REQUIRES(this);
  void PassBetweenJobs() REQUIRES(this);
  void EndPauseAndDismissPushers(LaneState& lane) REQUIRES(this);

  // These are only read while jobs run. They are kept off the line of the reference count.
  alignas(os::kCacheLine) const Config config_;
  const os::ForkDetector fork_detector_;
  const PoolIdentity identity_;
  const DispatcherMain dispatcher_main_;
  const Ref<TestTime> test_time_;
  Hooks hooks_;
  os::Atomic<std::size_t> recent_limit_;
  TicketMemory ticket_memory_;
  ShardedRefs sharded_refs_;
  os::Atomic<std::size_t> next_shard_;

  // Contenders keep reading the lock's cache line, so nothing else is on it. Taking the lock after
  // a wait fetches the next two fields, which must stay together.
  os::Mutex mutex_;
  alignas(os::kCacheLine) Effects effects_ GUARDED_BY(this);
  Workers workers_ GUARDED_BY(this);
  ForkBoard fork_board_ GUARDED_BY(this);
  Backlog backlog_ GUARDED_BY(this);
  // Each job reads this without the lock, so it has a cache line to itself.
  Lifecycle lifecycle_ GUARDED_BY(this);
  alignas(os::kCacheLine) Admission admission_ GUARDED_BY(this);
  Leases leases_ GUARDED_BY(this);
  Timers timers_ GUARDED_BY(this);
  Promises promises_ GUARDED_BY(this){*this};

  Sleeper dispatcher_;
  os::Thread dispatcher_thread_;
  WaitGroup wait_group_;
};

inline Context Engine::CaptureContext() noexcept {
  try {
    return hooks_.context().capture();
  } catch (...) {
    ReportFromContextHook();
    return nullptr;
  }
}

inline void Engine::InstallContext(Context&& context) noexcept {
  try {
    hooks_.context().install(std::move(context));
  } catch (...) {
    ReportFromContextHook();
  }
}

template <std::predicate Add>
bool Engine::TryAccept(bool is_worker, bool would_wait_for_ever, Add add) {
  if (!lifecycle_.IsOpen()) [[unlikely]] {
    if (!is_worker || !would_wait_for_ever ||
        !lifecycle_.AcceptsFromInside(schedule().own_lane(), identity_.CallingThread())) {
      return false;
    }
  }
  const bool overflows = !HasRoom();
  if (overflows && !(would_wait_for_ever && (is_worker || Inside::Of(identity_)))) return false;
  if (!add()) return false;
  if (overflows) CountOverflow(schedule().own_lane());
  return true;
}

}  // namespace jobpool::detail
