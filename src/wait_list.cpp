#include "wait_list.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

void SpinThenWait(os::Mutex& mutex, os::Parker& parker, os::Time deadline, SpinBudget* budget,
                  bool defers) {
  os::Duration spin = budget != nullptr ? budget->Take() : os::Duration::zero();
  if (spin > os::Duration::zero() && deadline != os::kNever) {
    spin = std::min(spin, deadline - os::Now());
  }
  const bool paid_off = mutex.Wait(parker, deadline, {spin, defers && spin > os::Duration::zero()});
  if (spin > os::Duration::zero()) budget->Record(paid_off);
}

bool WaitList::Block(os::Mutex& mutex, Waiter& waiter, os::Time deadline, SpinBudget* budget) {
  waiters_.PushBack(waiter);
  while (!waiter.satisfied && !os::HasPassed(deadline)) {
    SpinThenWait(mutex, waiter.parker, deadline, std::exchange(budget, nullptr));
  }
  if (!waiter.satisfied) waiters_.Remove(waiter);
  return waiter.satisfied;
}

void WaitList::WakeSatisfied(os::Mutex& mutex) {
  waiters_.ForEach([&](Waiter& waiter) {
    mutex.AssertHeld();
    if (!waiter.test(waiter.condition)) return;
    waiter.satisfied = true;
    waiters_.Remove(waiter);
    mutex.Wake(waiter.parker);
  });
}

}  // namespace jobpool::detail
