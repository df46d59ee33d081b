// Pause, Resume and Clear.

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

TEST_CASE("P13: a paused pool starts no job, finishes running ones, and accepts up to its bound") {
  Pool pool(2, 2);
  Lane lane(pool, {.queue_capacity = 1});
  Blocker blocker(pool);
  pool.Pause();
  pool.Pause();
  CHECK(pool.IsPaused());
  CHECK_FALSE(lane.IsPaused());
  CHECK(pool.TryPush(Nothing{}) == Status::kOk);
  CHECK(pool.TryPush(Nothing{}, {.priority = 1}) == Status::kOk);
  CHECK(pool.TryPush(Nothing{}) == Status::kFull);
  CHECK(lane.TryPush(Nothing{}) == Status::kOk);
  CHECK(lane.TryPush(Nothing{}) == Status::kFull);
  Background pusher([&] { return pool.Push(Nothing{}); });
  CHECK(AwaitBlockedPushers(pool, 1));

  blocker.Open();
  CHECK(PollUntil([&] { return pool.Running() == 0; }));
  CHECK(pool.WaitIdle(kSoon) == Status::kTimeout);
  CHECK(pool.Stats().succeeded == 1);
  CHECK(pool.Stats().held == 3);
  CHECK(lane.Stats().held == 1);

  pool.Resume();
  CHECK_FALSE(pool.IsPaused());
  CHECK(pusher.Join() == Status::kOk);
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(pool.Stats().succeeded == 5);
}

TEST_CASE("A job that pauses its pool is the last to start") {
  Ints order;
  Pool pool(1);
  Blocker blocker(pool);
  pool.Push(Nothing{});
  pool.Push(VoidJob([&] { pool.Pause(); }));
  for (const int i : Iota(50)) pool.Push(Append{&order, i});
  blocker.Open();
  CHECK(PollUntil([&] { return pool.IsPaused() && pool.Running() == 0; }));
  CHECK(pool.Stats().queued == 50);
  pool.Resume();
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(order == Iota(50));
}

TEST_CASE("Resume lets in a pusher that has no queue to wait in, and wakes every worker") {
  Latch all_run(3);
  Pool pool({.workers = 3, .min_workers = 0, .queue_capacity = 0});
  Lane lane(pool, {.queue_capacity = 0});
  const VoidJob meet = [&] { all_run.ArriveAndWait(); };
  pool.Pause();
  lane.Pause();
  Background first([&] { return pool.Push(meet); });
  Background second([&] { return pool.Push(meet); });
  Background third([&] { return lane.Push(meet); });
  CHECK(AwaitBlockedPushers(pool, 3));
  pool.Resume();
  CHECK(first.Join() == Status::kOk);
  CHECK(second.Join() == Status::kOk);
  CHECK(lane.Stats().waiting == 1);
  lane.Resume();
  CHECK(third.Join() == Status::kOk);
  CHECK(pool.WaitIdle() == Status::kOk);
}

TEST_CASE("A job starts only once neither its lane nor its pool is paused") {
  Pool pool(1);
  Lane lane(pool);
  lane.Pause();
  pool.Pause();
  const Future<int> future = lane.Submit(Return{1});
  pool.Resume();
  CHECK(lane.IsPaused());
  CHECK(pool.Submit(Return{2}).Get() == 2);
  CHECK_FALSE(future.Ready());
  pool.Pause();
  lane.Resume();
  CHECK(future.Wait(kSoon) == Status::kTimeout);
  pool.Resume();
  CHECK(future.Wait() == Status::kOk);
}

TEST_CASE("Closing resumes, and Pause then does nothing") {
  Pool pool(1);
  Lane lane(pool);
  Lane other(pool);
  lane.Pause();
  other.Pause();
  lane.Push(Nothing{});
  other.Push(Nothing{});
  lane.Close();
  lane.Pause();
  CHECK_FALSE(lane.IsPaused());
  CHECK(lane.WaitIdle() == Status::kOk);
  CHECK(other.Stats().held == 1);

  pool.Pause();
  pool.Push(Nothing{});
  pool.Close();
  pool.Pause();
  other.Pause();
  CHECK_FALSE(pool.IsPaused());
  CHECK_FALSE(other.IsPaused());
  CHECK(pool.Release() == Status::kOk);
  CHECK(pool.Stats().succeeded == 3);
  pool.Reboot();
  CHECK(other.Submit(Return{1}).Get() == 1);
}

TEST_CASE("Workers retire during a pause, and neither Resume nor Release then hangs") {
  Pool pool({.workers = 3, .min_workers = 0, .idle_timeout = 100us});
  for (const bool releases : {false, true}) {
    MeetAtBarrier(pool, 3);
    pool.Pause();
    const Future<int> future = pool.Submit(Return{1});
    CHECK(AwaitWorkers(pool, 0));
    CHECK_FALSE(future.Ready());
    if (releases) {
      CHECK(pool.Release() == Status::kOk);
    } else {
      pool.Resume();
    }
    CHECK(future.Wait() == Status::kOk);
  }
}

