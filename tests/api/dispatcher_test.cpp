// The dispatcher keeps the timers, so no user code may hold it up. Expired jobs are dropped, and
// time limits fire, on the chore thread.
#include <stdexcept>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

// Windows destroys thread_local objects under the loader lock. While one is slow, no thread of the
// process can start or end, whatever the pool does.
#if defined(_WIN32)
constexpr bool kThreadsEndAlone = true;
#else
constexpr bool kThreadsEndAlone = false;
#endif

// User code that does not return until the test lets it. Declare it before the pool.
struct Stall {
  void Enter() {
    entered.Open();
    over.Wait();
  }

  // The pool must have room for a worker besides any that is stalled.
  void CheckTimersGoOn(Pool& pool) {
    entered.Wait();
    CHECK(pool.Submit(Return{1}, {.start_after = kSoon}).Get() == 1);
    Latch ticks(2);
    {
      const Periodic periodic = Every(pool, 100us, VoidJob([&] { ticks.CountDown(); }));
      ticks.Wait();
    }
    over.Open();
    CHECK(pool.Release() == Status::kOk);
  }

  Gate entered;
  Gate over;
};

PushOptions ExpiresSoon() { return {.start_by = kSoon, .start_after = kDistant}; }

TEST_CASE("Timers go on while an expired job's OnDropped, destructor or hook is slow") {
  Stall stall;
  Options options{.workers = 1, .min_workers = 0};
  IfDropped job{[](Status) {}};
  SUBCASE("OnDropped") {
    job.action = [&](Status) { stall.Enter(); };
  }
  SUBCASE("The destructor") {
    job.action = [slow = OnDestruction([&] { stall.Enter(); })](Status) {};
  }
  SUBCASE("on_job_end") {
    options.on_job_end = [&](const JobEnd& end) {
      if (end.status == Status::kExpired) stall.Enter();
    };
  }
  Pool pool(options);
  pool.Push(std::exchange(job, {}), ExpiresSoon());
  stall.CheckTimersGoOn(pool);
}

TEST_CASE("Timers go on while a stop callback of time_limit is slow") {
  Stall stall;
  Pool pool({.workers = 2, .min_workers = 0});
  const JobWithToken job = [&](const std::stop_token& stop) {
    const OnStop slow(stop, [&] { stall.Enter(); });
    stall.over.Wait();
  };
  pool.Push(job, {.time_limit = kSoon});
  stall.CheckTimersGoOn(pool);
}

TEST_CASE("Timers go on while retry_if or on_error is slow") {
  Stall stall;
  Pool pool({.workers = 2, .on_error = [&](const std::exception_ptr&) { stall.Enter(); }});
  const auto retry_if = [&](const std::exception_ptr&) {
    stall.Enter();
    return false;
  };
  SUBCASE("retry_if") { pool.Push(Retry(Throw{"failed"}, {.retry_if = retry_if})); }
  SUBCASE("on_error") { pool.Push(Retry(Throw{"failed"}, {.first_delay = 1us})); }
  stall.CheckTimersGoOn(pool);
}

TEST_CASE("Timers go on while a retiring worker's hook, WorkerLocal or thread_local is slow") {
  Stall stall;
  const auto make_slow = [&] { return OnDestruction([&] { stall.Enter(); }); };
  Options options{.workers = 2, .min_workers = 0, .idle_timeout = 100us};
  int slow_part = 0;
  SUBCASE("on_worker_stop") {
    options.on_worker_stop = [&](std::size_t) { stall.Enter(); };
  }
  SUBCASE("WorkerLocal") { slow_part = 1; }
  if (!kThreadsEndAlone) {
    SUBCASE("thread_local") { slow_part = 2; }
  }
  Pool pool(options);
  WorkerLocal<std::shared_ptr<void>> local(pool, make_slow);
  RunInside(pool, [&] {
    if (slow_part == 1) local.Get();
    if (slow_part == 2) AtThreadExit([&] { stall.Enter(); });
  });
  stall.CheckTimersGoOn(pool);
}

TEST_CASE("A slow thread_local destructor keeps no other retired worker from being replaced" *
          doctest::skip(kThreadsEndAlone)) {
  Stall stall;
  Pool pool({.workers = 2, .min_workers = 0, .idle_timeout = 100us});
  RunInside(pool, [&] { AtThreadExit([&] { stall.Enter(); }); });
  stall.entered.Wait();
  CHECK(pool.Submit(Return{1}).Get() == 1);
  CHECK(AwaitWorkers(pool, 1));
  CHECK(pool.Submit(Return{2}).Wait(60s) == Status::kOk);
  stall.over.Open();
}

TEST_CASE("The chore thread starts on demand, is inside, is no worker, and retires when idle") {
  Pool pool({.workers = 1, .queue_capacity = 1, .name = "chores"});
  Blocker blocker(pool);
  CHECK(CountThreads("chores-c") == 0);
  const IfDropped job{[&](Status) {
    CHECK(AwaitThreadsNamed("chores-c", 1));
    CHECK(WorkerIndex() == std::nullopt);
    CHECK(pool.Stats().threads == 1);
    CHECK_THROWS_AS(pool.WaitIdle(), std::logic_error);
    for (int i = 0; i < 2; ++i) CHECK(pool.Push(Nothing{}) == Status::kOk);
  }};
  CHECK(pool.Submit(job, ExpiresSoon()).Wait() == Status::kExpired);
  CHECK(pool.Stats().overflowed == 1);
  CHECK(AwaitThreadsNamed("chores-", 2));
  blocker.Open();
  CHECK(pool.Submit(Nothing{}, {.start_after = kSoon}).Wait() == Status::kOk);
  CHECK(pool.Submit(Nothing{}, ExpiresSoon()).Wait() == Status::kExpired);
}

TEST_CASE("P6: Release waits for the chore thread, and joins it") {
  Stall stall;
  bool thread_ended = false;
  Pool pool(1);
  const IfDropped job{[&](Status) {
    AtThreadExit([&] { thread_ended = true; });
    stall.Enter();
  }};
  pool.Push(job, ExpiresSoon());
  stall.entered.Wait();
  CHECK(pool.WaitIdle(kSoon) == Status::kTimeout);
  CHECK(pool.Release(kSoon) == Status::kTimeout);
  stall.over.Open();
  CHECK(pool.Release() == Status::kOk);
  CHECK(thread_ended);
}

TEST_CASE("P7: code on the chore thread may wait for a job, even for one that must expire") {
  Pool pool(1);
  const IfDropped job{[&](Status) {
    CHECK(pool.Submit(Return{1}).Wait() == Status::kOk);
    CHECK(pool.Submit(Return{1}, ExpiresSoon()).Wait() == Status::kExpired);
  }};
  CHECK(pool.Submit(job, ExpiresSoon()).Wait() == Status::kExpired);
}

TEST_CASE("Code on the chore thread may destroy the pool") {
  Gate pushed;
  auto pool = std::make_unique<Pool>(Options{.workers = 1, .name = "doomed"});
  const IfDropped job{[&](Status) {
    pushed.Wait();
    pool.reset();
  }};
  const Future<void> future = pool->Submit(job, ExpiresSoon());
  pushed.Open();
  CHECK(future.Wait() == Status::kExpired);
  CHECK(AwaitThreadsNamed("doomed-", 0));
}

}  // namespace
}  // namespace jobpool::test
