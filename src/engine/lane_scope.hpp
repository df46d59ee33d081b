// A thread's stay in a lane, for one job or one stolen branch.
#pragma once

#include <os/annotations.hpp>
#include <os/clock.hpp>

#include "engine/engine.hpp"
#include "policy/tuning.hpp"

namespace jobpool::detail {

// While it lasts, the calling thread is in the lane, and the forks that it offers are the lane's.
// It ends the turn, if it has one, when it ends. It begins and ends under the lock.
class LaneScope {
 public:
  // A job that `runs` is on a worker, or on a waiter whose deque is its lane's or is empty.
  LaneScope(Engine& engine, LaneState& lane, Turn turn, int priority, bool runs)
      : engine_(engine), lane_(lane), turn_(turn) {
    const ThreadState& thread = engine.identity().CallingThread();
    const bool has_slot = turn.lane != nullptr;
    if (!lane.is_own && (has_slot || lane.VisitOf(thread) == nullptr)) {
      visit_.thread = &thread;
      visit_.has_slot = has_slot;
      lane.Enter(visit_);
    }
    if (runs && has_slot && thread.forks_for == &engine.identity()) {
      deque_ = thread.deque;
      deque_->lane = lane.is_own ? nullptr : &lane;
      deque_->priority = priority;
    }
    if (turn.charged == os::Duration::zero()) return;
    // Taking a job is a large part of a short one's cost, so a turn begins where the last one
    // ended.
    began_ = os::Now();
    worker_ = thread.pool == &engine.identity() ? thread.worker : nullptr;
    if (worker_ != nullptr && began_ - worker_->turn_ended < tuning::kBetweenTurns) {
      began_ = worker_->turn_ended;
    }
  }

  // The turn ends at this time, and not after the wait for the lock. That is left to the next one.
  void EndAt(os::Time time) { ended_ = time; }

  ~LaneScope() NO_THREAD_SAFETY_ANALYSIS {
    if (visit_.thread != nullptr) lane_.Leave(visit_);
    if (deque_ != nullptr) {
      if (deque_->set_aside) engine_.fork_board().Withdraw(*deque_);
      deque_->lane = nullptr;
      deque_->priority = 0;
    }
    if (turn_.lane == nullptr) return;
    const os::Time ended = turn_.charged == os::Duration::zero() ? began_
                           : ended_ != os::kNever                ? ended_
                                                                 : os::Now();
    if (worker_ != nullptr) worker_->turn_ended = ended;
    engine_.schedule().EndTurn(turn_, ended - began_);
  }
  LaneScope(const LaneScope&) = delete;
  LaneScope& operator=(const LaneScope&) = delete;

 private:
  Engine& engine_;
  LaneState& lane_;
  const Turn turn_;
  Visit visit_;
  ForkDeque* deque_ = nullptr;
  WorkerState* worker_ = nullptr;
  os::Time began_{};
  os::Time ended_ = os::kNever;
};

}  // namespace jobpool::detail
