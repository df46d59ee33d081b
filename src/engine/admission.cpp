// How a job gets into the queue, waits for room, or is refused.
#include <os/lock.hpp>

#include "base/check.hpp"
#include "engine/engine.hpp"
#include "engine/pending_push.hpp"
#include "engine/waking.hpp"
#include "job/inside.hpp"
#include "policy/room_rule.hpp"
#include "policy/tuning.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

[[gnu::flatten]] bool Engine::TryAccept(const Offer& offer, bool would_wait_for_ever) {
  if (phase_ != Phase::kOpen) return false;
  const bool overflows = !HasRoom();
  if (overflows && !(would_wait_for_ever && Inside::Of(identity_))) return false;
  queue_.Push(offer, AcceptedAt());
  ++counters_.accepted;
  if (overflows) CountOverflowAndGrantTurn();
  WakeForWork();
  return true;
}

// Nobody need be woken. Accept has just done that, and each worker that takes a job wakes more.
std::size_t Engine::TryAcceptEach(const Offer& offer, std::span<void* const> sources) {
  if (phase_ != Phase::kOpen) return 0;
  const std::size_t accepted =
      queue_.PushEach(offer, sources.first(std::min(Room(), sources.size())), AcceptedAt());
  counters_.accepted += accepted;
  CheckInvariants();
  return accepted;
}

Status Engine::Admit(PendingPush& push, const Offer& offer) {
  if (const Status status = FindRoom(push); status != Status::kOk) return Refuse(push, status);
  Accept(push, offer);
  return Status::kOk;
}

Status Engine::Refuse(PendingPush& push, Status reason) {
  if (push.ticket_.get() != nullptr) push.ticket_->SetPusher(nullptr);
  ++counters_.refused;
  return reason;
}

Status Engine::Refusal(const PendingPush& push) const {
  if (phase_ != Phase::kOpen && !(phase_ == Phase::kDraining && push.Unbounded())) {
    return Status::kClosed;
  }
  return push.ticket_.get() != nullptr ? push.ticket_->Refusal() : Status::kOk;
}

bool Engine::MustWaitForRoom(const PendingPush& push) {
  return !HasRoom() && push.when_full_ != WhenFull::kOverflow && !push.Unbounded();
}

Status Engine::FindRoom(PendingPush& push) {
  if (const Status refusal = Refusal(push); refusal != Status::kOk) return refusal;
  const bool must_wait = MustWaitForRoom(push);
  push.overflows_ = Room() == 0;
  if (!must_wait) return Status::kOk;
  if (push.when_full_ == WhenFull::kRefuse || pushers_.Size() >= config_.max_waiting) {
    return Status::kFull;
  }
  return AwaitRoom(push);
}

Status Engine::AwaitRoom(PendingPush& push) {
  using State = Pusher::State;
  Pusher& pusher = push.pusher_;
  os::Parker& parker = push.BeginWaiting();
  const os::Time deadline = push.WaitUntil();
  const os::Time overdue_at = os::Now() + PusherPatience(config_.queue_capacity);

  StopExpectingCaller();
  if (pushers_.Empty()) turnover_.Begin(JobsTaken(), queue_.Size());
  pushers_.Add(pusher);
  // This sends a worker to the lock if there comes to be plenty of room.
  if (queue_.FrontIsOpen()) OpenFrontIfAllowed();
  for (SpinBudget* budget = &pusher_spin_;
       pusher.state == State::kBlocked && !PatienceFindsRoom(pusher, overdue_at) &&
       Refusal(push) == Status::kOk && !os::HasPassed(deadline);
       budget = nullptr) {
    const os::Time until = pusher.overdue ? deadline : std::min(deadline, overdue_at);
    SpinThenPark(parker, until, budget);
  }

  Status status = Refusal(push);
  push.overflows_ = pusher.state == State::kGrantedPastBound;
  if (pusher.state == State::kBlocked) {
    pushers_.Remove(pusher);
    if (status == Status::kOk && !HasRoom()) status = push.TimedOut();
  } else if (pusher.state == State::kDismissed) {
    status = Status::kClosed;  // Even if the pool has been rebooted since.
  } else {
    --reserved_;
  }
  // The pushers behind this one may be due the rest of the room. Its own place is hidden from them
  // meanwhile.
  const std::size_t taken = status == Status::kOk ? 1 : 0;
  reserved_ += taken;
  AnnounceProgress();
  reserved_ -= taken;
  if (taken == 0) WakeForWork();  // As in DeclineRoom.
  return status;
}

