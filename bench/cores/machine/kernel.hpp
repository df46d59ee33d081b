// The part of the simulated kernel that the C library's locks are built on.
#pragma once

#include "machine/scheduler.hpp"

namespace cores {

// This is FUTEX_WAIT. It returns 0 if the thread was woken, and otherwise EAGAIN or ETIMEDOUT.
int SleepWhileEqual(const int* word, int value, double until = kNever);

}  // namespace cores
