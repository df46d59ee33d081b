// Overlaps the wait for a cache line that another CPU holds with other work.
#pragma once

namespace jobpool::os {

// Any address will do: a prefetch never faults.
inline void PrefetchToWrite(const void* address) {
#if defined(__x86_64__)
  // The builtin only fetches to read unless the whole program is built for a recent processor.
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace jobpool::os
