// PushOptions::finish_by.
#include <atomic>
#include <jobpool/testing.hpp>

#include "api/task_fixtures.hpp"

namespace jobpool::test {
namespace {

struct WithDeadline {
  TestClock clock;
  Pool pool{{.workers = 1, .clock = &clock}};
  std::atomic<int> attempts = 0;
  const IntJob fails = [this] { return ++attempts, Throw{"again"}(); };
  const RetryOptions each_minute{.attempts = 100, .first_delay = 1min, .growth = 1, .jitter = 0};
};

TEST_CASE_FIXTURE(WithDeadline, "P16: a job that has not started by its finish_by expires") {
  Lane lane(pool, {.queue_capacity = 1});
  lane.Pause();
  const Future<int> queued = lane.Submit(Return{1}, {.finish_by = 2s});
  Background blocked([&] { return lane.Push(Nothing(), {.finish_by = 1s}); });
  REQUIRE(AwaitBlockedPushers(pool, 1));
  clock.Advance(1s);
  CHECK(blocked.Join() == Status::kExpired);
  CHECK_FALSE(queued.Ready());
  clock.Advance(1s);
  CHECK(queued.Wait(0s) == Status::kExpired);
}

TEST_CASE_FIXTURE(WithDeadline,
                  "P16: finish_by fires a running job's token, counted from the push") {
  Latch started(1);
  const Future<int> job = pool.Submit(RunUntilStopped{&started},
                                      {.start_after = 4s, .time_limit = 5s, .finish_by = 6s});
  clock.Advance(5s);
  CHECK_FALSE(job.Ready());
  clock.Advance(1s);
  CHECK(job.Wait(0s) == Status::kOk);
  Future<int> task = pool.Submit(TaskJob([&] { return Nap(pool, 1h); }), {.finish_by = 1s});
  clock.Advance(1s);
  REQUIRE(task.Wait(0s) == Status::kFailed);
  CHECK(ErrorFrom([&] { task.Get(); }) == Status::kCancelled);
}

TEST_CASE_FIXTURE(WithDeadline, "P16: no retry is set for after finish_by") {
  const IntJob in_place = Retry(fails, each_minute);
  for (const bool is_hidden : {false, true}) {
    attempts = 0;
    const PushOptions options{.finish_by = 150s};
    Future<int> job = is_hidden ? pool.Submit(in_place, options)
                                : pool.Submit(Retry(fails, each_minute), options);
    clock.Advance(2min);
    CHECK(attempts == 3);
    REQUIRE(job.Ready());
    CHECK_THROWS_WITH(job.Get(), "again");
  }
}

TEST_CASE_FIXTURE(WithDeadline,
                  "P16: a retry that still waits at finish_by fails as its last attempt did") {
  Future<int> job = pool.Submit(Retry(fails, each_minute), {.finish_by = 90s});
  clock.Advance(0s);
  pool.Pause();
  clock.Advance(89s);
  CHECK_FALSE(job.Ready());
  clock.Advance(1s);
  REQUIRE(job.Ready());
  CHECK_THROWS_WITH(job.Get(), "again");
  CHECK(attempts == 1);
}

}  // namespace
}  // namespace jobpool::test
