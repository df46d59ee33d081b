// src/os/prefetch.hpp on the simulated machine. The compiler does not report a prefetch.
#pragma once

#include "machine/calls.hpp"

namespace jobpool::os {

inline void PrefetchToWrite(const void* address) { cores::Prefetch(address); }

}  // namespace jobpool::os
