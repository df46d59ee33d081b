#include "engine/promises.hpp"

#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"

#include <cstddef>

namespace jobpool::detail {

Status Promises::Refusal(const LaneState& lane) const {
  engine_.AssertHeld();
  const Lifecycle& lifecycle = engine_.lifecycle();
  if (lane.life.cancelled() || lifecycle.phase() == Phase::kCancelling) return Status::kCancelled;
  if (!lifecycle.IsClosed(lane)) return Status::kOk;
  const bool is_in_grace = !lane.life.closed() && lifecycle.phase() == Phase::kDraining &&
                           engine_.pool_clock().Now() < lifecycle.grace_until();
  return is_in_grace ? Status::kOk : Status::kClosed;
}

Status Promises::Verdict(const OpenPromise& promise) const {
  engine_.AssertHeld();
  if (const Status refusal = Refusal(*promise.lane_); refusal != Status::kOk) return refusal;
  return engine_.lifecycle().IsOpen() || promise.IsFollowed() ? Status::kOk : Status::kClosed;
}

void Promises::Add(OpenPromise& promise, const LaneState& lane) {
  promise.lane_ = &lane;
  promise.number_ = added_++;
  open_.Insert(promise);
  AwaitEndOfGrace();
}

void Promises::Remove(OpenPromise& promise) {
  open_.Remove(promise);
  promise.lane_ = nullptr;
}

// The slot keeps the dispatcher from stopping the pool, or from sweeping too.
void Promises::Sweep(const LaneState* lane) {
  engine_.AssertHeld();
  if (open_.Empty()) return;
  Slot slot = engine_.workers().AcquireInline();
  // Each promise's stop callback may cancel the pool again.
  for (Reentry call(sweeps_, &engine_.identity().CallingThread(), lane); call.NextRound();) {
    SweepOnce(lane);
  }
  AwaitEndOfGrace();
  engine_.workers().Release(std::move(slot));
}

// A promise that is made meanwhile is spared, because it has had no time to be followed.
void Promises::SweepOnce(const LaneState* lane) {
  engine_.AssertHeld();
  const std::uint64_t first_spared = added_;
  OpenPromise::Place from{reinterpret_cast<std::uintptr_t>(lane), 0};
  for (std::size_t steps = 1;; ++steps) {
    OpenPromise* const promise =
        open_.FirstNot([&](const OpenPromise& other) { return other.Order() < from; });
    if (promise == nullptr || (lane != nullptr && promise->lane_ != lane)) return;
    from = promise->Order();
    ++from.second;
    const Status verdict = promise->number_ < first_spared ? Verdict(*promise) : Status::kOk;
    verdict != Status::kOk ? promise->Break(verdict) : LetOthersIn(engine_, steps);
  }
}

// Without a grace, the thread that closed the pool is on its way to sweep.
bool Promises::LetPoolStop() {
  engine_.AssertHeld();
  if (open_.Empty()) {
    awaits_end_of_grace_ = false;
    engine_.timers().Unset(*this);
    return true;
  }
  if (awaits_end_of_grace_ && Verdict(*open_.Front()) == Status::kClosed) Ring();
  return false;
}

void Promises::AwaitEndOfGrace() {
  engine_.AssertHeld();
  const Lifecycle& lifecycle = engine_.lifecycle();
  if (open_.Empty() || lifecycle.phase() != Phase::kDraining) return;
  if (lifecycle.grace_until() == os::Time::min()) return;
  awaits_end_of_grace_ = true;
  engine_.timers().Unset(*this);
  engine_.timers().Set(*this, lifecycle.grace_until());
}

void Promises::Ring() noexcept {
  engine_.AssertHeld();
  if (std::exchange(has_chore_, true)) return;
  engine_.timers().AddChore(*this, engine_.workers().AcquireInline());
}

void Promises::Do() noexcept {
  has_chore_ = false;
  Sweep(nullptr);
}

}  // namespace jobpool::detail
