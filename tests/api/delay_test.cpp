// start_after, prompt expiry and time_limit, with times that must come at once or never.
#include <jobpool/testing.hpp>
#include <optional>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

TEST_CASE("P16: a delayed job never starts early, and WaitIdle waits for it") {
  Pool pool({.workers = 2, .min_workers = 0});
  pool.Push(Nothing{}, {.start_after = kDistant});
  CHECK(pool.WaitIdle(kSoon) == Status::kTimeout);
  Lane lane(pool);
  for (const auto delay : {3ms, 1ms, 2ms}) {
    const Clock::time_point due = Clock::now() + delay;
    const VoidJob job = [due] { CHECK(Clock::now() >= due); };
    lane.Push(job, {.start_after = delay});
    lane.Push(job, {.start_after = due});
  }
  CHECK(lane.WaitIdle() == Status::kOk);
  CHECK(lane.Stats().succeeded == 6);
}

TEST_CASE("P13: a delayed job is held, has a place, and costs no worker") {
  Pool pool({.workers = 1, .min_workers = 0, .queue_capacity = 1});
  Future<int> delayed = pool.Submit(Return{1}, {.priority = 1, .start_after = kDistant});
  CHECK(delayed.Wait(kSoon) == Status::kTimeout);
  CHECK(pool.Stats().threads == 0);
  CHECK(pool.Stats().queued == 1);
  CHECK(pool.Stats().held == 1);
  CHECK(pool.TryPush(Nothing{}, {.start_after = kDistant}) == Status::kFull);
  CHECK(pool.Submit(Return{2}).Get() == 2);

  Background pusher([&] { return pool.Push(Nothing{}, {.start_after = kDistant}); });
  CHECK(AwaitBlockedPushers(pool, 1));
  CHECK(delayed.Cancel());
  CHECK(pusher.Join() == Status::kOk);
}

TEST_CASE("With no queue, the pusher of a delayed job waits until that is due") {
  TestClock clock;
  Pool pool({.workers = 1, .queue_capacity = 0, .clock = &clock});
  Background pusher([&] { return pool.Push(Nothing{}, {.start_after = 1min}); });
  CHECK(AwaitBlockedPushers(pool, 1));
  clock.Advance(1min - 1ns);
  CHECK(pool.Stats().accepted == 0);
  clock.Advance(1ns);
  CHECK(pusher.Join() == Status::kOk);
}

TEST_CASE("A start_after in the past is now") {
  Ints order;
  Pool pool(1);
  Blocker blocker(pool);
  pool.Push(Append{&order, 0});
  pool.Push(Append{&order, 1}, {.start_after = 0s});
  pool.Push(Append{&order, 2}, {.start_after = std::chrono::hours::min()});
  pool.Push(Append{&order, 3}, {.start_after = std::chrono::steady_clock::time_point::min()});
  pool.Push(Append{&order, 4}, {.start_after = std::chrono::system_clock::now() - 1h});
  pool.Push(Append{&order, 5});
  CHECK(pool.Stats().held == 0);
  pool.Close();
  blocker.Open();
  CHECK(pool.Release() == Status::kOk);
  CHECK(order == Iota(6));
}

TEST_CASE("P16: closing drops the jobs that are not yet due as kClosed, and waits for none") {
  std::vector<Fate> fates(3);
  std::optional<Pool> pool(std::in_place, 1);
  Lane lane(*pool);
  lane.Push(Probe(fates[0]), {.start_after = kDistant});
  lane.Push(Probe(fates[1]), {.start_after = Deadline()});
  const Future<void> never =
      lane.Submit(Probe(fates[2]), {.start_after = std::chrono::hours::max()});
  CHECK(lane.Stats().held == 3);
  SUBCASE("Lane::Close") {
    pool->Push(Nothing{}, {.start_after = kDistant});
    lane.Close();
    CHECK(pool->Stats().held == 1);
  }
  SUBCASE("Close") { pool->Close(); }
  SUBCASE("Release") { CHECK(pool->Release() == Status::kOk); }
  SUBCASE("The destructor") { pool.reset(); }
  SUBCASE("Close from inside") {
    RunInside(*pool, [&] { pool->Close(); });
  }
  for (const Fate& fate : fates) CHECK(fate.DroppedAs(Status::kClosed));
  CHECK(never.Wait() == Status::kClosed);
  CheckBooks(lane);
}

TEST_CASE("P16: during a drain, a push that is not yet due is refused even from inside") {
  Pool pool(1);
  Lane lane(pool);
  VoidJob close;
  SUBCASE("Of the pool") {
    close = [&] { pool.Close(); };
  }
  SUBCASE("Of the lane") {
    close = [&] { lane.Close(); };
  }
  lane.Push(VoidJob([&] {
    close();
    CHECK(lane.Push(Nothing{}, {.start_after = kDistant}) == Status::kClosed);
    CHECK(lane.Push(Nothing{}, {.start_after = 0s}) == Status::kOk);
  }));
  CHECK(lane.WaitIdle() == Status::kOk);
  CHECK(lane.Stats().succeeded == 2);
}

