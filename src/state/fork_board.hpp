// The deques from which a worker that has nothing to do may steal a fork.
#pragma once

#include <os/annotations.hpp>
#include <os/lock.hpp>
#include <os/prefetch.hpp>

#include "base/check.hpp"
#include "base/effects.hpp"
#include "base/list.hpp"
#include "queue/fork_deque.hpp"
#include "queue/lane_state.hpp"
#include "queue/thief_line.hpp"

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace jobpool::detail {

// A deque that may have forks is *announced*, and counts for the wake rule like a queued job. While
// its lane is at its limit it is set aside there, and is no work for anybody.
class ForkBoard {
 public:
  explicit ForkBoard(Effects& effects) : effects_(effects) {}

  // The announced deques that are not set aside.
  std::size_t size() const { return size_; }
  // This may be used without the lock, as its methods say.
  ThiefLine& thieves() { return thieves_; }

  // Starts to fetch the line of deques, from the CPU that changed it last.
  void Prefetch() const { os::PrefetchToWrite(&line_); }

  // The ring closes for it, so that each worker looks here when its job ends.
  void Announce(ForkDeque& deque) {
    JOBPOOL_CHECK(!deque.announced);
    PutInLine(deque);
    const os::PromptLock lock(deque.mutex);
    deque.announced = true;
  }

  // The deque to try next, or null.
  ForkDeque* Next() {
    for (ForkDeque* deque = nullptr; (deque = line_.Front()) != nullptr; PutInLine(*deque)) {
      if (deque->lane == nullptr || deque->lane->FreeSlots() != 0) return deque;
      TakeOutOfLine(*deque);
    }
    return nullptr;
  }

  // Calls `steal` under the deque's lock, and returns what that does. If it got a fork the deque
  // goes to the back of the line, and otherwise is no longer announced.
  template <std::predicate Attempt>
  bool Steal(ForkDeque& victim, Attempt steal) NO_THREAD_SAFETY_ANALYSIS {
    TakeOutOfLine(victim);
    {
      const os::PromptLock lock(victim.mutex);
      victim.announced = steal();
    }
    // The worker that was counted on to steal from it can have a job instead.
    victim.announced ? PutInLine(victim) : effects_.Add(Effects::kRoom);
    return victim.announced;
  }

  // For an empty deque that may be destroyed soon. The next thief would do the same.
  void Withdraw(ForkDeque& empty) {
    if (!empty.announced) return;
    [[maybe_unused]] const bool had_fork =
        Steal(empty, [&]() NO_THREAD_SAFETY_ANALYSIS { return empty.Steal() != nullptr; });
    JOBPOOL_CHECK(!had_fork);
  }

  // For the commit: brings back the lane's deques, if it has a slot again.
  void Review(LaneState& lane) {
    while (lane.FreeSlots() != 0 && !lane.forks.Empty()) {
      ForkDeque& deque = *lane.forks.set_aside_.Front();
      TakeOutOfLine(deque);
      PutInLine(deque);
    }
  }

 private:
  void PutInLine(ForkDeque& deque) {
    deque.set_aside = deque.lane != nullptr && deque.lane->FreeSlots() == 0;
    if (deque.set_aside) {
      deque.lane->forks.set_aside_.PushBack(deque);
      return effects_.Add(Effects::kRoom);
    }
    line_.PushBack(deque);
    ++size_;
    effects_.Add(Effects::kWork | Effects::kLease);
  }
  void TakeOutOfLine(ForkDeque& deque) {
    (deque.set_aside ? deque.lane->forks.set_aside_ : line_).Remove(deque);
    if (!std::exchange(deque.set_aside, false)) --size_;
  }

  Effects& effects_;
  List<ForkDeque> line_;
  std::uint32_t size_ = 0;
  ThiefLine thieves_;
};

}  // namespace jobpool::detail
