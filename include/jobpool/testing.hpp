// A clock for tests, so that they need not sleep.
#pragma once

#include <jobpool/detail/needs.hpp>

#include <jobpool/duration.hpp>
#include <jobpool/pool.hpp>

#include <chrono>

namespace jobpool {
namespace detail {
class TestTime;
}  // namespace detail

// A time that stands still until Advance moves it.
//
//   TestClock clock;
//   Pool pool({.clock = &clock});
//   Future<int> reading = pool.Submit(Measure, {.start_after = 1h});
//   clock.Advance(1h);  // the job has run
//
// Delays, expiry, time limits, rates, shedding, ticks, retries, Sleep and the times in JobEnd
// follow it, in every pool that is made with it. A caller's own timed wait stays on real time, so a
// test that is wrong still ends. For the same reason, a Lane's destructor ignores its rate. Every
// method is thread-safe.
class JOBPOOL_API TestClock {
 public:
  // It begins at the steady clock's present time.
  TestClock();
  // Its pools may outlive it, and their time then stands still.
  ~TestClock();
  TestClock(const TestClock&) = delete;
  TestClock& operator=(const TestClock&) = delete;

  // The time that its pools go by.
  std::chrono::steady_clock::time_point Now() const;

  // Moves the time on by `span`, from one timer to the next. First, and at each, it waits until no
  // job of its pools runs or may start. Throws std::invalid_argument for a negative span.
  //
  // A job that blocks in one of jobpool's waits does not count as running. Nor does one that has
  // run for 100 ms of real time while a limit is pending: a `time_limit`, `finish_by`, `start_by`
  // or `target_wait`.
  void Advance(Duration span);

 private:
  friend class detail::TestTime;

  detail::TestTime* time_;
};

}  // namespace jobpool
