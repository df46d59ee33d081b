// What a lane is made from.
#pragma once

#include <jobpool/options.hpp>

#include <cstddef>
#include <string>

namespace jobpool {

// How often a lane's jobs may start. Each job, attempt and item of a stream counts once. A task
// that resumes, a Then that is skipped and a Catch that is not needed do not count.
struct Rate {
  // As `burst`, this leaves the choice to the lane.
  static constexpr std::size_t kDefaultBurst = kUnlimited - 1;

  // The most starts in a second, on average. 0 is no limit. The interval between starts is rounded
  // up to a nanosecond.
  double per_second = 0;
  // How many may start together after a quiet time. By default that is the starts of 10 ms, and at
  // least 1, which is what it takes to keep the rate though timers are a little late.
  std::size_t burst = kDefaultBurst;
};

// What a Lane is made from. Name the fields in the order in which they are declared.
//
//   Lane mail(pool, {.name = "mail", .rate = {.per_second = 100, .burst = 10}});
struct JOBPOOL_HOLDS_STRING LaneOptions {
  // Names the lane for RunningJobs, on_job_end and metrics.
  std::string name{};
  // The most of the pool's workers that it uses at once. It reserves none.
  std::size_t workers = kUnlimited;
  // The bound of its own queue, so that a full lane blocks no other. It may be 0 or kUnlimited. It
  // bounds the lane's tasks and retried jobs as Options::queue_capacity does the pool's.
  std::size_t queue_capacity = 1024;
  // It is added to each job's priority. Higher goes first, and can starve the rest.
  int priority = 0;
  // Lanes of equal priority share the workers' time in proportion to this. The pool's own queue has
  // priority 0 and weight 1.
  unsigned weight = 1;
  // How often its jobs may start. By default there is no limit.
  Rate rate{};
  // The most that the PushOptions::cost of its unfinished jobs may add up to. The pool's bound
  // applies as well.
  std::size_t cost_capacity = kUnlimited;
  // The most of its unfinished jobs that have one key.
  std::size_t max_per_key = kUnlimited;
  // If this is not 0, its queue sheds load as Options::target_wait says.
  Duration target_wait{};
  // A job's own priority orders it only among this lane's jobs. To other lanes, each of them has
  // the lane's priority.
  bool local_priorities = false;
};

}  // namespace jobpool
