#include "state/admission.hpp"

#include "base/check.hpp"
#include "policy/tuning.hpp"

#include <algorithm>

namespace jobpool::detail {
namespace {

Pusher* PusherAfter(const Pusher& pusher) { return List<Pusher>::After(pusher); }

bool GoesBefore(const Pusher& pusher, const Pusher* other) {
  if (other == nullptr) return true;
  return pusher.urgency() != other->urgency() ? pusher.urgency() > other->urgency()
                                              : pusher.since < other->since;
}

// A lane with no place to spare has no job with which to compete for a worker. Lest the other
// lanes' backlogs starve it, its pusher gets in when a worker is between two jobs.
bool DeservesNextWorker(const Pusher& pusher, const MixedQueue& queue, const Load& load,
                        const Rivals& rivals) {
  return load.unused_workers != 0 && rivals.urgency && *rivals.urgency <= pusher.urgency() &&
         queue.ready + queue.reserved == 0 && pusher.lane.MayStart() != 0;
}

}  // namespace

// Whether the pusher's job would be ready, if it were accepted now and after those that have places
// reserved.
bool Admission::WouldBeReady(const Pusher& pusher) const {
  if (pusher.key) {
    if (pusher.lane.HeadOf(*pusher.key) != nullptr) return false;
    const Pusher* other = pusher.lane.room.reserving_.Front();
    while (other != nullptr && other->key != pusher.key) other = PusherAfter(*other);
    if (other != nullptr) return false;
  }
  return !pusher.awaits_input && (!pusher.due || clock_.HasPassed(*pusher.due));
}

// Whether the bound on tasks and retried jobs lets the pusher in.
bool Admission::MayReturn(const Pusher& pusher, const MixedQueue& queue, const Load& load) {
  const LaneState& lane = pusher.lane;
  return !pusher.returns || RoomLeft(lane.capacity, std::min(load.limit, lane.limit()),
                                     lane.returning() + queue.reserved) != 0;
}

bool Admission::Fits(const Pusher& pusher, const MixedQueue& queue, const Load& load) const {
  return MayReturn(pusher, queue, load) &&
         (queue.RoomForHeldJob() != 0 || (queue.RoomForReadyJob() != 0 && WouldBeReady(pusher)));
}

MixedQueue Admission::QueueOf(const LaneState& lane, const Load& load) const {
  const std::size_t plain_jobs = lane.is_own ? load.job_queue : 0;
  const std::size_t wanted_by_others = load.startable - lane.startable() + load.job_queue -
                                       plain_jobs + reserved_ - lane.room.reserved_;
  const std::size_t spare = load.unused_workers - std::min(load.unused_workers, wanted_by_others);
  const BranchCounts branches = lane.branches();
  return {.capacity = lane.capacity,
          .spare = std::min(lane.MayStart(), spare),
          .ready = lane.ready_count() + plain_jobs - (branches.queued - branches.held),
          .held = lane.held_count() - branches.held,
          .reserved = lane.room.reserved_};
}

bool Admission::HasRoomFor(const Pusher& pusher, const Load& load) {
  MixedQueue queue = QueueOf(pusher.lane, load);
  for (Pusher* ahead = pusher.lane.room.pushers_.Front();
       ahead != nullptr && ahead->priority > pusher.priority && queue.RoomForReadyJob() != 0;
       ahead = PusherAfter(*ahead)) {
    if (!Fits(*ahead, queue, load)) continue;
    ++queue.reserved;
    EndPatience(*ahead);
    if (pusher.key && ahead->key == pusher.key)
      queue.spare = std::min(queue.spare, queue.ready + queue.reserved);
  }
  return Fits(pusher, queue, load);
}

Admission::Permit Admission::Reserve(Pusher& pusher) {
  AddReservation(pusher);
  return {*this, pusher};
}

void Admission::AddReservation(Pusher& pusher) {
  pusher.lane.room.reserving_.PushBack(pusher);
  ++pusher.lane.room.reserved_;
  ++reserved_;
}

// While the place was reserved we assumed that its job needed a worker, and held its key.
void Admission::Unreserve(Pusher& pusher) {
  pusher.lane.room.reserving_.Remove(pusher);
  --pusher.lane.room.reserved_;
  --reserved_;
  Review(pusher.lane);
  effects_.Add(Effects::kRoom);
}

os::Time Admission::Block(Pusher& pusher, const Load& load, std::uint64_t taken, os::Time now) {
  LaneState& lane = pusher.lane;
  LaneRoom& room = lane.room;
  const std::size_t plain_jobs = lane.is_own ? load.job_queue : 0;
  if (room.blocked_ == 0) room.turnover_.Begin(taken, lane.Queued() + plain_jobs);

  Pusher* next = nullptr;
  if (room.blocked_ != 0 && pusher.priority > room.pushers_.Back()->priority) {
    next = room.pushers_.Front();
    while (next->priority >= pusher.priority) next = PusherAfter(*next);
  }
  room.pushers_.InsertBefore(next, pusher);
  ++room.blocked_;
  ++blocked_;
  if (pusher.priority != lane.priority) ++with_priority_;
  pusher.state = Pusher::State::kBlocked;
  pusher.since = now;
  pusher.patient = true;
  patient_.PushBack(pusher);
  effects_.Add(Effects::kLease);

  // A pusher whose job would go ahead of a queued one gets the very next place.
  const bool outranks = (plain_jobs != 0 && pusher.priority > 0) ||
                        (!lane.queue().Empty() && pusher.priority > lane.queue().Back()->priority);
  return now + (outranks ? os::Duration() : PusherPatience(lane.capacity));
}

void Admission::EndPatience(Pusher& pusher) {
  if (std::exchange(pusher.patient, false)) {
    patient_.Remove(pusher);
    ++pusher.lane.room.impatient_;
    ++impatient_;
  }
  Review(pusher.lane);
  effects_.Add(Effects::kRoom);
}

void Admission::EndAllPatience() {
  while (Pusher* const pusher = patient_.Front()) EndPatience(*pusher);
}

void Admission::Remove(Pusher& pusher, Pusher::State state) {
  JOBPOOL_CHECK(pusher.state == Pusher::State::kBlocked);
  LaneRoom& room = pusher.lane.room;
  room.pushers_.Remove(pusher);
  if (pusher.patient) {
    patient_.Remove(pusher);
  } else {
    --room.impatient_;
    --impatient_;
  }
  if (pusher.priority != pusher.lane.priority) --with_priority_;
  --blocked_;
  if (--room.blocked_ == 0) room.turned_over_ = false;
  File(room, room.blocked_ != 0 ? Filed::kToReview : Filed::kNowhere);
  pusher.state = state;
}

Admission::Permit Admission::Unblock(Pusher& pusher) {
  using State = Pusher::State;
  if (pusher.state == State::kBlocked) {
    Remove(pusher, State::kRunning);
    effects_.Add(Effects::kRoom);
  }
  const bool is_granted =
      pusher.state == State::kGranted || pusher.state == State::kGrantedPastBound;
  return is_granted ? Permit(*this, pusher) : Permit();
}

void Admission::Dismiss(LaneState& lane) {
  quotas_.Dismiss(lane);
  while (Pusher* const pusher = lane.room.pushers_.Front()) {
    Remove(*pusher, Pusher::State::kDismissed);
    effects_.Wake(pusher->sleeper);
  }
}

void Admission::NoteOverflow(LaneState& lane, const Load& load, std::uint64_t taken, bool is_new) {
  LaneRoom& room = lane.room;
  if (room.blocked_ == 0 || !room.turnover_.IsOver(taken)) return;
  // Tasks that merely go on and on must not let in ever more of their kind.
  if (!is_new && !MayReturn(*room.pushers_.Front(), QueueOf(lane, load), load)) return;
  room.turnover_.Begin(taken, lane.Queued() + (lane.is_own ? load.job_queue : 0));
  room.turned_over_ = true;
  effects_.Add(Effects::kRoom);
}

void Admission::File(LaneRoom& room, Filed filed) {
  if (room.filed_ == filed) return;
  if (room.filed_ == Filed::kToReview) to_review_.Remove(room);
  if (room.filed_ == Filed::kAwaitingWorker) awaiting_worker_.Remove(room);
  room.filed_ = filed;
  if (filed == Filed::kToReview) to_review_.PushBack(room);
  if (filed == Filed::kAwaitingWorker) awaiting_worker_.Insert(room);
}

void Admission::Review(LaneState& lane) {
  if (lane.room.blocked_ != 0) File(lane.room, Filed::kToReview);
}

// A lane that has a ready job, or may start none, will change again before it has more room. Any
// other must be looked at whenever a worker is unused, if one of its pushers could use that.
void Admission::FileAfterReview(LaneState& lane, const Load& load) {
  LaneRoom& room = lane.room;
  if (room.impatient_ != 0 && lane.ready_count() == 0 && lane.MayStart() > room.reserved_) {
    const MixedQueue queue = QueueOf(lane, load);
    for (const Pusher* pusher = room.pushers_.Front();
         queue.ready == 0 && pusher != nullptr && !pusher->patient; pusher = PusherAfter(*pusher)) {
      if (!WouldBeReady(*pusher) || !MayReturn(*pusher, queue, load)) continue;
      room.priority_ = pusher->urgency();
      room.since_ = pusher->since;
      return File(room, Filed::kAwaitingWorker);
    }
  }
  File(room, Filed::kNowhere);
}

// The first of the lane's pushers that should go on now, or null. One whose job would be held may
// be passed by one whose job can use a free worker.
Pusher* Admission::NextToGrant(const LaneState& lane, const Load& load,
                               const Rivals& rivals) const {
  if (lane.room.turned_over_) return lane.room.pushers_.Front();
  const MixedQueue queue = QueueOf(lane, load);
  // A worker that may be about to steal a fork adds no place.
  const std::size_t for_thieves = std::min(rivals.deques, queue.spare);
  const std::size_t room = queue.RoomForReadyJob() - std::min(queue.RoomForReadyJob(), for_thieves);
  if (room == 0 && (queue.ready != 0 || !rivals.urgency)) return nullptr;
  for (Pusher* pusher = lane.room.pushers_.Front(); pusher != nullptr;
       pusher = PusherAfter(*pusher)) {
    if (pusher->patient && !IsPlenty(room, Plenty(lane))) break;
    if (room != 0 ? Fits(*pusher, queue, load)
                  : DeservesNextWorker(*pusher, queue, load, rivals) && WouldBeReady(*pusher) &&
                        MayReturn(*pusher, queue, load)) {
      return pusher;
    }
  }
  return nullptr;
}

// Each pusher that is woken gives back its permit, and so has the rest looked at again. One call
// need therefore wake only a few.
void Admission::Grant(const Load& load, const Rivals& rivals) {
  const auto lane_of = [](const LaneRoom& room) -> LaneState& {
    return room.pushers_.Front()->lane;
  };
  Review(own_);
  for (std::size_t left = tuning::kWakesPerLock; left != 0; --left) {
    Pusher* best = nullptr;
    for (LaneRoom* next = to_review_.Front(); next != nullptr;) {
      LaneState& lane = lane_of(*std::exchange(next, to_review_.After(*next)));
      Pusher* const pusher = NextToGrant(lane, load, rivals);
      if (pusher == nullptr) FileAfterReview(lane, load);
      if (pusher != nullptr && GoesBefore(*pusher, best)) best = pusher;
    }
    // If there is no worker for a lane that has no reserved place, there is none for those behind.
    for (LaneRoom* room = awaiting_worker_.Front(); room != nullptr;
         room = awaiting_worker_.After(*room)) {
      Pusher* const pusher = NextToGrant(lane_of(*room), load, rivals);
      if (pusher != nullptr && GoesBefore(*pusher, best)) best = pusher;
      if (pusher != nullptr || room->reserved_ == 0) break;
    }
    if (best == nullptr) return;
    LaneRoom& room = best->lane.room;
    const bool fits = Fits(*best, QueueOf(best->lane, load), load);
    room.turned_over_ = false;
    Remove(*best, fits ? Pusher::State::kGranted : Pusher::State::kGrantedPastBound);
    AddReservation(*best);
    effects_.Wake(best->sleeper);
  }
}

}  // namespace jobpool::detail