// Workers that take jobs without the lock tell of the room that they make only when it is plenty.
// A pusher that is overdue must hear of each place.
bool Engine::PatienceFindsRoom(Pusher& pusher, os::Time overdue_at) {
  if (Room() == 0 && os::HasPassed(overdue_at)) {
    pushers_.MarkOverdue(pusher);
    if (!HasRoom()) queue_.CloseFront();
  }
  return Room() != 0;
}

void Engine::GrantRoom() {
  // A worker that may be about to steal a fork needs its own place for that.
  const std::size_t for_thieves = std::min<std::size_t>(announced_count_, workers_.Unused());
  const std::size_t room = Room() - std::min(Room(), for_thieves);
  const Grant whom = WhoGetsRoom(room, Plenty(), pushers_.OldestIsOverdue());
  // Each pusher that is woken offers what is left to the next.
  reserved_ += pushers_.GrantRoom(mutex_, whom, std::min(room, tuning::kWakesPerHold));
}

// For when no more room is on its way, so that waiting for plenty would be in vain.
void Engine::GrantAllRoom() { reserved_ += pushers_.GrantRoom(mutex_, Grant::kEveryone, Room()); }

void Engine::DeclineRoom() {
  AnnounceProgress();
  WakeForWork();  // A fork may have waited for the place.
}

void Engine::Accept(PendingPush& push, const Offer& offer) {
  Ticket* const ticket = push.ticket_.get();
  Enqueue(push, offer);
  WakeForWork();
  CheckInvariants();
  if (offer.constructs_under_lock) return;
  // A cancellation that came while the job was being made, without the lock, has missed it.
  if (ticket != nullptr && ticket->Cancelled()) Cancel(*ticket);
  DropQueueIfCancelling();
}

void Engine::AcceptAndRun(PendingPush& push, const Offer& offer) {
  JOBPOOL_CHECK(offer.constructs_under_lock);
  Ticket& ticket = *push.ticket_;
  Enqueue(push, offer);
  RunAsWorker(ticket);
}

void Engine::Enqueue(PendingPush& push, const Offer& offer) {
  if (push.ticket_.get() != nullptr) push.ticket_->SetPusher(nullptr);
  try {
    MoveIntoQueue(push, offer);
  } catch (...) {
    DeclineRoom();
    throw;
  }
  ++counters_.accepted;
  if (push.overflows_) CountOverflowAndGrantTurn();
}

// Copying a job, or a move that can throw, is user code and must run without the lock. Its place is
// reserved meanwhile, so a job is taken from its caller only once it cannot be refused.
template <std::invocable UserCode>
void Engine::WithPlaceReserved(UserCode user_code) {
  ++reserved_;
  try {
    const os::Unlocked unlocked(mutex_);
    const Inside inside(identity_);
    user_code();
  } catch (...) {
    --reserved_;
    throw;
  }
  --reserved_;
}

void Engine::MoveIntoQueue(PendingPush& push, const Offer& offer) {
  if (Ticket* ticket = push.ticket_.get()) {
    const auto construct = [&] { offer.construct(ticket->job(), offer.source); };
    offer.constructs_under_lock ? construct() : WithPlaceReserved(construct);
    return queue_.Push(std::move(push.ticket_), AcceptedAt());
  }
  if (offer.constructs_under_lock) return queue_.Push(offer, AcceptedAt());
  JobBox copy;
  WithPlaceReserved([&] { copy = JobBox(offer, {}); });
  try {
    queue_.Push(copy.Reoffer(), AcceptedAt());
  } catch (...) {
    WithPlaceReserved([&] { copy.DestroyJob(); });
    throw;
  }
}

void Engine::CountOverflowAndGrantTurn() {
  ++counters_.overflowed;
  if (pushers_.Empty() || !turnover_.IsOver(JobsTaken())) return;
  turnover_.Begin(JobsTaken(), queue_.Size());
  reserved_ += pushers_.GrantPastBound(mutex_);
}

}  // namespace jobpool::detail
