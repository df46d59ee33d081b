// A job that lives in a node of its own, so that others can refer to it. It needs one to be
// cancelled, to expire, to be run by its waiter or to keep a result, or if it does not fit a
// JobBox.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/status.hpp>
#include <os/atomic.hpp>
#include <os/clock.hpp>
#include <os/stop.hpp>

#include "base/check.hpp"
#include "base/effects.hpp"
#include "base/list.hpp"
#include "base/ref.hpp"
#include "job/acceptance.hpp"
#include "job/conditions.hpp"
#include "job/controls.hpp"
#include "job/end_watch.hpp"
#include "job/pool_clock.hpp"
#include "job/ticket_memory.hpp"

#include <concepts>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <string_view>
#include <utility>

namespace jobpool::detail {

class DropList;
class Engine;
class Inside;
class Jobless;
class Ticket;
struct ThreadState;

// Tickets that are cancelled together, as a batch's are. The pool's lock guards the fields from
// `cancelled` on.
class TicketGroup {
 public:
  // One of its tickets that is still queued, or null. It is called under the lock.
  virtual Ticket* FirstQueued() const = 0;
  // One of its jobs has left an outbox, and is about to be queued. It is called under the lock.
  virtual void NoteCollected() = 0;

  // Fires the tokens of its running jobs. It is made when the first job that takes one is queued.
  os::StopSource stop;
  // Listens to the user's own token.
  std::optional<os::StopCallback> on_stop;
  bool cancelled = false;
  EndWatch end_watch;
  // Set while a thread that cancels the group is collecting its queued tickets in this list.
  DropList* collected = nullptr;
  // Its jobs that are running on top of another job, on any thread. See Inside::OfGroup.
  List<Inside> nested;
  // The thread that may post its jobs, or null, and how many of those it has taken back and is
  // running. Only that thread uses the count.
  const ThreadState* poster = nullptr;
  std::size_t taken_back = 0;

 protected:
  ~TicketGroup() = default;
};

enum class TicketStage : std::uint8_t {
  kOffered,  // Its push has not yet been accepted.
  kQueued,
  kClaimed,    // One thread has taken it, and will run it, drop it, or queue it again.
  kSuspended,  // Its task is suspended, and something other than the pool will wake it.
  kEnded,
};

// User code that is to be run because a job has ended, on the thread that ended it.
enum class FollowUpKind : std::uint8_t {
  kNone,
  kAsPartOfJob,  // Its worker stays busy meanwhile.
  kAfterJob,     // Its worker does not, but the pool is not yet idle.
};

// A ticket's small fields. As a base they fill the padding after its reference count. The cost of a
// future is mostly that of its memory, so each word shows in the benchmark.
class TicketBytes {
  friend class Ticket;

  TicketStage stage_ = TicketStage::kOffered;
  bool cancelled_ : 1 = false;
  bool runs_ : 1 = false;
  bool awaited_ : 1 = false;
  // These never change, and so are read without the lock. They share no byte with those above.
  std::uint8_t shard_ = 0;
  bool conditioned_ : 1 = false;
  bool shelved_ : 1 = false;
  bool grouped_ : 1 = false;
  // Its group listens to a token of the user's.
  bool group_listens_ : 1 = false;
};

// The job and its result follow the ticket in one allocation. Destroying a ticket runs no user
// code, so its last reference may be dropped under the lock.
//
// Futures and batches derive from it, and hear of each step in the job's life through the virtual
// functions. Those, and all that concerns the stage, are called under the lock unless they say not.
class Ticket : public RefCounted, private TicketBytes, public Link<> {
 public:
  using Stage = TicketStage;

