// src/os/spin.hpp under the scheduler. Other threads run at each atomic, so one look at what a spin
// waits for can already see anything that many looks could.
#pragma once

#include <os/clock.hpp>

#include "../scheduler.hpp"

#include <chrono>
#include <concepts>

namespace jobpool::os {

// A pause is longer than a stalled hold of the lock. Now and then it is longer than any spin.
inline void Pause() {
  schedules::PassTime(std::chrono::microseconds(schedules::Mishap() ? 1000 : 10));
}

template <std::predicate Done>
bool SpinUntil(Done done, Duration /*limit*/) {
  return done();
}

template <std::predicate Done>
bool YieldUntil(Done done, Duration /*selfish*/, Duration /*limit*/) {
  return done();
}

}  // namespace jobpool::os
