// The time that a pool's jobs go by.
#pragma once

#include <jobpool/deadline.hpp>
#include <os/atomic.hpp>
#include <os/clock.hpp>

#include "job/due.hpp"

#include <optional>

namespace jobpool::detail {

// It is the steady clock, or a TestClock. It governs what users ask for: delays, expiry, limits,
// rates and ticks. A caller's own wait, and whatever the pool times for its own speed, use os::Now.
class PoolClock {
 public:
  // The nanoseconds of a TestClock.
  using Reading = os::Atomic<os::Duration::rep>;

  explicit PoolClock(const Reading* test = nullptr) : test_(test) {}

  bool IsForTests() const { return test_ != nullptr; }
  os::Time Now() const {
    return test_ != nullptr ? os::Time(os::Duration(test_->LoadRelaxed())) : os::Now();
  }
  bool HasPassed(os::Time time) const { return time != os::kNever && Now() >= time; }

  // The time that `deadline` stands for in a call made at `now`. To a TestClock, a time of day is
  // as far off as it really is.
  os::Time From(const Deadline& deadline, os::Time now) const {
    const bool is_time_of_day = test_ != nullptr && deadline.TimeOfDay() != os::WallTime::max();
    return (is_time_of_day ? Deadline(deadline.TimeOfDay() - os::WallClockNow()) : deadline)
        .From(now);
  }
  // Null if `start_after` is no later than `now`.
  std::optional<Due> DueOf(const Deadline& start_after, os::Time now) const {
    const os::Time at = From(start_after, now);
    if (at <= now) return std::nullopt;
    return Due{at, test_ != nullptr ? os::WallTime::max() : start_after.TimeOfDay()};
  }

  // Until when a thread may sleep, if it must be awake at `time`.
  os::Time ToSteady(os::Time time) const {
    return test_ == nullptr ? time : HasPassed(time) ? os::Now() : os::kNever;
  }
  // The time that is as far off as `steady` is.
  os::Time FromSteady(os::Time steady) const {
    if (test_ == nullptr || steady == os::kNever) return steady;
    return Deadline(steady - os::Now()).From(Now());
  }

 private:
  const Reading* test_;
};

}  // namespace jobpool::detail