  // Makes a ticket with room for a job of `type`, and with Conditions if `placement` has a lane.
  // The job itself is made when it is accepted.
  template <std::derived_from<Ticket> T, class... Args>
  static Ref<T> Make(TicketMemory& from, std::size_t shard, Engine& engine, Placement placement,
                     const JobType& type, Args&&... args) {
    static_assert(alignof(T) <= TicketMemory::kAlignment);
    const std::size_t leading =
        placement.lane != nullptr ? Leading(placement.keyed, placement.cost != 0) : 0;
    const std::size_t most_padding = (type.alignment - 1) & ~(alignof(T) - 1);
    const auto [memory, shelved] =
        from.Allocate(leading + sizeof(T) + most_padding + type.size, shard);
    void* const place = static_cast<std::byte*>(memory) + leading;
    auto made = Ref<T>::Adopt(::new (place) T(engine, type, std::forward<Args>(args)...));
    const std::uintptr_t end = reinterpret_cast<std::uintptr_t>(place) + sizeof(T);
    made->job_offset_ = static_cast<std::uint32_t>(sizeof(T) + ((0 - end) & most_padding));
    made->shelved_ = shelved;
    made->shard_ = static_cast<std::uint8_t>(shard);
    if (placement.lane != nullptr) made->MakeConditions(placement);
    if (type.takes_token) made->MakeControls().stop = os::StopSource::Make();
    return made;
  }

  // A ticket that has a `group` must override OwnGroup.
  Ticket(Engine& engine, const JobType& type, const TicketGroup* group = nullptr) noexcept
      : engine_(engine), type_(type) {
    grouped_ = group != nullptr;
    group_listens_ = group != nullptr && group->on_stop;
  }

  // NOLINTNEXTLINE(misc-new-delete-overloads): it frees what Make allocates, whatever the size.
  static void operator delete(Ticket* ticket, std::destroying_delete_t /*tag*/) {
    const std::size_t leading =
        ticket->conditioned_ ? Leading(ticket->conditions()->keyed, ticket->conditions()->has_cost)
                             : 0;
    void* const start = reinterpret_cast<std::byte*>(ticket) - leading;
    const TicketMemory::Allocation memory{start, ticket->shelved_};
    ticket->~Ticket();
    TicketMemory::Free(memory);
  }

  Engine& engine() const { return engine_; }
  const JobType& type() const { return type_; }
  TicketGroup* group() const { return grouped_ ? OwnGroup() : nullptr; }
  // That of the thread which made it. See Engine::ShardOf.
  std::size_t shard() const { return shard_; }
  Acceptance acceptance() const { return acceptance_; }
  // Null for a job that waits in the job queue.
  Conditions* conditions() const {
    return conditioned_ ? reinterpret_cast<Conditions*>(const_cast<Ticket*>(this)) - 1 : nullptr;
  }
  Extras* extras() const { return controls_ != nullptr ? controls_->extras.get() : nullptr; }
  std::string_view label() const {
    return extras() != nullptr ? extras()->label : std::string_view();
  }

  void* job() { return reinterpret_cast<std::byte*>(this) + job_offset_; }
  void* result() { return static_cast<std::byte*>(job()) + type_.result_offset; }

  // This may be called only before the ticket is offered, or by the thread that has claimed it.
  Controls& MakeControls();
  // Null unless the job takes a token.
  const os::StopSource* stop() const { return type_.takes_token ? &controls_->stop : nullptr; }
  // Stops listening to PushOptions::stop. It is called without the lock.
  void StopListening() {
    if (controls_ != nullptr) controls_->on_stop.reset();
  }
  // Why the job must not start, or kOk. It is called without the lock, at the last moment, because
  // a user's token may have fired though its callback has yet to run.
  Status LastCheck(const PoolClock& clock) const;
  // Whether it takes no more than a call to run its job: there is nothing to check, and no token.
  bool IsSimple() const { return controls_ == nullptr && !group_listens_; }

  Stage stage() const { return stage_; }
  bool Cancelled() const { return cancelled_ || (grouped_ && OwnGroup()->cancelled); }
  // Whether it was claimed to be run and not dropped; once it has ended, whether it did run.
  bool runs() const { return runs_; }
  bool IsHeld() const { return conditioned_ && conditions()->holds != 0; }
  Gate gate() const { return conditioned_ ? static_cast<Gate>(conditions()->gate) : kRateAndPause; }
  // Whether it is a task that has begun and not ended. While the ticket is claimed, only the thread
  // that has claimed it may ask.
  bool IsUnderWay() const { return type_.task != nullptr && extras()->progress.frame != nullptr; }
  bool IsBranch() const { return type_.task != nullptr && extras()->is_branch; }
  // While it is queued: where it stands among the plain jobs. Its queue gives that a meaning.
  std::uint64_t position() const { return by_stage_.position; }
  bool IsBeingEndedBy(const ThreadState& thread) const {
    return stage_ == Stage::kClaimed && by_stage_.thread == &thread;
  }

