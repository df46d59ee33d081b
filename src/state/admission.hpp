// How much room each lane has, and which blocked pushers get it. Room is computed here alone.
#pragma once

#include <os/clock.hpp>

#include "base/effects.hpp"
#include "base/list.hpp"
#include "base/tree.hpp"
#include "policy/room_rule.hpp"
#include "queue/lane_state.hpp"
#include "queue/schedule.hpp"
#include "state/quotas.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace jobpool::detail {

// What the room depends on outside a lane and outside Admission.
struct Load {
  // The workers that may become busy. There are none while the pool is paused.
  std::size_t unused_workers = 0;
  // The jobs in the job queue, which belong to the pool's own lane.
  std::size_t job_queue = 0;
  // The jobs in the schedule that their lanes would let start.
  std::size_t startable = 0;
  // The most workers that may be busy.
  std::size_t limit = SIZE_MAX;
};

// What else wants the unused workers, when room is granted.
struct Rivals {
  // The deques from which a worker may be about to steal.
  std::size_t deques = 0;
  // The priority of the most urgent job, if more jobs wait than workers are on their way to.
  std::optional<int> urgency{};
};

struct AmongPatient;

// One push, as far as its room is concerned.
struct Pusher : Link<>, Link<AmongPatient> {
  enum class State : std::uint8_t {
    kRunning,
    kBlocked,
    kGranted,           // A place is reserved for it, which no other push can take.
    kGrantedPastBound,  // The same, though the queue is full.
    kDismissed,         // The pool or the lane closed.
  };

  explicit Pusher(LaneState& to) : lane(to) {}

  int urgency() const { return lane.UrgencyOf(priority); }

  LaneState& lane;
  Sleeper sleeper;
  int priority = 0;
  // What may keep its job from starting at once.
  std::optional<std::uint64_t> key;
  std::optional<os::Time> due;
  bool awaits_input = false;
  // Its job is a task or is retried, and so may give its worker back long before it ends.
  bool returns = false;

  // Admission keeps the rest.
  State state = State::kRunning;
  // A blocked pusher is patient while it waits for plenty of room. After that it takes any.
  bool patient = false;
  os::Time since{};
};

// A lane has a place for `queue_capacity` jobs, and one more for each unused worker that it may use
// and that no other lane has a job for. Its room is the places that are not taken or reserved (P2).
//
// A task or a retried job frees its worker's place whenever it waits, so that alone would not bound
// them. A lane therefore has no room for one while it has as many as it has places in all.
//
// Only the lanes that have changed are looked at for a grant, and the first of those that lack
// nothing but a worker. So any number of other lanes may have blocked pushers at no cost.
class Admission {
 public:
  // One reserved place. It must be destroyed under the lock, and the place is then free again.
  class [[nodiscard]] Permit {
   public:
    Permit() = default;
    Permit(Permit&& other) noexcept
        : owner_(std::exchange(other.owner_, nullptr)), pusher_(other.pusher_) {}
    ~Permit() {
      if (owner_ != nullptr) owner_->Unreserve(*pusher_);
    }

    bool valid() const { return owner_ != nullptr; }

   private:
    friend class Admission;

    Permit(Admission& owner, Pusher& pusher) : owner_(&owner), pusher_(&pusher) {}

    Admission* owner_ = nullptr;
    Pusher* pusher_ = nullptr;
  };

  Admission(Effects& effects, Schedule& schedule, std::size_t cpus,
            std::size_t cost_capacity = kUnlimited)
      : own_capacity_(schedule.own_lane().capacity),
        quotas_(effects, schedule, cost_capacity),
        effects_(effects),
        own_(schedule.own_lane()),
        clock_(schedule.pool_clock()),
        cpus_(cpus) {}

  Quotas& quotas() { return quotas_; }
  const Quotas& quotas() const { return quotas_; }

  // --- Room ---

