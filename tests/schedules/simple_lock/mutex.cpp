#include <os/mutex.hpp>

#include "scheduler.hpp"

namespace jobpool::os {

using schedules::Condition;

void Mutex::Lock() NO_THREAD_SAFETY_ANALYSIS {
  canary_.Step("the lock", Condition([this] { return !held_; }));
  Take();
}

void Mutex::Take() {
  held_ = true;
  unlocked_.Acquire();
  holder_ = schedules::ThisThread();
  ++schedules::ThisThreadState().locks_held;
}

void Mutex::Unlock() NO_THREAD_SAFETY_ANALYSIS {
  AssertHeld();
  if (before_unlock) before_unlock();
  unlocked_.Release();
  held_ = false;
  --schedules::ThisThreadState().locks_held;
}

void Mutex::AssertHeld() const {
  canary_.Check();
  if (!held_ || holder_ != schedules::ThisThread()) schedules::Fail("the lock is not held");
}

bool Mutex::Wait(Parker& parker, Time deadline, Spin spin) NO_THREAD_SAFETY_ANALYSIS {
  parker.spins_ = spin.length > Duration::zero();
  parker.spin_began_ = schedules::Lulls();
  parker.woken_ = schedules::CurrentRules().spurious_wake_ups && schedules::Mishap();
  parker.watch_ = SleepWatch::NoteAsleep();
  Unlock();
  canary_.Step("a wake-up", Condition([&] { return parker.woken_ && !held_; }), deadline);
  if (held_) {
    Lock();
  } else {
    Take();
  }
  parker.StopWatch();
  if (parker.woken_) ++schedules::ThisThreadState().wake_ups;
  return parker.woken_;
}

// A spin may have ended at any time, and has by the time that every thread is blocked.
bool Parker::IsAsleep() const {
  spins_ = spins_ && spin_began_ == schedules::Lulls() && !schedules::Mishap();
  return !spins_;
}

void Mutex::Wake(Parker& parker) {
  AssertHeld();
  parker.canary_.Step();
  parker.StopWatch();
  parker.woken_ = true;
}

void Parker::StopWatch() {
  if (watch_ != nullptr) std::exchange(watch_, nullptr)->NoteAwake();
}

}  // namespace jobpool::os