  // Whether a thread or a dependent waits for its end, which must then be under the lock.
  bool awaited() const { return awaited_; }
  void MarkAwaited() { awaited_ = true; }
  // While it is leased, in the lineup or in an outbox, it may have started or ended though its
  // stage does not say so. If it has left its lease by ending, that end is visible.
  bool InLineup() const { return IsLineupPlace(lease_.LoadRelaxed()); }
  bool MayBeInLineup() const { return IsLineupPlace(lease_.Load()); }
  bool IsInOutbox() const { return lease_.Load() >= kPosted; }
  std::size_t lineup_entry() const { return lease_.LoadRelaxed() - 1U; }
  void EnterLineup(std::size_t entry) { SetLease(entry + 1); }
  // This means nothing unless it is in an outbox, but may be called all the same.
  std::size_t outbox_entry() const { return lease_.LoadRelaxed(); }
  // These two need the lock of its outbox. It stays kOffered until it is collected.
  void MarkPosted(std::size_t entry, Acceptance acceptance) {
    acceptance_ = acceptance;
    SetLease(kPosted + entry);
  }
  void MarkEndedInOutbox(Status status) {
    stage_ = Stage::kEnded;
    runs_ = status == Status::kOk || status == Status::kFailed;
  }
  void MarkCollected() {
    if (grouped_) OwnGroup()->NoteCollected();
    SetLease(0);
  }
  // This is only for prefetching. See Lineup::NotePush.
  std::uint16_t push_number() const { return push_number_; }
  void SetPushNumber(std::uint16_t number) { push_number_ = number; }
  // Where its memory begins, or nearly.
  const void* start() const {
    return conditioned_ ? static_cast<const void*>(conditions()) : static_cast<const void*>(this);
  }
  void LeaveLease() { lease_.Store(0); }

  // The steps of its life, in order. Only the engine and the job queue take them.
  void SetPusher(Sleeper* sleeper) { by_stage_.pusher = sleeper; }
  void MarkQueued(std::uint64_t position, Acceptance acceptance) {
    acceptance_ = acceptance;
    MarkQueued(position);
  }
  // For a ticket whose time was noted when it was posted.
  void MarkQueued(std::uint64_t position);
  void MarkClaimed();
  // For a claimed job that has not ended, and goes back to wait.
  void MarkQueuedAgain(std::uint64_t position);
  void MarkBegun(const ThreadState* thread, bool runs);
  void MarkSuspended();
  FollowUpKind MarkEnded(Status status);
  // This may come at any stage. It wakes the pusher, if that is still waiting to be accepted.
  void MarkCancelled(Effects& effects);

  // Called when one of a queued job's holds is lifted.
  virtual void OnHoldLifted() {}
  // The tickets that it waits for, of any pool; null past the last. If there are several, they stay
  // the same until there are none.
  virtual Ticket* Input(std::size_t /*index*/) const { return nullptr; }
  // The ticket of which this one is an input, or null.
  virtual Ticket* InputTo() const { return nullptr; }
  // Whether it ever has an input, or is a task. This may be called without the lock.
  bool MayAwaitOthers() const { return type_.task != nullptr || IsComposed(); }
  // Null unless it is a future with no job. This may be called without the lock.
  virtual Jobless* AsJobless() { return nullptr; }
  // Whether it is a WhenAny, for which one input is enough. This may be called without the lock.
  virtual bool IsRace() const { return false; }
  // Whether it ends only after all its inputs have, even if it is cancelled.
  virtual bool NeedsEachInput() const { return IsComposed() && !IsRace(); }
  // Whether user code is told if its job is dropped, or that of its input. This and the next may be
  // called without the lock.
  virtual bool HearsOfDrop() const { return type_.on_dropped != nullptr || grouped_; }
  // Whether it has a future that somebody still has.
  virtual bool IsRead() const { return false; }
  // Whether it has a future, and that is ready.
  virtual bool HasOutcome() const { return false; }
  // Why its push must be refused whatever room there is, or kOk.
  virtual Status Refusal() const { return cancelled_ ? Status::kCancelled : Status::kOk; }
  // Called without the lock, once the job is destroyed. Returns `error` if nobody will read it.
  virtual std::exception_ptr Deliver(Status /*status*/, std::exception_ptr error) { return error; }
  // The same for a job that is simple and has succeeded.
  virtual void DeliverSuccess() noexcept {}
  // Called without the lock, after OnEnded and while the job still keeps the pool from being idle.
  virtual void FollowUp() {}

