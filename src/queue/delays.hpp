// The jobs that are held until a time, by the steady clock or by the time of day.
#pragma once

#include <os/clock.hpp>

#include "job/conditions.hpp"
#include "job/due.hpp"
#include "policy/tuning.hpp"
#include "queue/delay_heap.hpp"

#include <algorithm>
#include <new>

namespace jobpool::detail {

// Nothing tells a process that the time of day has jumped. So that clock is read again whenever the
// timers are looked at, and at least once a minute while a job waits for it.
class Delays {
 public:
  // A job reserves its entry when it is accepted, so that Add cannot fail. Throws std::bad_alloc.
  void Reserve() { steady_.Reserve(); }
  void Unreserve() { steady_.Unreserve(); }

  bool Empty() const { return steady_.Empty() && by_day_.Empty(); }
  // When to look next for a job that is due.
  os::Time NextLook() const {
    return std::min(steady_.NextDue(), by_day_.Empty() ? os::kNever : next_look_at_day_);
  }
  os::Time DueOf(const Conditions& job) const {
    return job.by_time_of_day != 0 ? ToSteady(by_day_.DueOf(job)) : steady_.DueOf(job);
  }
  // The heap of those that go by the steady clock.
  const DelayHeap& steady() const { return steady_; }

  // With no memory for a time of day, the job goes by what the steady clock made of that.
  void Add(Conditions& job, const Due& due) {
    job.by_time_of_day = due.time_of_day != os::WallTime::max() && TryReserveByDay();
    if (job.by_time_of_day == 0) return steady_.Add(job, due.at);
    next_look_at_day_ = std::min({by_day_.Empty() ? os::kNever : next_look_at_day_, due.at,
                                  os::Now() + tuning::kLookAtTimeOfDay});
    by_day_.Add(job, os::Time(due.time_of_day.time_since_epoch()));
  }
  void Remove(Conditions& job) {
    if (job.by_time_of_day == 0) return steady_.Remove(job);
    by_day_.Remove(job);
    by_day_.Unreserve();
  }

  // A job whose time of day has come, or null.
  Conditions* DueByTimeOfDay(os::Time now) {
    if (by_day_.Empty()) return nullptr;
    const os::Duration left = by_day_.NextDue() - DayNow();
    if (left <= os::Duration::zero()) return &by_day_.Soonest();
    next_look_at_day_ = now + std::min(left, tuning::kLookAtTimeOfDay);
    return nullptr;
  }

 private:
  // The second heap has times of day, though their type is that of the steady clock's.
  static os::Time DayNow() { return os::Time(os::WallClockNow().time_since_epoch()); }
  static os::Time ToSteady(os::Time of_day) { return Deadline(of_day - DayNow()).From(os::Now()); }

  bool TryReserveByDay() {
    try {
      by_day_.Reserve();
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  DelayHeap steady_;
  DelayHeap by_day_;
  os::Time next_look_at_day_ = os::kNever;
};

}  // namespace jobpool::detail
