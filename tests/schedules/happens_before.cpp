#include "happens_before.hpp"

#include <algorithm>
#include <cstddef>
#include <limits>

namespace schedules {
namespace {

// For each thread, the latest event of each thread that happens before its present.
std::array<Events, kMostThreads> pasts;
// The threads that have a past. No Events has an entry for a later one.
std::size_t width = 0;
SyncPoint stop_requests;

// The calling thread's past, which includes its own present.
Events& Past() { return pasts[ThisThread()]; }

}  // namespace

Event Event::Present() {
  return {static_cast<std::uint16_t>(ThisThread()), Past().numbers_[ThisThread()]};
}

bool Event::IsPast() const { return number <= Past().numbers_[thread]; }

void Events::NoteFirst() {
  if (numbers_[ThisThread()] == 0) NoteLatest();
}

void Events::NoteLatest() { numbers_[ThisThread()] = Past().numbers_[ThisThread()]; }

bool Events::AnyIsPast() const {
  const Events& past = Past();
  for (ThreadId id = 0; id < width; ++id) {
    if (numbers_[id] != 0 && numbers_[id] <= past.numbers_[id]) return true;
  }
  return false;
}

std::optional<ThreadId> Events::Concurrent() const {
  const Events& past = Past();
  for (ThreadId id = 0; id < width; ++id) {
    if (numbers_[id] > past.numbers_[id]) return id;
  }
  return std::nullopt;
}

void Events::Merge(const Events& other) {
  for (ThreadId id = 0; id < width; ++id) numbers_[id] = std::max(numbers_[id], other.numbers_[id]);
}

void SyncPoint::Release() {
  released_.Merge(Past());
  std::uint16_t& present = Past().numbers_[ThisThread()];
  if (++present == std::numeric_limits<std::uint16_t>::max()) Fail("too many releases");
}

void SyncPoint::Acquire() const { Past().Merge(released_); }

void OrderThreadStart(ThreadId thread) {
  if (thread == 0) stop_requests = {};
  width = thread + 1;
  SyncPoint start;
  if (thread != 0) start.Release();
  pasts[thread] = start.released_;
  pasts[thread].numbers_[thread] = 1;
}

void OrderThreadJoin(ThreadId thread) { Past().Merge(pasts[thread]); }

SyncPoint& StopRequests() { return stop_requests; }

}  // namespace schedules
