// What things cost on the simulated machine, in nanoseconds, and the settings that a run may
// choose. Figures from different days can be compared only while these stay as they are.
#pragma once

#include <cstdlib>

namespace cores {

// A load or a store, once its cache line is at hand.
inline constexpr double kAccessNs = 0.7;
// A locked instruction or a full fence, once its line is at hand and earlier stores have landed.
inline constexpr double kAtomicNs = 7;
inline constexpr double kClockReadNs = 25;
// A system call that puts its thread to sleep, and the waker's cost for each thread that it wakes.
inline constexpr double kSystemCallNs = 1000;
// A futex call that neither sleeps nor wakes.
inline constexpr double kIdleCallNs = kSystemCallNs / 4;
inline constexpr double kYieldNs = kSystemCallNs / 2;
inline constexpr double kThreadStartNs = 20'000;
// Linux lets a timer fire this late.
inline constexpr double kTimerSlackNs = 50'000;
// A thread may run this far ahead of the earliest one, which saves many switches between them.
inline constexpr double kLeadNs = 20;

// The settings come from the environment, because the machine runs before main does.
inline double Setting(const char* name, double otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::atof(text) : otherwise;
}

// The number of CPUs that the program is told of.
inline int Cores() { return static_cast<int>(Setting("SIM_CORES", 2)); }

// The time to move a cache line from one core to another.
inline double TransferNs() { return Setting("SIM_TRANSFER_NS", 60); }

// The time from a sleeping thread's being woken until it runs.
inline double WakeNs() { return Setting("SIM_WAKE_NS", 10'000); }

}  // namespace cores
