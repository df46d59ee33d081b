// The pool's lock, and the one way to sleep and to wake.
#pragma once

#include <os/annotations.hpp>
#include <os/clock.hpp>
#include <os/sanitizer.hpp>

#include <array>
#include <atomic>
#include <cstdint>

namespace jobpool::os {

// Where one thread sleeps. Used only through one Mutex, and free to destroy whenever its thread is
// not in Wait.
class Parker {
 private:
  friend class Mutex;
  enum : std::uint32_t { kAwake, kSpinning, kAsleep };

  std::atomic<std::uint32_t> state_{kAwake};
};

// A futex lock that backs off before it sleeps. Another thread may destroy it as soon as it can
// lock it: after letting go, Unlock only passes addresses to the kernel.
class CAPABILITY("mutex") Mutex {
 public:
  void Lock() ACQUIRE() {
    if (!TryLock()) [[unlikely]] {
      LockContended();
    }
    NoteAcquire(this);
  }

  void Unlock() RELEASE() {
    NoteRelease(this);
    if (sleepers_to_wake_ != 0) [[unlikely]] {
      UnlockAndWake();
    } else {
      LetGo();
    }
  }

  // For code that is only ever reached with the lock held, by a path that clang cannot follow.
  void AssertHeld() const ASSERT_HELD() {}

  // Unlocks, spins for up to `spin`, sleeps until Wake or `deadline` or for no reason, and locks
  // again. Returns whether Wake came during the spin.
  bool Wait(Parker& parker, Time deadline = kNever, Duration spin = {}) REQUIRES(this);

  // Ends the Wait that `parker` is in, if any. The system call is made after the next Unlock.
  void Wake(Parker& parker) REQUIRES(this);

 private:
  enum : std::uint32_t { kFree, kHeld, kHeldWithSleepers };
  using Word = std::atomic<std::uint32_t>;

  // Acquires from LetGo.
  bool TryLock() {
    std::uint32_t expected = kFree;
    return word_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire,
                                         std::memory_order_relaxed);
  }

  void LetGo() {
    if (word_.exchange(kFree, std::memory_order_release) == kHeldWithSleepers) [[unlikely]] {
      WakeOne(&word_);
    }
  }

  void LockContended();
  void UnlockAndWake();
  static void WakeOne(Word* word);

  // Before the word, so that what follows the Mutex can share the word's cache line.
  std::array<Word*, 8> to_wake_{};
  Word word_{kFree};
  std::uint32_t sleepers_to_wake_ = 0;
};

}  // namespace jobpool::os
