// When a lane with a rate may start its next job.
#pragma once

#include "policy/tuning.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace jobpool::detail {

// A bucket that holds `burst` starts, and gains one each interval. Its whole state is the time from
// which it is not empty.
class RateRule {
 public:
  // `per_second` is not negative, and 0 is no limit. `burst` is at least 1.
  RateRule(double per_second, std::size_t burst)
      : interval_(per_second == 0 ? 0 : IntervalOf(per_second)),
        burst_(std::min<std::uint64_t>(
            burst, static_cast<std::uint64_t>(kLongest / std::max<std::int64_t>(interval_, 1)))),
        next_(-TimeToFill()) {}

  // The burst with which any rate is kept, though each start is a little late.
  static std::size_t DefaultBurst(double per_second) {
    const double starts =
        per_second * std::chrono::duration<double>(tuning::kDefaultBurstTime).count();
    return static_cast<std::size_t>(std::clamp(std::ceil(starts), 1.0, 1e9));
  }

  bool Limits() const { return interval_ != 0; }

  // For a rule that replaces `old`: it begins with the starts that were left in that one's
  // bucket, or the part of one.
  void TakeOver(const RateRule& old, tuning::Time now) {
    if (!Limits() || !old.Limits()) return;
    const double gained =
        static_cast<double>((now - old.next_).count()) / static_cast<double>(old.interval_);
    const double kept = std::min(gained, static_cast<double>(std::min(old.burst_, burst_) - 1));
    const double since = std::max(kept * static_cast<double>(interval_), -double{kLongest});
    next_ = now - tuning::Duration(static_cast<std::int64_t>(since));
  }

  // The rest is for a rule that Limits.

  std::size_t Available(tuning::Time now) const {
    if (now < next_) return 0;
    const auto gained = static_cast<std::uint64_t>((now - next_).count() / interval_);
    return static_cast<std::size_t>(std::min(burst_, gained + 1));
  }
  tuning::Time NextStart() const { return next_; }

  // Says that a timer has been set for NextStart.
  void AwaitNextStart() { awaited_ = true; }

  // A timer always wakes a little late. If each interval counted from then, a lane with a burst of
  // one would never reach its rate, so such a start counts as having been on time.
  void Start(tuning::Time now) {
    const tuning::Duration interval(interval_);
    const bool on_time =
        std::exchange(awaited_, false) && now - next_ < std::min(interval, tuning::kTimerLateness);
    next_ = (on_time ? next_ : std::max(next_, now - TimeToFill())) + interval;
  }

 private:
  // About a century, in nanoseconds. Two of these and the time since boot fit in a Time.
  static constexpr std::int64_t kLongest = 3'000'000'000'000'000'000;

  static std::int64_t IntervalOf(double per_second) {
    return static_cast<std::int64_t>(std::min(std::ceil(1e9 / per_second), double{kLongest}));
  }
  tuning::Duration TimeToFill() const {
    return tuning::Duration(static_cast<std::int64_t>(burst_ - 1) * interval_);
  }

  std::int64_t interval_;
  std::uint64_t burst_;
  tuning::Time next_;
  bool awaited_ = false;
};

}  // namespace jobpool::detail
