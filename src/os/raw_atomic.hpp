// The atomic type under all the others. The deterministic scheduler replaces this file.
#pragma once

#include <atomic>

namespace jobpool::os {

template <class T>
using RawAtomic = std::atomic<T>;

}  // namespace jobpool::os
