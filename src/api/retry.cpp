// Checks Retry's options. The attempts are made in engine/execution.cpp and engine/run.cpp.
#include <jobpool/retry.hpp>

#include "engine/config.hpp"

#include <algorithm>
#include <string>

namespace jobpool::detail {

void Check(const RetryOptions& options) {
  if (options.attempts < 1)
    Reject("attempts", std::to_string(options.attempts), "must be at least 1");
  if (!(options.growth >= 1))
    Reject("growth", std::to_string(options.growth), "must be at least 1");
  if (!(options.jitter >= 0 && options.jitter <= 1)) {
    Reject("jitter", std::to_string(options.jitter), "must be from 0 to 1");
  }
  CheckNotNegative("first_delay", options.first_delay);
  CheckNotNegative("longest_delay", options.longest_delay);
}

Duration LongestDelayOf(const RetryOptions& options) {
  if (options.longest_delay != kUnsetLongestDelay) return options.longest_delay;
  constexpr int kMostFirstDelays = 30;
  if (options.first_delay > Duration::max() / kMostFirstDelays) return Duration::max();
  return std::max<Duration>(std::chrono::seconds(30), options.first_delay * kMostFirstDelays);
}

}  // namespace jobpool::detail
