// Threads that wait for conditions on state that the lock guards.
#pragma once

#include <os/clock.hpp>
#include <os/mutex.hpp>

#include "list.hpp"
#include "spin_budget.hpp"

#include <concepts>

namespace jobpool::detail {

// Waits on `parker`, spinning first if `budget` (which may be null) allows.
void SpinThenWait(os::Mutex& mutex, os::Parker& parker, os::Time deadline, SpinBudget* budget,
                  bool defers = false) REQUIRES(mutex);

// Whoever changes the state calls Notify, which tests each waiter's condition on the spot. So only
// waiters that can go on are woken, and a condition that holds just for a moment is not missed.
class WaitList {
 public:
  // Whether `condition` held at some time before `deadline`. It may no longer hold. It is called
  // under the lock, on any thread, and never again once it was true.
  template <std::predicate Condition>
  bool Await(os::Mutex& mutex, Condition condition, os::Time deadline = os::kNever,
             SpinBudget* budget = nullptr) REQUIRES(mutex) {
    if (Test<Condition>(&condition)) return true;
    Waiter waiter;
    waiter.condition = &condition;
    waiter.test = &Test<Condition>;
    return Block(mutex, waiter, deadline, budget);
  }

  void Notify(os::Mutex& mutex) REQUIRES(mutex) {
    if (!waiters_.Empty()) WakeSatisfied(mutex);
  }

 private:
  struct Waiter : Link<> {
    bool (*test)(void* condition) = nullptr;
    void* condition = nullptr;
    os::Parker parker;
    bool satisfied = false;
  };

  // clang cannot tell that the lock which a condition asks for is the one that is held.
  template <class Condition>
  static bool Test(void* condition) NO_THREAD_SAFETY_ANALYSIS {
    return (*static_cast<Condition*>(condition))();
  }

  bool Block(os::Mutex& mutex, Waiter& waiter, os::Time deadline, SpinBudget* budget)
      REQUIRES(mutex);
  void WakeSatisfied(os::Mutex& mutex) REQUIRES(mutex);

  List<Waiter> waiters_;
};

}  // namespace jobpool::detail
