// Threads in virtual time. Each has a core and a clock of its own, and the earliest runs next.
#pragma once

#include <pthread.h>

#include "machine/fiber.hpp"

namespace cores {

inline constexpr double kNever = 1e18;

struct Thread {
  int id = 0;
  bool done = false;
  // This is its clock, in nanoseconds. It starts at a second, so that no time is zero.
  double now = 1e9;
  // By this time the lines of all its stores will have arrived.
  double stores_land = 0;
  // An entry of the run queue is stale unless it has this number.
  long turn = 0;
  const void* sleeps_on = nullptr;
  Fiber fiber{};
  void* (*main)(void*) = nullptr;
  void* argument = nullptr;
};

// This is the thread that is running.
extern Thread* me;

// Lets the threads that are behind this one catch up. It comes before a step that they can see.
void LetEarlierRun();

// Sleeps until Wake is called on `word`. Returns false if the time `until` came first.
bool Sleep(const void* word, double until = kNever);

// Wakes up to `most` of the threads that sleep on `word`, oldest first, and returns how many.
long Wake(const void* word, long most);

pthread_t StartThread(void* (*main)(void*), void* argument);
void JoinThread(pthread_t handle);

}  // namespace cores