  // The room for a job that may start at once.
  std::size_t Room(const LaneState& lane, const Load& load) const {
    return QueueOf(lane, load).RoomForReadyJob();
  }
  // The same for the pool's own lane, while the schedule is not in use.
  std::size_t PlainRoom(std::size_t unused_workers, std::size_t job_queue) const {
    return RoomLeft(own_capacity_, unused_workers, job_queue + reserved_);
  }
  bool HasRoomForHeldJob(const LaneState& lane, const Load& load) const {
    return QueueOf(lane, load).RoomForHeldJob() != 0;
  }
  // Whether any job of this priority may go in, without counting on a worker. False proves nothing.
  bool HasPlace(const LaneState& lane, int priority, std::size_t job_queue) const {
    const LaneRoom& room = lane.room;
    return lane.Queued() + room.reserved_ + (lane.is_own ? job_queue : 0) < lane.capacity &&
           (room.blocked_ == 0 || room.pushers_.Front()->priority <= priority);
  }
  // The same for the pool's own lane, while the schedule is not in use.
  bool HasPlainPlace(std::size_t job_queue) const { return job_queue + reserved_ < own_capacity_; }
  // Whether the pusher may go in. Room that a more urgent one has left unused while it waited for
  // plenty goes to that one first.
  bool HasRoomFor(const Pusher& pusher, const Load& load);
  // Whether the bound on tasks and retried jobs would let it in.
  bool MayReturn(const Pusher& pusher, const Load& load) const {
    return MayReturn(pusher, QueueOf(pusher.lane, load), load);
  }
  // Keeps a place for a push that has found room, while it lets go of the lock.
  Permit Reserve(Pusher& pusher);
  std::size_t reserved() const { return reserved_; }
  // How many places HasPlace would find, one after another.
  static std::size_t Places(const LaneState& lane, std::size_t job_queue) {
    return RoomLeft(lane.capacity, 0,
                    lane.Queued() + lane.room.reserved_ + (lane.is_own ? job_queue : 0));
  }
  // These keep some of those for an outbox, and give them back as used or `unused`.
  void ReserveWindow(LaneState& lane, std::size_t places) {
    lane.room.reserved_ += static_cast<std::uint32_t>(places);
    reserved_ += static_cast<std::uint32_t>(places);
  }
  void UnreserveWindow(LaneState& lane, std::size_t places, bool unused) {
    lane.room.reserved_ -= static_cast<std::uint32_t>(places);
    reserved_ -= static_cast<std::uint32_t>(places);
    if (!unused) return;
    Review(lane);
    effects_.Add(Effects::kRoom);
  }
  // Whether closing the outboxes could give the lane more room.
  static bool MayLoseToWindows(const LaneState& lane, const Load& load) {
    return lane.room.reserved_ != 0 || load.unused_workers != 0;
  }

  // --- Blocked pushers ---

  // The first counts those that wait for a place. The second adds those that wait for a quota.
  std::size_t blocked() const { return blocked_; }
  std::size_t AllBlocked() const { return blocked_ + quotas_.waiting(); }
  // Whether one of them could use the very next worker that ends a job. If not, they need hear of
  // the room in the job queue only once there is plenty.
  bool WantsNextWorker() const { return own_.room.impatient_ != 0 || !awaiting_worker_.Empty(); }
  // Whether one of them is due the very next place in its lane, or has a priority to be served by.
  bool MustServeInOrder() const {
    return impatient_ != 0 || with_priority_ != 0 || quotas_.waiting() != 0;
  }
  // Whether one of them could use the very next worker, or the very next place in this lane.
  bool WantsNextWorker(const LaneState& lane) const {
    return lane.room.impatient_ != 0 || WantsNextWorker();
  }
  // How many more of the lane's jobs may end before they must hear of it.
  std::size_t JobsUntilGrant(const LaneState& lane, const Load& load) const {
    return lane.room.blocked_ != 0 ? JobsUntilPlenty(Room(lane, load), Plenty(lane)) : SIZE_MAX;
  }

  // Returns when the pusher's patience runs out. `taken` is as for Backlog::TakenFrom.
  os::Time Block(Pusher& pusher, const Load& load, std::uint64_t taken, os::Time now);
  // For a pusher whose patience has run out, or whose job has come due.
  void EndPatience(Pusher& pusher);
  // Ends the pusher's wait. The permit is valid if it was granted a place.
  Permit Unblock(Pusher& pusher);
  void Dismiss(LaneState& lane);
  // Counts a job that was queued with no room towards its lane's turnover. It says whether that
  // `is_new`, or has come back.
  void NoteOverflow(LaneState& lane, const Load& load, std::uint64_t taken, bool is_new);

  // --- For the commit ---

  // Has the next Grant look at the lane.
  void Review(LaneState& lane);
  void EndAllPatience();
  // Reserves places for the pushers that should go on, and has them woken.
  void Grant(const Load& load, const Rivals& rivals);

 private:
  using Filed = LaneRoom::Filed;

  MixedQueue QueueOf(const LaneState& lane, const Load& load) const;
  std::size_t Plenty(const LaneState& lane) const { return PlentyOfRoom(lane.capacity, cpus_); }
  Pusher* NextToGrant(const LaneState& lane, const Load& load, const Rivals& rivals) const;
  void FileAfterReview(LaneState& lane, const Load& load);
  void File(LaneRoom& room, Filed filed);
  void Remove(Pusher& pusher, Pusher::State state);
  void AddReservation(Pusher& pusher);
  void Unreserve(Pusher& pusher);
  bool WouldBeReady(const Pusher& pusher) const;
  static bool MayReturn(const Pusher& pusher, const MixedQueue& queue, const Load& load);
  bool Fits(const Pusher& pusher, const MixedQueue& queue, const Load& load) const;

  const std::size_t own_capacity_;
  // These four are of all the lanes.
  std::uint32_t reserved_ = 0;
  std::uint32_t blocked_ = 0;
  std::uint32_t impatient_ = 0;
  std::uint32_t with_priority_ = 0;
  Quotas quotas_;
  Tree<LaneRoom> awaiting_worker_;
  List<LaneRoom> to_review_;
  List<Pusher, AmongPatient> patient_;
  Effects& effects_;
  LaneState& own_;
  const PoolClock& clock_;
  const std::size_t cpus_;
};

}  // namespace jobpool::detail
