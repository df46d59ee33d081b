// Sleeping until a word of memory changes: the one way in which the library's threads block.
#pragma once

#include <os/clock.hpp>
#include <os/raw_atomic.hpp>

#include <cstdint>

namespace jobpool::os {

using FutexWord = RawAtomic<std::uint32_t>;

// Sleeps if `word` holds `value`, until WakeOne or `deadline`. It may return early for any reason,
// a signal among them. Like WakeOne, it leaves errno as it was.
void SleepWhileEqual(const FutexWord& word, std::uint32_t value, Time deadline);

// Wakes one thread that sleeps on `word`. The word may have been freed, and even reused, because
// every sleeper allows for a stray wake-up.
void WakeOne(const FutexWord* word);

}  // namespace jobpool::os
