#include <os/mutex.hpp>
#include <os/spin.hpp>

#include "policy/tuning.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::os {

void Mutex::LockPromptly() NO_THREAD_SAFETY_ANALYSIS {
  const auto taken = [this] { return TryLockIfFree(); };
  if (!TryLock() && !SpinUntil(taken, tuning::kStalledOwner)) LockContended();
  NoteAcquire(this);
}

void Mutex::LockUrgently() NO_THREAD_SAFETY_ANALYSIS {
  if (!SpinUntil([this] { return TryLock(); }, tuning::kStalledOwner)) LockContended();
  NoteAcquire(this);
}

void Mutex::LockContended() {
  if (SpinForLock()) return;
  // A thread that has slept cannot tell whether others still do, so it takes the lock with
  // kHasSleepers set. Its Unlock then wakes the next.
  for (;;) {
    const std::uint32_t word = word_.fetch_or(kHeld | kHasSleepers, std::memory_order_acquire);
    if ((word & kHeld) == 0) return;
    futex_.SleepWhileEqual(word_, word | kHasSleepers, kNever);
  }
}

// Returns false if it is better to sleep. Each look at the word stalls the holder, so the looks
// thin out.
bool Mutex::SpinForLock() {
  const Time began = Now();
  Time looked_at = began;
  Time changed_at = began;
  std::uint32_t before = word_.load(std::memory_order_relaxed);
  for (Duration pause = tuning::kFirstBackOff;;
       pause = std::min(2 * pause, tuning::kLongestBackOff)) {
    const auto holder_left = [this] { return !contended_.load(std::memory_order_relaxed); };
    if (holder_left()) contended_.store(true, std::memory_order_relaxed);
    Time now = looked_at;
    for (; now - looked_at < pause && !holder_left(); now = Now()) Pause();
    if (holder_left() && TryLock()) return true;

    const std::uint32_t word = word_.load(std::memory_order_relaxed);
    const std::uint32_t acquisitions =
        static_cast<std::uint16_t>(word - (before & ~(kOneCriticalSection - 1))) /
        kOneCriticalSection;
    const bool in_burst = acquisitions * tuning::kLockingInBurst > now - looked_at;
    const bool overdue = now - began > tuning::kLongestDeferral;
    if ((!in_burst || overdue) && (word & kHeld) == 0 && TryLock()) return true;
    if (overdue) return SpinUntil([this] { return TryLockIfFree(); }, tuning::kStalledOwner);

    if (word != before) changed_at = now;
    const bool holder_lost_its_cpu = now - changed_at >= tuning::kStalledOwner;
    const bool is_stalled = word == before && (word & kLongHold) == 0;
    if (is_stalled && (holder_lost_its_cpu || (word & kHasSleepers) != 0)) return false;
    before = word;
    looked_at = now;
  }
}

bool Mutex::BecomesFreeWithin(Duration limit) const {
  const auto is_free = [this] { return (word_.load(std::memory_order_relaxed) & kHeld) == 0; };
  return SpinUntil(is_free, limit);
}

void Mutex::UnlockAndWake() {
  const Futex futex = futex_;
  const auto words = to_wake_;
  const std::size_t count = std::exchange(to_wake_count_, 0);
  LetGo();
  for (std::size_t i = 0; i < count; ++i) futex.WakeOne(words[i]);
}

void Mutex::UnlockToWait() NO_THREAD_SAFETY_ANALYSIS {
  if (contended_.load(std::memory_order_relaxed)) {
    contended_.store(false, std::memory_order_relaxed);
  }
  Unlock();
}

void Mutex::LockAfterWait() NO_THREAD_SAFETY_ANALYSIS {
  // Whoever ended the wait is about to unlock.
  const auto taken = [this] { return TryLockIfFree(); };
  if (!TryLock() && !SpinUntil(taken, tuning::kFirstBackOff)) LockContended();
  PrefetchState();  // Another CPU has had the lock meanwhile.
  NoteAcquire(this);
}

// A parker's state orders nothing: the woken thread takes the lock before it reads anything.
bool Mutex::Wait(Parker& parker, Time deadline, Spin spin) {
  FutexWord& state = parker.state_;
  state.store(Parker::kSpinning, std::memory_order_relaxed);
  parker.watch_ = SleepWatch::NoteAsleep();
  UnlockToWait();
  const auto woken = [&] { return state.load(std::memory_order_relaxed) == Parker::kAwake; };
  std::uint32_t expected = Parker::kSpinning;
  const bool sleeps =
      !(spin.length > Duration::zero() && YieldUntil(woken, spin.selfish, spin.length)) &&
      state.compare_exchange_strong(expected, Parker::kAsleep, std::memory_order_relaxed);
  if (sleeps) futex_.SleepWhileEqual(state, Parker::kAsleep, deadline);
  LockAfterWait();
  parker.StopWatch();
  state.store(Parker::kAwake, std::memory_order_relaxed);
  return !sleeps;
}

void Mutex::Wake(Parker& parker) {
  parker.StopWatch();
  if (parker.state_.exchange(Parker::kAwake, std::memory_order_relaxed) != Parker::kAsleep) return;
  if (to_wake_count_ < to_wake_.size()) {
    to_wake_[to_wake_count_++] = &parker.state_;
  } else {
    futex_.WakeOne(&parker.state_);
  }
}

}  // namespace jobpool::os
