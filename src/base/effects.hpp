// What the changes in one critical section call for.
#pragma once

#include <os/mutex.hpp>

#include <cstdint>
#include <utility>

namespace jobpool::detail {

class Inbox;

// A thread that sleeps under the pool's lock. It may be destroyed whenever it is not `asleep`.
struct Sleeper {
  os::Parker parker;
  // The thread sets this as it goes to sleep, and the first Effects::Wake clears it.
  bool asleep = false;
  // If this is set the thread sleeps there, and not on `parker`, so that other pools can wake it.
  Inbox* inbox = nullptr;
  Sleeper* next_to_wake = nullptr;
};

// Whoever changes the engine's state records here what kind of change that was, and wakes nobody.
// Engine::Commit acts on the record before the lock is let go. So a worker that ends one job and
// takes the next has nobody woken for the moment in between.
class Effects {
 public:
  using Set = std::uint32_t;
  enum : Set {
    kWork = 1U << 0U,          // Work may be waiting, with no worker on its way to it.
    kWorkerBusy = 1U << 1U,    // A worker has taken a job or a fork, which may keep it for long.
    kRoom = 1U << 2U,          // A blocked pusher may have room, or the pool may be idle.
    kNoMoreRoom = 1U << 3U,    // No more room is on its way, so no pusher should wait for plenty.
    kSchedule = 1U << 4U,      // A lane's jobs, slots or pause have changed.
    kTimer = 1U << 5U,         // The earliest timer may be earlier than it was.
    kLease = 1U << 6U,         // An open lease may have to close, or to send a worker back sooner.
    kOpenRing = 1U << 7U,      // A worker is about to run plain jobs, and would like the ring open.
    kWatch = 1U << 8U,         // A watch has fired.
    kDispatcher = 1U << 9U,    // The dispatcher has something to do.
    kSleeper = 1U << 10U,      // Wake was called.
    kAwaited = 1U << 11U,      // Jobs in the lineup may have come to be awaited.
    kEndedUnseen = 1U << 12U,  // An awaited job has ended in the lineup.
    kQuota = 1U << 13U,        // Some cost, or a place in a key, has been given back.
  };

  void Add(Set effects) { set_ |= effects; }
  bool Any() const { return set_ != 0; }
  bool Has(Set any_of) const { return (set_ & any_of) != 0; }
  bool HasOnly(Set all) const { return (set_ & ~all) == 0; }
  void Clear() { set_ = 0; }
  // Clears these, and returns whether any of them was set.
  bool Take(Set any_of) { return (std::exchange(set_, set_ & ~any_of) & any_of) != 0; }

  // Has the commit wake the thread. One that is awake looks at the state again before it sleeps, so
  // it needs nothing.
  void Wake(Sleeper& sleeper) {
    if (!std::exchange(sleeper.asleep, false)) return;
    Add(kSleeper);
    sleeper.next_to_wake = &sleeper;
    if (last_ != nullptr) std::swap(sleeper.next_to_wake, last_->next_to_wake);
    last_ = &sleeper;
  }
  // The threads to wake, in the order of the calls; null after the last.
  Sleeper* PopSleeper() {
    if (last_ == nullptr) return nullptr;
    Sleeper* const first = last_->next_to_wake;
    last_->next_to_wake = first->next_to_wake;
    if (first == last_) last_ = nullptr;
    return first;
  }

 private:
  Set set_ = 0;
  // The sleepers form a ring, so that this object and the workers' counts fit one cache line.
  Sleeper* last_ = nullptr;
};

}  // namespace jobpool::detail
