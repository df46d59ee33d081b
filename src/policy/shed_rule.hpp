// When a queue that has a `target_wait` drops jobs.
#pragma once

#include "policy/tuning.hpp"

#include <algorithm>
#include <chrono>
#include <optional>

namespace jobpool::detail {

// As in CoDel, a long wait alone proves nothing, since a burst causes one too. Only a backlog whose
// waits stay long for a whole interval is one that the workers will not clear.
//
// Jobs of one priority are taken by age, so the wait of each one that is taken is the oldest job's.
// The rule therefore looks only at that job, and works as well while the workers take none.
class ShedRule {
 public:
  static constexpr tuning::Duration kInterval = std::chrono::milliseconds(100);

  // The oldest ready job of one priority.
  struct Oldest {
    int priority;
    tuning::Time since;
  };

  explicit ShedRule(tuning::Duration target) : target_(target) {}

  // The jobs of this priority or a lower one are being shed.
  std::optional<int> shedding() const { return shedding_; }
  // For a backlog that has cleared, or is paused.
  void Reset() {
    watched_.reset();
    shedding_.reset();
  }

  // For each change to the queue while nothing is being shed. It returns when shedding begins if
  // nothing changes, and has begun it if that is no later than `now`.
  tuning::Time Watch(Oldest least_urgent, tuning::Time now) {
    const tuning::Time late_from = LateFrom(least_urgent.since);
    if (watched_ != least_urgent.priority || late_from > now)
      above_since_ = std::max(late_from, now);
    watched_ = least_urgent.priority;
    const tuning::Time begins = After(above_since_, kInterval);
    if (begins <= now) shedding_ = watched_;
    return begins;
  }
  // When a job that has waited `since` then is dropped, while its priority is being shed.
  tuning::Time DropAt(tuning::Time since) const {
    return After(LateFrom(since), tuning::Duration(1));
  }

 private:
  static tuning::Time After(tuning::Time time, tuning::Duration span) {
    return time < tuning::Time::max() - span ? time + span : tuning::Time::max();
  }
  tuning::Time LateFrom(tuning::Time since) const { return After(since, target_); }

  const tuning::Duration target_;
  std::optional<int> watched_;
  std::optional<int> shedding_;
  tuning::Time above_since_{};
};

}  // namespace jobpool::detail
