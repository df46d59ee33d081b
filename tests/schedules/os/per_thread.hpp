// src/os/per_thread.hpp under the scheduler, whose threads share one real thread.
#pragma once

#include "../scheduler.hpp"

#include <new>
#include <utility>

namespace jobpool::os {

// The library uses it for only one type.
template <class T>
T& PerThread() {
  schedules::ThreadState& state = schedules::ThisThreadState();
  static_assert(sizeof(T) <= sizeof state.local);
  if (!std::exchange(state.has_local, true)) ::new (state.local.data()) T{};
  return *std::launder(reinterpret_cast<T*>(state.local.data()));
}

}  // namespace jobpool::os