TEST_CASE("Forks go on during a pause, and other workers take them") {
  Latch both_run(2);
  Pool pool(2);
  Lane lane(pool);
  const VoidJob meet = [&] { both_run.ArriveAndWait(); };
  VoidJob job;
  SUBCASE("Of the pool") {
    job = [&] { pool.Pause(); };
  }
  SUBCASE("Of the lane") {
    job = [&] { lane.Pause(); };
  }
  const Future<void> future = lane.Submit(VoidJob([&] {
    job();
    ForkJoin(lane, meet, meet);
  }));
  CHECK(future.Wait() == Status::kOk);
}

TEST_CASE("P7: a job that a running job waits for does not start until the pause ends") {
  Gate paused;
  Pool pool(1);
  Lane lane(pool);
  JobQueue* queue = &lane.JobQueue();
  VoidJob pause = [&] { pool.Pause(); };
  SUBCASE("A job of a paused pool") { queue = &pool.JobQueue(); }
  SUBCASE("A job of a paused pool's lane") {}
  SUBCASE("A job of a paused lane") {
    pause = [&] { lane.Pause(); };
  }
  Future<int> waiter = pool.Submit(IntJob([&] {
    pause();
    paused.Open();
    return queue->Submit(Return{1}).Get();
  }));
  paused.Wait();
  CHECK(waiter.Wait(kSoon) == Status::kTimeout);
  pool.Resume();
  lane.Resume();
  CHECK(waiter.Get() == 1);
}

TEST_CASE("P1: Clear drops every queued job as kCancelled, counts them, and stays open") {
  std::vector<Fate> fates(7);
  Latch started(1);
  Pool pool(1);
  Lane lane(pool);
  CHECK(pool.Clear() == 0);
  Future<int> running = lane.Submit(RunUntilStopped{&started}, {.key = 1});
  started.Wait();
  lane.Pause();
  Batch<> batch(pool);
  pool.Push(Probe(fates[0]));
  const Future<void> future = pool.Submit(Probe(fates[1]));
  batch.Queue(Probe(fates[2]));
  pool.Push(Probe(fates[3]), {.priority = 1});
  pool.Push(Probe(fates[4]), {.start_after = kDistant});
  lane.Push(Probe(fates[5]));
  lane.Push(Probe(fates[6]), {.key = 1});

  CHECK(pool.Clear() == 7);
  for (const Fate& fate : fates) CHECK(fate.DroppedAs(Status::kCancelled));
  CHECK(future.Wait() == Status::kCancelled);
  CHECK(batch.WaitAll() == Status::kCancelled);
  CHECK(running.Wait(kSoon) == Status::kTimeout);
  CHECK(lane.IsPaused());

  running.Cancel();
  lane.Resume();
  CHECK(lane.Submit(Return{1}, {.key = 1}).Get() == 1);
  CHECK(pool.Submit(Return{2}).Get() == 2);
  CheckBooks(pool);
}

TEST_CASE("Lane::Clear drops that lane's jobs alone") {
  Pool pool(1);
  Lane lane(pool);
  Lane other(pool);
  pool.Pause();
  for (JobQueue* queue : {&pool.JobQueue(), &lane.JobQueue(), &other.JobQueue()}) {
    queue->Push(Nothing{});
    queue->Push(Nothing{}, {.key = 1});
  }
  CHECK(lane.Clear() == 2);
  CHECK(lane.Clear() == 0);
  CHECK_FALSE(lane.IsClosed());
  pool.Resume();
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(pool.Stats().succeeded == 4);
}

TEST_CASE("Clear spares the jobs that are pushed while it drops the others") {
  Pool pool(1);
  Lane lane(pool);
  pool.Pause();
  for (JobQueue* queue : {&pool.JobQueue(), &lane.JobQueue()}) {
    const IfDropped job{[queue](Status) {
      queue->Push(Nothing{});
      queue->Submit(Nothing{});
      queue->Push(Nothing{}, {.priority = 1});
    }};
    queue->Push(job);
    queue->Submit(job);
    queue->Push(job, {.key = 1});
  }
  CHECK(pool.Clear() == 6);
  pool.Resume();
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(pool.Stats().succeeded == 18);
}

TEST_CASE("P1: Clear counts exactly the jobs that it keeps from busy workers") {
  Pool pool(2, kUnlimited);
  Lane lane(pool, {.queue_capacity = kUnlimited});
  std::size_t cleared = 0;
  for (const int round : Iota(Rounds(60))) {
    pool.Pause();
    for (int i = 0; i < 100; ++i) {
      pool.Push(Nothing{});
      lane.Push(Nothing{}, {.key = i % 5});
    }
    pool.Resume();
    cleared += round % 2 == 0 ? pool.Clear() : lane.Clear();
    CHECK(pool.WaitIdle() == Status::kOk);
    CHECK(pool.Stats().dropped == cleared);
  }
}

}  // namespace
}  // namespace jobpool::test
