// The lock of a pool or of a deque of forks, and the way to sleep and to wake under it.
#pragma once

#include <os/annotations.hpp>
#include <os/atomic.hpp>
#include <os/cache_line.hpp>
#include <os/clock.hpp>
#include <os/futex.hpp>
#include <os/prefetch.hpp>
#include <os/sanitizer.hpp>
#include <os/sleep_watch.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace jobpool::os {

// Where one thread sleeps. It is used through only one Mutex, and may be destroyed whenever its
// thread is not in Wait.
class Parker {
 public:
  // Whether it would take a system call to wake the thread, as of a moment ago.
  bool IsAsleep() const { return state_.load(std::memory_order_relaxed) == kAsleep; }

 private:
  friend class Mutex;
  enum : std::uint32_t { kAwake, kSpinning, kAsleep };

  void StopWatch() {
    if (watch_ != nullptr) std::exchange(watch_, nullptr)->NoteAwake();
  }

  FutexWord state_{kAwake};
  SleepWatch* watch_ = nullptr;
};

// How a wait begins.
struct Spin {
  // How long to spin before sleeping.
  Duration length{};
  // How much of that to keep the CPU for. After that, other threads may have it between looks.
  Duration selfish{};
};

// A futex lock for short critical sections that come in bursts, as when one thread pushes job after
// job. Moving its cache lines to another CPU costs as much as twenty of those, so a thread that
// finds another in a burst spins until that is over. No wake-up depends on a timer.
//
// Another thread may destroy the lock as soon as it can take it: after letting go, Unlock only
// passes addresses to WakeOne.
class CAPABILITY("mutex") Mutex {
 public:
  void Lock() ACQUIRE() {
    if (!TryLock()) [[unlikely]] {
      LockContended();
    }
    NoteAcquire(this);
  }

  // Lock, for a thread that would lose more by waiting for the end of a burst than the burst gains.
  void LockPromptly() ACQUIRE();
  // Lock, for the one thread that all the workers depend on. It gets in ahead of those that are
  // prompt, but slows the holder while it tries.
  void LockUrgently() ACQUIRE();

  void Unlock() RELEASE() {
    NoteRelease(this);
    if (to_wake_count_ != 0) [[unlikely]] {
      UnlockAndWake();
    } else {
      LetGo();
    }
  }

  void PrefetchWord() const { PrefetchToWrite(&word_); }
  // Starts to fetch the two cache lines after the word's, in which the engine keeps its
  // effects and its workers.
  void PrefetchState() const {
    for (std::size_t line = 1; line < 3; ++line) {
      PrefetchToWrite(reinterpret_cast<const char*>(&word_) + kCacheLine * line);
    }
  }

  // Says that this critical section does the work of many, so that those who wait for it do not
  // conclude that its thread has lost its CPU.
  void ExpectLongHold() REQUIRES(this) { word_.fetch_or(kLongHold, std::memory_order_relaxed); }

  // Whether it is free at some moment of that time. It does not take the lock.
  bool BecomesFreeWithin(Duration limit) const;

  // For code that is only ever reached with the lock held, by a path that clang cannot follow.
  void AssertHeld() const ASSERT_HELD() {}

  // Unlocks, spins, sleeps until Wake or `deadline` or for no reason, and locks again. Returns
  // whether Wake came during the spin.
  bool Wait(Parker& parker, Time deadline = kNever, Spin spin = {}) REQUIRES(this);

  // Ends the Wait that `parker` is in, if any. The system call is made after the next Unlock, so
  // that the thread does not wake only to find the lock held.
  void Wake(Parker& parker) REQUIRES(this);

 private:
  // The parts of the word. Its other bits count the acquisitions, which is how a burst is seen.
  static constexpr std::uint32_t kHeld = 1;
  static constexpr std::uint32_t kHasSleepers = 2;
  static constexpr std::uint32_t kOneCriticalSection = 4;
  static constexpr std::uint32_t kLongHold = 1U << 16U;

  // The acquire pairs with the release in LetGo.
  bool TryLock() { return (word_.fetch_or(kHeld, std::memory_order_acquire) & kHeld) == 0; }

  // Freeing the lock and learning of sleepers are one step, so no sleeper can come in between.
  void LetGo() {
    const Futex futex = futex_;
    const FutexWord* const word = &word_;
    holds_ = static_cast<std::uint16_t>(holds_ + kOneCriticalSection);
    if ((word_.exchange(holds_, std::memory_order_release) & kHasSleepers) != 0) {
      futex.WakeOne(word);
    }
  }

  bool TryLockIfFree() { return (word_.load(std::memory_order_relaxed) & kHeld) == 0 && TryLock(); }
  void LockContended();
  bool SpinForLock();
  void UnlockAndWake();
  void UnlockToWait() RELEASE();
  void LockAfterWait() ACQUIRE();

  // A contender sets this, and a holder that leaves to wait clears it to say that its burst is
  // over. It has a cache line apart from the word, so watching it does not disturb the holder.
  alignas(kCacheLine) RawAtomic<bool> contended_{false};
  // The wake-ups that the next Unlock sends. Any more are sent under the lock.
  std::array<const FutexWord*, 14> to_wake_{};
  const Futex futex_{};

  // These are last, so that what follows the Mutex can share their cache line.
  alignas(kCacheLine) FutexWord word_{0};
  std::uint16_t holds_ = 0;
  std::uint8_t to_wake_count_ = 0;
};

}  // namespace jobpool::os
