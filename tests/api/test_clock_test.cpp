// TestClock.
#include <atomic>
#include <jobpool/testing.hpp>
#include <optional>

#include "api/task_fixtures.hpp"

namespace jobpool::test {
namespace {

TEST_CASE("P20: Advance stops at each timer, in every pool that shares the clock") {
  TestClock clock;
  Pool pool({.workers = 2, .clock = &clock});
  Pool elastic({.workers = 4, .min_workers = 0, .clock = &clock});
  const Clock::time_point began = clock.Now();
  Log<int> minutes;
  const VoidJob note = [&] { minutes.Add(static_cast<int>((clock.Now() - began) / 1min)); };
  pool.Push(VoidJob([&] { elastic.Push(note, {.start_after = 2min}); }), {.start_after = 1min});
  pool.Push(note, {.start_after = began + 4min});
  pool.Push(note, {.start_after = 61min});
  const Periodic ticks = Every(elastic, 25min, note);
  const TaskJob task = [&]() -> Task<int> {
    co_await Sleep(pool, 5min);
    note();
    co_await Sleep(elastic, 1min);
    note();
    co_return 0;
  };
  pool.Push(task);
  clock.Advance(1h);
  CHECK(clock.Now() == began + 1h);
  CHECK(minutes.Items() == Ints{3, 4, 5, 6, 25, 50});
  pool.Push(note, {.start_after = std::chrono::system_clock::now() + 150s});
  clock.Advance(5min);
  CHECK(minutes.Items() == Ints{3, 4, 5, 6, 25, 50, 61, 62});
}

TEST_CASE("P20: no time passes but by Advance, except for a caller's own wait") {
  TestClock clock;
  std::optional<JobEnd> last;
  Pool pool({.workers = 1, .on_job_end = [&](const JobEnd& end) { last = end; }, .clock = &clock});
  const Clock::time_point began = clock.Now();
  const Future<int> job = pool.Submit(Return{1}, {.start_after = 1ns});
  CHECK(job.Wait(kSoon) == Status::kTimeout);
  CHECK(pool.WaitIdle(kSoon) == Status::kTimeout);
  clock.Advance(1s);
  REQUIRE(last);
  CHECK(last->queued_for == 1ns);
  CHECK(last->ran_for == 0ns);
  CHECK(last->started_at == began + 1ns);
  CHECK(RejectsField("span", [&] { clock.Advance(-1ns); }));
}

TEST_CASE("P20: Advance waits for a job that runs, but not for one that waits in the pool") {
  TestClock clock;
  Pool pool({.workers = 2, .clock = &clock});
  const Clock::time_point began = clock.Now();
  const IntJob job = [&] {
    SleepUntil(Clock::now() + 250ms);
    CHECK(clock.Now() == began);
    int sum = 0;
    const auto later = [&] { return pool.Submit(Return{1}, {.start_after = 1min}).Get(); };
    ForkJoin(pool, Nothing(), [&] { sum += later(); });
    return sum + later();
  };
  Future<int> sum = pool.Submit(job);
  clock.Advance(2min);
  REQUIRE(sum.Ready());
  CHECK(sum.Get() == 2);
}

TEST_CASE("P20: Advance goes on without a job that is stuck while a limit is pending") {
  TestClock clock;
  Pool pool({.workers = 1, .clock = &clock});
  Blocker blocker(pool);
  const Future<int> expires = pool.Submit(Return{1}, {.start_by = 1min});
  const Future<int> behind = pool.Submit(Return{1});
  clock.Advance(1h);
  CHECK(expires.Wait(0s) == Status::kExpired);
  clock.Advance(1h);
  CHECK_FALSE(behind.Ready());
}

TEST_CASE("P20: a Retry that waits in place, and a caller that helps, follow the clock") {
  TestClock clock;
  Pool pool({.workers = 1, .callers_help = true, .clock = &clock});
  std::atomic<int> attempts = 0;
  const IntJob flaky = [&] { return ++attempts < 3 ? Throw{"again"}() : 7; };
  const IntJob hidden = Retry(flaky, {.attempts = 3, .first_delay = 1h, .growth = 1, .jitter = 0});
  Background caller([&] { return pool.Submit(hidden).Wait(); });
  REQUIRE(PollUntil([&] { return attempts == 1; }));
  clock.Advance(90min);
  CHECK(attempts == 2);
  clock.Advance(30min);
  CHECK(attempts == 3);
  CHECK(caller.Join() == Status::kOk);
}

TEST_CASE("P16 P20: Release allows the delays that are within its deadline by the clock") {
  auto clock = std::make_unique<TestClock>();
  Pool pool({.workers = 1, .clock = clock.get()});
  clock->Advance(100h);
  const Future<int> soon = pool.Submit(Return{1}, {.start_after = 1min});
  const Future<int> late = pool.Submit(Return{1}, {.start_after = 2h});
  Background release([&] { return pool.Release(1h); });
  CHECK(late.Wait() == Status::kClosed);
  clock->Advance(1min);
  CHECK(soon.Wait() == Status::kOk);
  CHECK(release.Join() == Status::kOk);
  clock = nullptr;
  pool.Reboot();
  CHECK(pool.Submit(Return{1}, {.start_by = 1s}).Get() == 1);
}

TEST_CASE("P20: a timer that was cancelled does not hide a later one") {
  TestClock clock;
  Pool pool({.workers = 1, .clock = &clock});
  Future<int> cancelled = pool.Submit(Return{1}, {.start_after = 1s});
  clock.Advance(0s);
  cancelled.Cancel();
  clock.Advance(2s);
  std::atomic<int> runs = 0;
  const Periodic ticks = Every(pool, 1h, [&] { ++runs; }, {.start_after = 0s});
  clock.Advance(0s);
  CHECK(runs == 1);
}

TEST_CASE("P20: no destructor waits for the clock") {
  TestClock clock;
  Future<int> delayed;
  Future<int> throttled;
  {
    Pool pool({.workers = 1, .clock = &clock});
    Lane lane(pool, {.rate = {.per_second = 1}});
    lane.Push(Nothing());
    throttled = lane.Submit(Return{1});
    delayed = pool.Submit(Return{1}, {.start_after = 1ns});
    CHECK(pool.Release(50ms) == Status::kTimeout);
  }
  CHECK(throttled.Wait() == Status::kOk);
  CHECK(delayed.Wait() == Status::kClosed);
}

}  // namespace
}  // namespace jobpool::test
