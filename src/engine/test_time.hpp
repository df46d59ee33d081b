// What a TestClock and its pools share.
#pragma once

#include <jobpool/testing.hpp>
#include <os/clock.hpp>
#include <os/lock.hpp>
#include <os/mutex.hpp>

#include "base/ref.hpp"
#include "job/pool_clock.hpp"

#include <vector>

namespace jobpool::detail {

class Engine;

// The clock and each of the engines have a reference to it.
class TestTime final : public RefCounted {
 public:
  static TestTime& Of(TestClock& clock) { return *clock.time_; }

  PoolClock pool_clock() const { return PoolClock(&now_); }
  // It does nothing if that time has passed.
  void MoveTo(os::Time time) {
    const os::Lock lock(mutex_);
    if (time > pool_clock().Now()) now_.Store<os::kRelaxed>(time.time_since_epoch().count());
  }

  // An engine is listed for as long as its Pool lasts. The first and last throw std::bad_alloc.
  void Add(Engine& engine);
  void Remove(Engine& engine);
  std::vector<Ref<Engine>> Engines();

 private:
  PoolClock::Reading now_{os::Now().time_since_epoch().count()};
  // No other lock is taken under it.
  os::Mutex mutex_;
  std::vector<Engine*> engines_ GUARDED_BY(mutex_);
};

}  // namespace jobpool::detail
