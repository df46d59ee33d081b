// src/os/mutex.hpp for the engine's scenarios: one step for each call, which keeps their searches
// small. The real lock has scenarios of its own, in real_lock/.
#pragma once

#include <os/annotations.hpp>
#include <os/atomic.hpp>
#include <os/clock.hpp>
#include <os/sleep_watch.hpp>

#include "happens_before.hpp"
#include "os/canary.hpp"

#include <functional>

namespace jobpool::os {

class Parker {
 public:
  bool IsAsleep() const;

 private:
  friend class Mutex;

  void StopWatch();

  SleepWatch* watch_ = nullptr;
  bool woken_ = false;
  mutable bool spins_ = false;
  std::size_t spin_began_ = 0;
  schedules::Canary canary_;
};

struct Spin {
  Duration length{};
  Duration selfish{};
};

class CAPABILITY("mutex") Mutex {
 public:
  void Lock() ACQUIRE();
  void LockPromptly() ACQUIRE() { Lock(); }
  void LockUrgently() ACQUIRE() { Lock(); }
  void Unlock() RELEASE();
  void PrefetchWord() const {}
  void PrefetchState() const {}
  void ExpectLongHold() {}
  bool BecomesFreeWithin(Duration /*limit*/) const { return true; }
  void AssertHeld() const ASSERT_HELD();
  bool Wait(Parker& parker, Time deadline = kNever, Spin spin = {}) REQUIRES(this);
  void Wake(Parker& parker) REQUIRES(this);

  // Called just before each Unlock, to check what must hold whenever the lock is free.
  mutable std::function<void()> before_unlock;

 private:
  void Take();

  bool held_ = false;
  schedules::ThreadId holder_ = 0;
  schedules::SyncPoint unlocked_;
  schedules::Canary canary_;
};

}  // namespace jobpool::os
