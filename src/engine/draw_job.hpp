// How a worker draws its next job from a lease, be that the ring or the lineup.
#pragma once

#include "engine/engine.hpp"
#include "queue/lease.hpp"

#include <concepts>

namespace jobpool::detail {

// Draws a job with `take`, and calls `refill` with anything else that it draws but kNothing.
// Returns whether there was one.
template <std::invocable<bool> Take, std::invocable<Draw::Kind> Refill>
bool DrawJob(Take take, Refill refill) {
  for (bool has_refilled = false;; has_refilled = true) {
    const Draw::Kind drawn = take(has_refilled);
    if (drawn == Draw::Kind::kCell) [[likely]] {
      return true;
    }
    if (drawn != Draw::Kind::kNothing) refill(drawn);
    if (drawn != Draw::Kind::kNothingYet) return drawn != Draw::Kind::kNothing;
  }
}

// For a worker whose draw has sent it to the lock: each takes the lock, and fills that lease again.
void RefillRing(Engine& engine, Draw::Kind drawn);
void RefillLineup(Engine& engine, Draw::Kind drawn);

}  // namespace jobpool::detail
