// The pool's lock, and the one way to sleep and to wake.
#pragma once

#include <os/annotations.hpp>
#include <os/atomic.hpp>
#include <os/clock.hpp>
#include <os/sanitizer.hpp>

#include <array>
#include <atomic>
#include <chrono>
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

// How a wait begins and ends.
struct Spin {
  Duration length{};
  // When it is over, let a thread that is in a burst finish that before taking the lock.
  bool defers = false;
};

// A futex lock for short holds that come in bursts. Moving its cache lines to another CPU costs as
// much as twenty holds, so a thread that finds another in a burst lets that finish first.
//
// Another thread may destroy it as soon as it can lock it: after letting go, Unlock only passes
// addresses to the kernel.
class CAPABILITY("mutex") Mutex {
 public:
  // Unlock is a plain store, which saves a third of a small job's cost. It looks for sleepers just
  // before that store, and so misses one that comes before the store lands: in practice, while the
  // holder is preempted just there. The next Unlock wakes that thread. In case there is none, a
  // sleeper looks again after `recheck`, and then less and less often.
  explicit Mutex(Duration recheck = std::chrono::milliseconds(1)) : recheck_(recheck) {}

  void Lock() ACQUIRE() {
    if (!TryLock()) [[unlikely]] {
      LockContended();
    }
    NoteAcquire(this);
  }

  void Unlock() RELEASE() {
    NoteRelease(this);
    if (to_wake_count_ != 0 || has_sleepers_.load(std::memory_order_relaxed)) [[unlikely]] {
      UnlockAndWake();
    } else {
      LetGo();
    }
  }

  // For code that is only ever reached with the lock held, by a path that clang cannot follow.
  void AssertHeld() const ASSERT_HELD() {}

  // Unlocks, spins, sleeps until Wake or `deadline` or for no reason, and locks again. Returns
  // whether Wake came during the spin.
  bool Wait(Parker& parker, Time deadline = kNever, Spin spin = {}) REQUIRES(this);

  // Unlocks, spins until `flag` is raised, and locks again. Returns whether it rose.
  bool SpinForFlag(const Flag& flag, Spin spin) REQUIRES(this);

  // Ends the Wait that `parker` is in, if any. The system call is made after the next Unlock.
  void Wake(Parker& parker) REQUIRES(this);

 private:
  using Word = std::atomic<std::uint32_t>;
  static constexpr std::uint32_t kHeld = 1;

  // Acquires from LetGo.
  bool TryLock() { return (word_.fetch_or(kHeld, std::memory_order_acquire) & kHeld) == 0; }
  void LetGo() {
    word_.store(word_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  bool TryLockIfFree() { return (word_.load(std::memory_order_relaxed) & kHeld) == 0 && TryLock(); }
  void LockContended();
  bool SpinForLock();
  void UnlockAndWake();
  void StandDown() RELEASE();
  void Resume(Spin spin) ACQUIRE();

  // Set by a contender, and cleared by a holder that leaves to wait. Contenders watch it, away
  // from the word, without disturbing the holder.
  alignas(64) std::atomic<bool> contended_{false};
  const Duration recheck_;
  // Wake-ups beyond these are made under the lock. They fill the space up to the word's line.
  std::array<Word*, 14> to_wake_{};

  // Last, so that what follows the Mutex can share their cache line.
  Word word_{0};  // Twice the number of holds so far, plus kHeld.
  std::uint8_t to_wake_count_ = 0;
  std::atomic<bool> has_sleepers_{false};
};

}  // namespace jobpool::os
