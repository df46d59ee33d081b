// No job is lost and nothing crashes when the Nth allocation or thread start fails for lanes, keys,
// delays, retries, Every or WorkerLocal (P1, P11).

#include <doctest/doctest.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <jobpool/jobpool.hpp>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "stress/busy_workers.hpp"
#include "stress/faults/fault.hpp"
#include "stress/faults/tally.hpp"
#include "support/sync.hpp"

// NOLINTBEGIN(bugprone-use-after-move): a refused job stays with the caller, which is checked.

namespace jobpool::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* kLongText = "a text too long for a small string";

TEST_CASE("P11: a Lane without memory throws bad_alloc, and the pool goes on") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Pool pool(1);
    const LaneOptions options{.name = kLongText};
    std::optional<Lane> lane;
    const bool made = fault.Survives([&] { lane.emplace(pool, options); });
    CHECK(made != fault.HasStruck());
    ExpectEveryWorkerWorks(pool);
  });
}

TEST_CASE("P11: a push with conditions and without memory takes no job, place or key") {
  constexpr std::uint64_t kPlaces = 6;
  for (const bool is_copied : {false, true}) {
    ForEveryN(Resource::kMemory, [&](Fault& fault) {
      Tally tally;
      const auto captured = std::make_shared<int>();
      const std::function<void()> copyable = [&tally, captured] { ++tally.ran; };
      Pool pool(1);
      Lane lane(pool, {.queue_capacity = kPlaces});
      lane.Pause();
      for (std::uint64_t i = 0; i < kPlaces; ++i) {
        const PushOptions options{
            .start_by = 1h, .key = i / 2, .start_after = 1ms, .time_limit = 1h, .label = kLongText};
        StoppableJob job(tally);
        const bool pushed = fault.Survives(
            [&] { is_copied ? lane.Push(copyable, options) : lane.Push(std::move(job), options); });
        if (!is_copied) CHECK(job.Untouched() != pushed);
        if (!pushed) CHECK(lane.TryPush(std::move(job), options) == Status::kOk);
      }
      CHECK(lane.TryPush(StoppableJob(tally)) == Status::kFull);
      lane.Resume();
      CHECK(lane.WaitIdle() == Status::kOk);
      CHECK(tally.ran == kPlaces);
      CHECK(captured.use_count() == 2);
    });
  }
}

TEST_CASE("P11: Pause, Resume, Tune, Clear, Close and Cancel need no memory") {
  Tally tally;
  Pool pool(1);
  Lane lane(pool);
  const BusyWorkers busy(pool);
  const std::vector<std::function<void()>> calls = {
      [&] {
        pool.Pause();
        lane.Pause();
        lane.Tune(1);
        pool.Resume();
        lane.Clear();
      },
      [&] { pool.Clear(); },
      [&] { lane.Close(); },
      [&] { pool.Cancel(); },
  };
  for (const auto& call : calls) {
    JobQueue& queue = lane.IsClosed() ? pool.JobQueue() : lane.JobQueue();
    for (int i = 0; i < 3; ++i) queue.Push(TalliedJob(tally), {.key = 1, .start_after = 1h});
    Fault fault(Resource::kMemory, 1, true);
    CHECK(fault.Survives(call));
    CHECK_FALSE(fault.HasStruck());
    CHECK(pool.Stats().queued == 0);
  }
  CHECK(pool.Stats().dropped == 12);
}

TEST_CASE("P11: a retried job that is short of memory ends once, with its own exception") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    int attempts = 0;
    const auto job = [&](const std::stop_token&) {
      if (++attempts < 3) throw int{attempts};
    };
    Pool pool({.workers = 1, .on_error = [](const std::exception_ptr&) {}});
    Future<void> future;
    const bool pushed = fault.Survives([&] {
      future = pool.Submit(Retry(job, {.first_delay = 10us}), {.key = 1});
      future.Wait();
    });
    CHECK(pushed == (attempts != 0));
    if (pushed && attempts < 3) CHECK_THROWS_AS(future.Get(), int);
    CHECK(pool.Stats().succeeded + pool.Stats().failed == pool.Stats().accepted);
    attempts = 3;
    CHECK(pool.Submit(job, {.key = 1}).Wait() == Status::kOk);
  });
}

