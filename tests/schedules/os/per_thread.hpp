// src/os/per_thread.hpp under the scheduler, whose threads share one real thread.
#pragma once

#include "../scheduler.hpp"

#include <cstddef>
#include <new>
#include <utility>

namespace jobpool::os {

inline std::size_t per_thread_types = 0;

template <class T>
T& PerThread() {
  static const std::size_t kIndex = per_thread_types++;
  schedules::ThreadState::Local& local = schedules::ThisThreadState().locals.at(kIndex);
  static_assert(sizeof(T) <= sizeof local.bytes);
  if (!std::exchange(local.is_made, true)) ::new (local.bytes.data()) T{};
  return *std::launder(reinterpret_cast<T*>(local.bytes.data()));
}

}  // namespace jobpool::os