 protected:
  // For a future that has no job, or whose job is over: `thread` is about to make it ready, and may
  // run user code on the way. Null says that it is ready.
  void MarkCompleting(const ThreadState* thread) {
    stage_ = thread != nullptr ? Stage::kClaimed : Stage::kEnded;
    by_stage_.thread = thread;
  }

  // This may be called without the lock.
  virtual TicketGroup* OwnGroup() const { return nullptr; }
  virtual bool IsComposed() const { return false; }
  // A ticket that is suspended counts as queued until it is claimed again.
  virtual void OnQueued(bool /*first*/) {}
  virtual void OnClaimed() {}
  // The job has been counted, and its waiters may be told.
  virtual FollowUpKind OnEnded(Status /*status*/) { return FollowUpKind::kNone; }

 private:
  static std::size_t Leading(std::size_t keyed, std::size_t has_cost) {
    return sizeof(Conditions) + (keyed | has_cost << 1U) * TicketMemory::kAlignment;
  }
  void MakeConditions(Placement placement) {
    conditioned_ = true;
    Conditions& job = *::new (conditions()) Conditions;
    job.lane = placement.lane;
    job.keyed = placement.keyed;
    if (placement.keyed) job.key() = nullptr;
    if (placement.cost == 0) return;
    job.has_cost = 1;
    job.cost() = placement.cost;
  }

  // Its entry in its outbox is added to this.
  static constexpr std::size_t kPosted = 0x8000;
  static bool IsLineupPlace(std::size_t lease) { return lease - 1 < kPosted - 1; }
  void SetLease(std::size_t lease) {
    lease_.Store<os::kRelaxed>(static_cast<std::uint16_t>(lease));
  }

  // It is zero, or one more than its entry in the lineup, or at least kPosted.
  os::Atomic<std::uint16_t> lease_;
  std::uint16_t push_number_ = 0;
  std::uint32_t job_offset_ = 0;
  // The stage says which of these is in use.
  union {
    Sleeper* pusher = nullptr;
    std::uint64_t position;
    const ThreadState* thread;
  } by_stage_;
  Engine& engine_;
  const JobType& type_;
  Acceptance acceptance_{};
  std::unique_ptr<Controls> controls_;
};

inline void Ticket::MarkQueued(std::uint64_t position) {
  JOBPOOL_CHECK(stage_ == Stage::kOffered);
  stage_ = Stage::kQueued;
  by_stage_.position = position;
  OnQueued(true);
}

inline void Ticket::MarkQueuedAgain(std::uint64_t position) {
  JOBPOOL_CHECK(stage_ == Stage::kClaimed);
  stage_ = Stage::kQueued;
  by_stage_.position = position;
  OnQueued(false);
}

inline void Ticket::MarkClaimed() {
  JOBPOOL_CHECK(stage_ == Stage::kQueued || stage_ == Stage::kSuspended);
  stage_ = Stage::kClaimed;
  by_stage_.thread = nullptr;
  OnClaimed();
}

inline void Ticket::MarkBegun(const ThreadState* thread, bool runs) {
  JOBPOOL_CHECK(stage_ == Stage::kClaimed);
  by_stage_.thread = thread;
  runs_ = runs_ || runs;
}

inline void Ticket::MarkSuspended() {
  JOBPOOL_CHECK(stage_ == Stage::kClaimed);
  stage_ = Stage::kSuspended;
  OnQueued(false);
}

inline FollowUpKind Ticket::MarkEnded(Status status) {
  JOBPOOL_CHECK(stage_ == Stage::kClaimed);
  stage_ = Stage::kEnded;
  // A task that is cancelled part way has run too.
  runs_ = status == Status::kOk || status == Status::kFailed ||
          (runs_ && type_.task != nullptr && extras()->progress.was_started);
  return OnEnded(status);
}

}  // namespace jobpool::detail