TEST_CASE("P11: Every without memory throws bad_alloc, or skips ticks until there is some") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Tally tally;
    Pool pool(1);
    Periodic periodic;
    const bool started = fault.Survives([&] {
      periodic = Every(pool, 100us, StoppableJob(tally), {.key = 1, .label = kLongText});
      // The run stays queued, so that the ticks need no more memory after it.
      pool.Pause();
      EXPECT(PollUntil([&] { return fault.HasStruck() || pool.Stats().queued != 0; }));
    });
    pool.Resume();
    if (started) CHECK(PollUntil([&] { return tally.ran >= 2; }));
    periodic = {};
    CHECK(pool.Stats().succeeded == tally.ran);
  });
}

TEST_CASE("P11: with no chore thread to be had, jobs still expire and time limits still fire") {
  ForEveryShortage([](Fault& fault) {
    Tally tally;
    Pool pool(1);
    Lane lane(pool);
    lane.Pause();
    pool.Pause();
    const Future<void> limited = pool.Submit(
        [](const std::stop_token& stop) {
          EXPECT(PollUntil([&] { return stop.stop_requested(); }));
        },
        {.time_limit = 0s});
    Future<void> expiring;
    fault.Survives([&] {
      pool.Resume();
      limited.Wait();
      expiring = lane.Submit(TalliedJob(tally), {.start_by = 100us});
      expiring.Wait();
    });
    CHECK(limited.Wait() == Status::kOk);
    if (expiring.Valid()) CHECK(expiring.Wait() == Status::kExpired);
  });
}

TEST_CASE("P11: held jobs that come to have no worker are dropped as kNoThread, and none is lost") {
  ForEveryShortage([](Fault& fault) {
    Tally tally;
    Pool pool({.workers = 1, .min_workers = 0, .on_error = [](const std::exception_ptr&) {}});
    Lane lane(pool, {.workers = 1, .rate = {.per_second = 5000}});
    pool.Pause();
    for (JobQueue* queue : {&pool.JobQueue(), &lane.JobQueue()}) {
      queue->Push(TalliedJob(tally), {.key = 1, .start_after = 500us});
      queue->Push(TalliedJob(tally), {.key = 1});
      queue->Push(TalliedJob(tally));
      tally.accepted += 3;
    }
    CHECK(fault.Survives([&] {
      pool.Resume();
      pool.WaitIdle();
    }));
    tally.CheckNothingLost();
  });
}

TEST_CASE("P11: a worker retires, and its WorkerLocal value goes, whatever is short") {
  ForEveryShortage([](Fault& fault) {
    const auto value = std::make_shared<int>();
    Pool pool({.workers = 1,
               .min_workers = 0,
               .idle_timeout = 100us,
               .on_error = [](const std::exception_ptr&) {}});
    std::optional<WorkerLocal<std::shared_ptr<int>>> local;
    fault.Survives([&] {
      local.emplace(pool, [&] { return value; });
      pool.Submit([&] { EXPECT(local->Get() == value); }).Wait();
      EXPECT(PollUntil([&] { return pool.Stats().threads == 0; }));
    });
    CHECK(value.use_count() == 1);
    CHECK(pool.Release() == Status::kOk);
  });
}

TEST_CASE("P11: RunningJobs without memory throws bad_alloc, and the pool goes on") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Pool pool(1);
    const auto look = [&] {
      const bool listed = fault.Survives([&] { EXPECT(pool.RunningJobs().size() == 1); });
      CHECK(listed != fault.HasStruck());
    };
    CHECK(pool.Submit(look, {.label = kLongText}).Wait() == Status::kOk);
  });
}

}  // namespace
}  // namespace jobpool::test

// NOLINTEND(bugprone-use-after-move)
