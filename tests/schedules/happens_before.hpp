// Which of a schedule's events happen before which, as the C++ memory model has it.
#pragma once

#include "scheduler.hpp"

#include <array>
#include <cstdint>
#include <optional>

namespace schedules {

// One event of one thread. The default one is before the schedule.
struct Event {
  static Event Present();
  // Whether it happens before the calling thread's present.
  bool IsPast() const;

  std::uint16_t thread = 0;
  std::uint16_t number = 0;
};

// A vector clock: one event of each thread, or none. A thread's events share a number from one of
// its releases to the next.
class Events {
 public:
  // Each of these adds the calling thread's present. The first keeps an event that is there.
  void NoteFirst();
  void NoteLatest();

  // Whether one of them happens before the calling thread's present.
  bool AnyIsPast() const;
  // A thread whose event does not happen before the calling thread's present.
  std::optional<ThreadId> Concurrent() const;

 private:
  friend struct Event;
  friend class SyncPoint;
  friend void OrderThreadStart(ThreadId thread);
  friend void OrderThreadJoin(ThreadId thread);

  void Merge(const Events& other);

  std::array<std::uint16_t, kMostThreads> numbers_{};
};

// All that a thread did before Release happens before all that one does after a later Acquire.
class SyncPoint {
 public:
  void Release();
  void Acquire() const;

 private:
  friend void OrderThreadStart(ThreadId thread);

  Events released_;
};

// The calling thread starts or joins `thread`. The start of thread 0 begins a new schedule.
void OrderThreadStart(ThreadId thread);
void OrderThreadJoin(ThreadId thread);

// A request to stop releases this, and a thread that sees one acquires it. All tokens share it.
SyncPoint& StopRequests();

}  // namespace schedules
