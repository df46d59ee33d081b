// Lets one thread see whether another is asleep in a Mutex::Wait.
#pragma once

#include <os/atomic.hpp>
#include <os/per_thread.hpp>

#include <cstdint>

namespace jobpool::os {

// A thread stops counting as asleep when it is sent its wake-up, and not only once it runs. So a
// watcher never finds both a thread and its waker asleep while the wake-up is on its way.
class SleepWatch {
 public:
  // The calling thread's, which is kept up to date from this call on.
  static const SleepWatch& Begin() {
    SleepWatch& own = PerThread<SleepWatch>();
    own.is_watched_ = true;
    return own;
  }

  // It rises at each change, and is odd while the thread is asleep.
  std::uint32_t changes() const { return changes_.LoadRelaxed(); }

  // These two are for the Mutex, and need the lock that the thread waits under. The first returns
  // null unless the calling thread is watched.
  static SleepWatch* NoteAsleep() {
    SleepWatch& own = PerThread<SleepWatch>();
    if (!own.is_watched_) return nullptr;
    own.changes_.Add<kRelaxed>(1);
    return &own;
  }
  void NoteAwake() { changes_.Add<kRelaxed>(1); }

 private:
  bool is_watched_ = false;
  Atomic<std::uint32_t> changes_;
};

}  // namespace jobpool::os
