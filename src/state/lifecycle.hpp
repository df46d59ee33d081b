// Whether a pool and its lanes are open, and who waits for that to change.
#pragma once

#include <os/atomic.hpp>
#include <os/clock.hpp>
#include <os/stop.hpp>

#include "base/effects.hpp"
#include "base/wait_list.hpp"
#include "queue/lane_state.hpp"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <utility>

namespace jobpool::detail {

// A pool's life, in order. Reboot goes from the last to the first.
enum class Phase : std::uint8_t {
  kOpening,     // The dispatcher thread is being started.
  kOpen,        // Jobs are accepted.
  kDraining,    // It is closed, and accepts only pushes from inside.
  kCancelling,  // Nothing is accepted, and workers take no more jobs.
  kStopping,    // It has drained, and the stop handshake is under way.
  kStopped,     // Every worker is joined, and the dispatcher has acknowledged.
  kJoining,     // A Release is joining the dispatcher. No hook runs from here on.
  kReleased,    // No thread exists.
};

// How starting the eager workers went. It is on the stack of the thread that opens the pool.
struct Opening {
  bool over = false;
  std::exception_ptr error;
};

class Lifecycle {
 public:
  explicit Lifecycle(Effects& effects) : effects_(effects) {}

  Phase phase() const { return phase_; }
  bool IsOpen() const { return phase_ == Phase::kOpen; }
  bool IsClosed(const LaneState& lane) const { return !IsOpen() || lane.life.closed_; }
  // Whether a closed pool or lane still runs the jobs that it has.
  bool IsDraining(const LaneState& lane) const {
    return (IsOpen() || phase_ == Phase::kDraining) && !lane.life.cancelled_;
  }
  // Whether it still accepts more from a thread that is in one of the pool's jobs. A lane that has
  // itself been closed accepts them only from its own.
  bool AcceptsFromInside(const LaneState& lane, const ThreadState& thread) const {
    return IsDraining(lane) && (!lane.life.closed_ || lane.VisitOf(thread) != nullptr);
  }
  // Whether a delay, retry or Sleep that is due then may still run. Once the pool has closed, it
  // may only if a Release waits at least that long.
  bool AllowsDelayUntil(const LaneState& lane, os::Time due) const {
    return !lane.life.closed_ && (IsOpen() || (phase_ == Phase::kDraining && due <= grace_until_));
  }
  // The latest deadline of a Release in this life.
  os::Time grace_until() const { return grace_until_; }
  // How many times the pool has been released.
  std::uint64_t lives_ended() const { return lives_ended_; }
  // The Pool was destroyed from inside, so no Release will come.
  bool abandoned() const { return abandoned_; }

  // These three need no lock. The source is what Cancel fires, and changes only in kOpening.
  const os::StopSource& stop() const { return stop_; }
  bool RecentlyClosed(const LaneState& lane) const {
    return closed_flag_.LoadRelaxed() || lane.life.closed_flag_.LoadRelaxed();
  }
  // It is true from kStopping until the pool is open again.
  bool RecentlyDrained() const { return drained_flag_.LoadRelaxed(); }

  // These are woken by each later step, and when a closed pool is idle.
  WaitList& phase_waiters() { return phase_waiters_; }
  // These are woken when the pool or any lane closes.
  WaitList& close_waiters() { return close_waiters_; }
  // These are woken whenever anything is cancelled.
  WaitList& cancel_waiters() { return cancel_waiters_; }

  // Goes from kOpening to kOpen. Unless `opening` is null, EndOpening tells it the result.
  void Open(const os::StopSource& stop, Opening* opening) {
    stop_ = stop;
    phase_ = Phase::kOpen;
    closed_flag_.Set(false);
    drained_flag_.Set(false);
    opening_ = opening;
    grace_until_ = os::Time::min();
    effects_.Add(Effects::kDispatcher);
  }
  // Returns whether the opener will throw `error`, so that it need not be reported.
  bool FailOpening(const std::exception_ptr& error) {
    if (opening_ == nullptr || opening_->error != nullptr) return false;
    opening_->error = error;
    return true;
  }
  void EndOpening() {
    if (opening_ == nullptr) return;
    std::exchange(opening_, nullptr)->over = true;
    phase_waiters_.WakeAll(effects_);
  }

  // For a Release with that deadline, before it closes the pool.
  void ExtendGrace(os::Time deadline) { grace_until_ = std::max(grace_until_, deadline); }
  void WithdrawGrace() { grace_until_ = os::Time::min(); }
  // Each Close returns false if that was closed already.
  bool Close() {
    if (!IsOpen()) return false;
    phase_ = Phase::kDraining;
    closed_flag_.Set(true);
    close_waiters_.WakeAll(effects_);
    effects_.Add(Effects::kDispatcher);
    return true;
  }
  bool Close(LaneState& lane) {
    if (std::exchange(lane.life.closed_, true)) return false;
    lane.life.closed_flag_.Set(true);
    close_waiters_.WakeAll(effects_);
    return true;
  }
  // For a closed pool. Returns false if it has drained already.
  bool Cancel() {
    if (phase_ == Phase::kDraining) phase_ = Phase::kCancelling;
    return phase_ == Phase::kCancelling;
  }
  // Returns false if it was cancelled already.
  static bool Cancel(LaneState& lane) { return !std::exchange(lane.life.cancelled_, true); }

  static void MarkGone(LaneState& lane) { lane.life.gone_.Set(true); }

  // Any other step.
  void Advance(Phase next) {
    phase_ = next;
    if (next == Phase::kStopping) drained_flag_.Set(true);
    if (next == Phase::kReleased) ++lives_ended_;
    if (next == Phase::kStopped || next == Phase::kReleased) phase_waiters_.WakeAll(effects_);
  }
  void Abandon() { abandoned_ = true; }

 private:
  Phase phase_ = Phase::kReleased;
  bool abandoned_ = false;
  os::Flag closed_flag_;
  os::Flag drained_flag_;
  os::StopSource stop_;
  os::Time grace_until_ = os::Time::min();
  Effects& effects_;
  Opening* opening_ = nullptr;
  std::uint64_t lives_ended_ = 0;
  WaitList phase_waiters_;
  WaitList close_waiters_;
  WaitList cancel_waiters_;
};

}  // namespace jobpool::detail
