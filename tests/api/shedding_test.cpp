// target_wait.
#include <jobpool/testing.hpp>

#include "api/task_fixtures.hpp"

namespace jobpool::test {
namespace {

// The lane starts a job each 10 ms, so that is what its queue can do.
struct WithShedding {
  // Offers `count` jobs for each that the lane can start, for that long.
  void Offer(int count, std::chrono::milliseconds length, int priority = 0) {
    for (; length > 0ms; length -= 10ms) {
      for (int index = 0; index < count; ++index) lane.Push(Nothing(), {.priority = priority});
      clock.Advance(10ms);
    }
  }

  TestClock clock;
  Log<JobEnd> ends;
  Pool pool{
      {.workers = 1, .on_job_end = [this](const JobEnd& end) { ends.Add(end); }, .clock = &clock}};
  Lane lane{pool, {.rate = {.per_second = 100, .burst = 1}, .target_wait = 20ms}};
};

TEST_CASE_FIXTURE(WithShedding, "P19: a burst that clears is left alone, however often it comes") {
  for (int burst = 0; burst < 3; ++burst) {
    Offer(12, 10ms);
    clock.Advance(120ms);
  }
  CHECK(lane.Stats().succeeded == 36);
  CHECK(lane.Stats().shed == 0);
}

TEST_CASE_FIXTURE(WithShedding,
                  "P19: a standing backlog is shed, and the rest wait no longer than the target") {
  const Clock::time_point began = clock.Now();
  Offer(3, 1000ms);
  CHECK(lane.Stats().succeeded >= 100);
  CHECK(lane.Stats().shed >= 190);
  for (const JobEnd& end : ends.Items()) {
    if (end.status == Status::kFull) CHECK(end.started_at - began >= 120ms);
    if (end.status == Status::kFull) CHECK(end.queued_for > 20ms);
    if (end.status == Status::kOk && end.started_at - began > 150ms) CHECK(end.queued_for <= 20ms);
  }
  clock.Advance(30ms);
  const std::uint64_t shed = pool.Stats().shed;
  Offer(12, 10ms);
  clock.Advance(1s);
  CHECK(pool.Stats().shed == shed);
  CHECK(pool.Stats().dropped == shed);
}

TEST_CASE_FIXTURE(WithShedding, "P19: only the least urgent jobs are shed") {
  Offer(2, 200ms, -1);
  Batch<> urgent(lane);
  for (int index = 0; index < 30; ++index) urgent.Queue(Nothing(), {.priority = 1});
  Offer(2, 400ms, -1);
  CHECK(urgent.WaitAll(0s) == Status::kOk);
  CHECK(lane.Stats().shed > 60);
}

TEST_CASE_FIXTURE(WithShedding, "P19: a pause, a delay and a Sleep are not waits that shed") {
  lane.Pause();
  lane.Push(Nothing());
  clock.Advance(1s);
  lane.Resume();
  for (int index = 0; index < 8; ++index) lane.Push(Nothing(), {.start_after = 1s});
  lane.Push(TaskJob([&] { return Nap(lane, 1s); }));
  clock.Advance(2s);
  CHECK(lane.Stats().succeeded == 10);
}

TEST_CASE("P19: the pool's own queue sheds plain jobs, though its workers take none") {
  TestClock clock;
  Pool pool({.workers = 1, .target_wait = 20ms, .clock = &clock});
  const Blocker blocker(pool);
  Fate fate;
  pool.Push(Probe(fate));
  clock.Advance(119ms);
  CHECK(pool.Stats().queued == 1);
  clock.Advance(1ms);
  CHECK(fate.DroppedAs(Status::kFull));
}

TEST_CASE("P19: shedding follows the real clock too") {
  Pool pool({.workers = 1, .target_wait = 1ms});
  const Blocker blocker(pool);
  CHECK(pool.Submit(Return{1}).Wait() == Status::kFull);
}

TEST_CASE("P19: a push that finds the queue full displaces the oldest of the least urgent jobs") {
  Pool pool({.workers = 1, .queue_capacity = 3, .target_wait = kDistant});
  Blocker blocker(pool);
  const Future<int> ordinary = pool.Submit(Return{1});
  const Future<int> older = pool.Submit(Return{1}, {.priority = -1});
  const Future<int> newer = pool.Submit(Return{1}, {.priority = -1});
  CHECK(pool.TryPush(Nothing(), {.priority = -1}) == Status::kFull);
  CHECK(pool.TryPush(Nothing()) == Status::kOk);
  CHECK(older.Wait() == Status::kFull);
  CHECK_FALSE(newer.Ready());
  CHECK(pool.Push(Nothing(), {.priority = 1}) == Status::kOk);
  CHECK(newer.Wait() == Status::kFull);
  CHECK(pool.TryPush(Nothing()) == Status::kFull);
  blocker.Open();
  CHECK(ordinary.Wait() == Status::kOk);
  pool.WaitIdle();
  CHECK(pool.Stats().shed == 2);
  CheckBooks(pool);
}

TEST_CASE("P19: an urgent push displaces as many jobs as its cost needs, or else none") {
  Pool pool({.workers = 1, .cost_capacity = 100, .target_wait = kDistant});
  const Blocker blocker(pool.JobQueue(), 1, {.cost = 10});
  pool.Push(Nothing(), {.priority = -2});
  for (const int priority : {-1, 0, 0}) pool.Push(Nothing(), {.priority = priority, .cost = 30});
  CHECK(pool.TryPush(Nothing(), {.cost = 31}) == Status::kFull);
  CHECK(pool.TryPush(Nothing(), {.priority = 1, .cost = 91}) == Status::kFull);
  CHECK(pool.Stats().shed == 0);
  CHECK(pool.TryPush(Nothing(), {.priority = 1, .cost = 31}) == Status::kOk);
  CHECK(pool.Stats().shed == 2);
  CHECK(pool.Stats().cost == 71);
}

TEST_CASE("P19: a lane sheds though its least urgent job is spared, and after the pool's pause") {
  TestClock clock;
  Pool pool({.workers = 1, .clock = &clock});
  Lane lane(pool, {.target_wait = 20ms});
  const Future<int> task = lane.Submit(TaskJob([&] { return Nap(lane, 1ms); }), {.priority = -1});
  clock.Advance(0s);
  Blocker blocker(pool);
  pool.Pause();
  const Future<int> job = lane.Submit(Return{1});
  pool.Resume();
  clock.Advance(1s);
  CHECK(job.Wait(0s) == Status::kFull);
  blocker.Open();
  CHECK(task.Wait() == Status::kOk);
}

}  // namespace
}  // namespace jobpool::test
