// How many workers are in each state.
//
//   starting ──► busy, or free
//   busy ──────► busy (with the next job), or free; a thief is in none for a moment
//   searching ─► busy, or free
//   free ──────► searching (woken to look), busy (paired by the dispatcher), or stopping
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// Whoever sends a worker into a state counts it there at once, without waiting for it to wake, so
// that nobody sends for a second worker meanwhile.
struct WorkerCounts {
  // How many more workers may become busy.
  // Those that are `between_jobs` count as not busy.
  std::size_t Unused(std::size_t between_jobs = 0) const {
    return limit - std::min(limit, busy - between_jobs);
  }
  bool MayGrow() const { return threads < limit; }

  // The most that may be busy.
  std::size_t limit = 0;
  // They have a job.
  std::uint32_t busy = 0;
  // They have been woken to look for work, and have not yet looked.
  std::uint32_t searching = 0;
  // They wait in the worker channel, spinning at first and then asleep.
  std::uint32_t free = 0;
  // They are in any state, from before their thread starts until after it is joined.
  std::uint32_t threads = 0;
  // They have not yet returned from on_worker_start.
  std::uint32_t starting = 0;
  // They are starting or busy, but have not run since the dispatcher started or paired them.
  std::uint32_t arriving = 0;
};

}  // namespace jobpool::detail
