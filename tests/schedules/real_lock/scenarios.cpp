// src/os/mutex.cpp itself under the scheduler. A lost wake-up shows as a deadlock, or as a thread
// that only a timer can wake. A missing memory order shows as a data race on what the lock guards.
#include <os/lock.hpp>
#include <os/mutex.hpp>

#include "checked.hpp"
#include "scenario.hpp"

#include <chrono>

namespace schedules {
namespace {

using jobpool::os::Lock;
using jobpool::os::Mutex;
using jobpool::os::Parker;

SCENARIO(LockThreeThreadsTakeTurns, kSmall) {
  Mutex mutex;
  Checked<int> holders;
  const auto hold = [&] {
    const Lock lock(mutex);
    EXPECT(holders.Get() == 0);
    holders.Set(1);
    Step();
    holders.Set(0);
  };
  const Thread a(hold), b(hold);
  hold();
}

// One thread is asleep on the lock before the race begins, so that fewer preemptions reach the
// case in which a second falls asleep while the lock changes hands.
SCENARIO(LockAThreadFallsAsleepWhileItChangesHands, kSmall) {
  Mutex mutex;
  const auto hold = [&] {
    const Lock lock(mutex);
    Step();
  };
  CurrentRules().searching = false;
  mutex.Lock();
  const Thread sleeper(hold);
  Settle();
  CurrentRules().searching = true;
  const Thread contender(hold);
  mutex.Unlock();
  hold();
}

SCENARIO(LockWakeReachesAWaiterBesideAContender, kSmall) {
  Mutex mutex;
  Parker parker;
  Checked<bool> go;
  const Thread waiter([&] {
    const Lock lock(mutex);
    const jobpool::os::Spin spin{.length = std::chrono::microseconds(1)};
    while (!go.Get()) mutex.Wait(parker, jobpool::os::kNever, spin);
  });
  const Thread contender([&] { const Lock lock(mutex); });
  const Lock lock(mutex);
  go.Set(true);
  mutex.Wake(parker);
}

SCENARIO(LockMayBeDestroyedByItsLastHolder, kSmall) {
  auto* mutex = new Mutex;
  int users = 3;
  const auto leave = [&] {
    mutex->Lock();
    const bool last = --users == 0;
    mutex->Unlock();
    if (last) delete mutex;
  };
  const Thread a(leave), b(leave);
  leave();
}

}  // namespace
}  // namespace schedules