TEST_CASE("P7: a waiter on the only worker runs a delayed job once it is due") {
  TestClock clock;
  Pool pool({.workers = 1, .clock = &clock});
  const Future<void> waiter = pool.Submit(VoidJob([&] {
    const Clock::time_point due = clock.Now() + 1min;
    CHECK(pool.Submit(Return{1}, {.start_after = due}).Get() == 1);
    CHECK(clock.Now() == due);
    Batch<> batch(pool);
    batch.Queue(Nothing{}, {.start_after = 1min});
    CHECK(batch.WaitAll() == Status::kOk);
  }));
  clock.Advance(2min);
  CHECK(waiter.Wait(0s) == Status::kOk);
}

TEST_CASE("A start_after that is later than start_by gives kExpired when that passes") {
  TestClock clock;
  Pool pool({.workers = 1, .clock = &clock});
  for (const Deadline start_after : {Deadline(kDistant), Deadline()}) {
    const Future<int> future =
        pool.Submit(Return{1}, {.start_by = 1min, .start_after = start_after});
    clock.Advance(1min - 1ns);
    CHECK_FALSE(future.Ready());
    clock.Advance(1ns);
    CHECK(future.Wait(0s) == Status::kExpired);
  }
  CheckBooks(pool);
}

TEST_CASE("Without prompt_expiry, an expired job keeps its place until a worker reaches it") {
  Pool pool({.workers = 1, .queue_capacity = 2, .prompt_expiry = false});
  Blocker blocker(pool);
  const Future<int> plain = pool.Submit(Return{1}, {.start_by = 0s});
  const Future<int> urgent = pool.Submit(Return{1}, {.start_by = 0s, .priority = 1});
  CHECK(pool.Push(Nothing{}, {.wait = kSoon}) == Status::kFull);
  blocker.Open();
  CHECK(plain.Wait() == Status::kExpired);
  CHECK(urgent.Wait() == Status::kExpired);
}

TEST_CASE("With prompt_expiry, in a lane or if held, a job expires while every worker is stuck") {
  Options options{.workers = 1, .queue_capacity = 1};
  PushOptions terms{.start_by = kSoon};
  bool in_lane = false;
  bool pauses = false;
  SUBCASE("prompt_expiry") { options.prompt_expiry = true; }
  SUBCASE("In a lane") { in_lane = true; }
  SUBCASE("Held for its key") { terms.key = 1; }
  SUBCASE("Held by a pause that comes later") { pauses = true; }
  Fate fate;
  Pool pool(options);
  Lane lane(pool, {.queue_capacity = 1});
  JobQueue& queue = in_lane ? lane.JobQueue() : pool.JobQueue();
  const Blocker blocker(pool.JobQueue(), 1, {.key = 1});
  const Future<void> future = queue.Submit(Probe(fate), terms);
  if (pauses) pool.Pause();
  CHECK(queue.Push(Nothing{}) == Status::kOk);
  CHECK(future.Wait() == Status::kExpired);
  CHECK(fate.DroppedAs(Status::kExpired));
}

TEST_CASE("time_limit fires the token of its own job, not early, and the job goes on") {
  Latch started(2);
  Pool pool(2);
  Future<int> patient = pool.Submit(RunUntilStopped{&started}, {.time_limit = kDistant});
  const auto began = std::chrono::steady_clock::now();
  CHECK(pool.Submit(RunUntilStopped{&started}, {.time_limit = kSoon}).Wait() == Status::kOk);
  CHECK(std::chrono::steady_clock::now() - began >= kSoon);
  for (const Deadline limit : {Deadline(0s), Deadline(began)}) {
    CHECK(pool.Submit(RunUntilStopped{&started}, {.time_limit = limit}).Wait() == Status::kOk);
  }
  CHECK(pool.Submit(Return{1}, {.time_limit = 0s}).Get() == 1);
  CHECK_FALSE(patient.Ready());
  patient.Cancel();
  CHECK(pool.Release() == Status::kOk);
}

TEST_CASE("time_limit counts from the job's start, and holds during a drain") {
  Latch started(1);
  Pool pool(1);
  Blocker blocker(pool);
  const Future<int> future = pool.Submit(RunUntilStopped{&started}, {.time_limit = kSoon});
  CHECK(future.Wait(2 * kSoon) == Status::kTimeout);
  pool.Close();
  const auto began = std::chrono::steady_clock::now();
  blocker.Open();
  CHECK(pool.Release() == Status::kOk);
  CHECK(std::chrono::steady_clock::now() - began >= kSoon);
  CHECK(future.Wait() == Status::kOk);
}

}  // namespace
}  // namespace jobpool::test
