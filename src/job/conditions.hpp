// What decides when a job may start, for a job that cannot simply wait in the job queue.
#pragma once

#include "base/tree.hpp"

#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

class LaneState;
class Ticket;
struct Key;

// The reasons for which a job may be held. It is ready once it has none.
enum Hold : std::uint8_t {
  kForTime = 1,
  kForKey = 2,
  kForInput = 4,
};

// What may keep a ready job from starting, besides its lane's limit.
enum Gate : std::uint8_t {
  kRateAndPause,
  kPauseOnly,  // It is not a start of the user's: a task goes on, or a failure is passed on.
  kNoGate,     // It is a cancelled task, which has only to unwind.
};

// Where a job with conditions is to wait, as far as its ticket's memory is concerned.
struct Placement {
  // Null for a job that has none, and waits in the job queue.
  LaneState* lane = nullptr;
  bool keyed = false;
  std::size_t cost = 0;
};

// It lies just before its ticket, in the same allocation. Only `lane` and `priority`, which never
// change, may be read without the lock.
struct Conditions : TreeLink<> {
  Ticket& ticket() { return *reinterpret_cast<Ticket*>(this + 1); }

  // Only a job that is `keyed` has this word, just before the rest, which keeps a million delayed
  // futures within 200 bytes each. It is null once the job has left its key's line.
  Key*& key() { return reinterpret_cast<Key**>(this)[-1]; }

  // One that `has_cost` has that word too, and this before it.
  std::size_t& cost() { return reinterpret_cast<std::size_t*>(this)[-2]; }

  // The order of a lane's ready jobs.
  bool Precedes(const Conditions& other) const {
    return priority != other.priority ? priority > other.priority : number < other.number;
  }

  LaneState* lane = nullptr;
  // It rises with each job that is queued with conditions.
  std::uint64_t number : 54 = 0;
  std::uint64_t holds : 3 = 0;
  // An attempt has begun, so the job is no longer one that never ran.
  std::uint64_t begun : 1 = 0;
  // The heap of delays has a place reserved for it.
  std::uint64_t may_be_delayed : 1 = 0;
  std::uint64_t keyed : 1 = 0;
  std::uint64_t has_cost : 1 = 0;
  // It is in the heap for times of day, while it is held for time.
  std::uint64_t by_time_of_day : 1 = 0;
  // Which of its lane's rules can keep it from starting: a Gate. It is fixed while the job is
  // ready.
  std::uint64_t gate : 2 = 0;
  // The job's own and its lane's, added up.
  int priority = 0;
  // Where it is in its heap of delays while it is held for time, and otherwise in its LaneQueue.
  std::uint32_t index = 0;
};

}  // namespace jobpool::detail
