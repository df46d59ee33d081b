// A lane's limit, bound, rate and counters, and waiting for its jobs from inside the pool.
#include <atomic>
#include <cmath>
#include <deque>
#include <jobpool/testing.hpp>
#include <limits>
#include <stdexcept>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

// After its burst, a lane with this rate starts nothing more for as long as any test lasts.
constexpr double kOncePerHour = 1.0 / 3600;

TEST_CASE("A lane has its options, and no threads") {
  Pool pool({.workers = 2, .name = "lanes"});
  Lane plain(pool);
  CHECK(plain.Name().empty());
  CHECK(plain.Stats().limit == kUnlimited);
  CHECK(plain.JobQueue().Capacity() == 1024);
  CHECK_FALSE(plain.IsClosed());
  CHECK_FALSE(plain.IsPaused());

  Lane lane(pool, {.name = "reports", .workers = 1, .queue_capacity = 5});
  CHECK(lane.Name() == "reports");
  CHECK(lane.Stats().limit == 1);
  CHECK(lane.JobQueue().Capacity() == 5);
  CHECK(lane.Submit(IntJob([] { return WorkerIndex().value() < 2 ? 7 : 0; })).Get() == 7);
  CHECK(lane.Stats().threads == 0);
  CHECK(AwaitThreadsNamed("lanes-", 3));
}

TEST_CASE("Bad lane options are an invalid_argument that names the field") {
  Pool pool(1);
  const auto rejects = [&](const char* field, const LaneOptions& options) {
    return RejectsField(field, [&] { const Lane lane(pool, options); });
  };
  CHECK(rejects("workers", {.workers = 0}));
  CHECK(rejects("weight", {.weight = 0}));
  CHECK(rejects("burst", {.rate = {.burst = 0}}));
  CHECK(rejects("burst", {.rate = {.per_second = 1, .burst = 0}}));
  for (const double rate : {-1.0, -HUGE_VAL, std::nan("")}) {
    CHECK(rejects("per_second", {.rate = {.per_second = rate}}));
  }
  Lane lane(pool, {.workers = 3});
  CHECK(RejectsField("workers", [&] { lane.Tune(0); }));
  CHECK(lane.Stats().limit == 3);
}

TEST_CASE("A lane with extreme options runs its first job") {
  using Limits = std::numeric_limits<double>;
  Pool pool(1);
  for (const double rate : {Limits::denorm_min(), Limits::max(), Limits::infinity()}) {
    for (const std::size_t burst : {std::size_t{1}, kUnlimited}) {
      Lane lane(pool, {.queue_capacity = kUnlimited,
                       .weight = std::numeric_limits<unsigned>::max(),
                       .rate = {rate, burst}});
      CHECK(lane.Submit(Return{1}).Get() == 1);
    }
  }
}

TEST_CASE("P13: jobs beyond a lane's limit are held, and cost no worker") {
  Pool pool(3);
  Lane lane(pool, {.workers = 2});
  Blocker blocker(lane, 2);
  const Future<int> third = lane.Submit(Return{3});
  CHECK(pool.Submit(Return{4}).Get() == 4);
  for (const PoolStats& stats : {lane.Stats(), pool.Stats()}) {
    CHECK(stats.running == 2);
    CHECK(stats.queued == 1);
    CHECK(stats.held == 1);
  }
  CHECK_FALSE(third.Ready());
  blocker.Open();
  CHECK(third.Wait() == Status::kOk);
}

TEST_CASE("A lane of one worker is a strand: its jobs run in order, and see each other's writes") {
  Ints order;
  Pool pool(4);
  Lane strand(pool, {.workers = 1, .queue_capacity = 8});
  for (const int i : Iota(1000)) strand.Push(Append{&order, i});
  CHECK(strand.WaitIdle() == Status::kOk);
  CHECK(order == Iota(1000));
}

TEST_CASE("Lane::Tune starts held jobs at once, and a lower limit lets running ones finish") {
  Latch both_run(2);
  Gate finish;
  Pool pool(3);
  Lane lane(pool, {.workers = 1});
  const VoidJob job = [&] {
    both_run.CountDown();
    finish.Wait();
  };
  lane.Push(job);
  lane.Push(job);
  lane.Tune(2);
  both_run.Wait();
  lane.Tune(1);
  lane.Push(Nothing{});
  CHECK(lane.Stats().limit == 1);
  CHECK(lane.Stats().running == 2);
  CHECK(lane.Stats().held == 1);
  finish.Open();
  CHECK(lane.WaitIdle() == Status::kOk);
  CHECK(lane.Stats().succeeded == 3);
}

TEST_CASE("P2: each lane has its own bound, and a full one blocks no other") {
  Fate fate;
  Pool pool(1, 1);
  Lane full(pool, {.queue_capacity = 2});
  Lane other(pool, {.queue_capacity = 1});
  Blocker blocker(pool);
  CHECK(full.TryPush(Nothing{}) == Status::kOk);
  CHECK(full.TryPush(Nothing{}) == Status::kOk);
  Probe probe(fate);
  CHECK(full.TryPush(std::move(probe)) == Status::kFull);
  CHECK(probe.Intact());  // NOLINT(bugprone-use-after-move): it was refused.
  CHECK(full.Push(Nothing{}, {.wait = kSoon}) == Status::kFull);
  Background pusher([&] { return full.Push(Nothing{}); });
  CHECK(AwaitBlockedPushers(pool, 1));
  CHECK(full.Stats().waiting == 1);
  CHECK(other.Stats().waiting == 0);

  for (JobQueue* queue : {&other.JobQueue(), &pool.JobQueue()}) {
    CHECK(queue->TryPush(Nothing{}) == Status::kOk);
    CHECK(queue->TryPush(Nothing{}) == Status::kFull);
  }
  CHECK(full.JobQueue().Size() == 2);
  CHECK(pool.Stats().queued == 4);
  blocker.Open();
  CHECK(pusher.Join() == Status::kOk);
}

TEST_CASE("With no capacity, a lane accepts just the jobs that may start at once") {
  Pool pool(3, 0);
  Lane lane(pool, {.workers = 1, .queue_capacity = 0});
  CHECK(lane.TryPush(Nothing{}, {.start_after = kDistant}) == Status::kFull);
  CHECK(lane.TryPush(Nothing{}) == Status::kOk);
  CHECK(lane.WaitIdle() == Status::kOk);

  Blocker blocker(lane);
  CHECK(lane.TryPush(Nothing{}) == Status::kFull);
  Background pusher([&] { return lane.Push(Nothing{}); });
  CHECK(AwaitBlockedPushers(pool, 1));
  SUBCASE("Its job ends") { blocker.Open(); }
  SUBCASE("Its limit is raised") { lane.Tune(2); }
  CHECK(pusher.Join() == Status::kOk);
}

TEST_CASE("P13: a queue full of held jobs still accepts one that may start on a free worker") {
  Pool pool(1, 1);
  Lane lane(pool, {.queue_capacity = 1});
  for (JobQueue* queue : {&lane.JobQueue(), &pool.JobQueue()}) {
    CHECK(queue->TryPush(Nothing{}, {.start_after = kDistant}) == Status::kOk);
    CHECK(queue->TryPush(Nothing{}, {.start_after = kDistant}) == Status::kFull);
    CHECK(queue->Submit(Return{1}, {.wait = 0s}).Wait() == Status::kOk);

    Blocker blocker(pool);
    CHECK(queue->TryPush(Nothing{}) == Status::kFull);
    Background pusher([&] { return queue->Submit(Return{1}).Wait(); });
    CHECK(AwaitBlockedPushers(pool, 1));
    blocker.Open();
    CHECK(pusher.Join() == Status::kOk);
  }
  CHECK(pool.Stats().overflowed == 0);
}

TEST_CASE("A lane with no capacity is not starved by the backlog of another") {
  std::atomic<bool> done = false;
  VoidJob again;
  Pool pool(1);
  Lane busy(pool);
  Lane hand_off(pool, {.queue_capacity = 0});
  again = [&] {
    if (!done) busy.Push(again);
  };
  for (int i = 0; i < 4; ++i) busy.Push(again);
  CHECK(hand_off.Submit(Return{1}).Get() == 1);
  done = true;
}

TEST_CASE("max_waiting counts the pushers of all lanes") {
  Pool pool({.workers = 1, .queue_capacity = 0, .max_waiting = 1});
  Lane lane(pool, {.queue_capacity = 0});
  Blocker blocker(pool);
  Background pusher([&] { return lane.Push(Nothing{}); });
  CHECK(AwaitBlockedPushers(pool, 1));
  CHECK(pool.Push(Nothing{}) == Status::kFull);
  CHECK(lane.Push(Nothing{}) == Status::kFull);
  blocker.Open();
  CHECK(pusher.Join() == Status::kOk);
}

TEST_CASE("A lane counts its own jobs, and the pool counts those of all its lanes") {
  Pool pool(1);
  Lane lane(pool, {.queue_capacity = 3});
  Lane other(pool);
  Blocker blocker(other);
  lane.Push(Nothing{});
  Future<int> failing = lane.Submit(Throw{"failed"});
  Future<int> cancelled = lane.Submit(Return{1});
  CHECK(lane.TryPush(Nothing{}) == Status::kFull);
  CHECK(lane.Stats().queued == 3);
  CHECK(lane.Stats().held == 0);
  CHECK(lane.Stats().running == 0);
  CHECK(cancelled.Cancel());
  pool.Push(Nothing{});
  blocker.Open();
  CHECK_THROWS_WITH(failing.Get(), "failed");
  CHECK(pool.WaitIdle() == Status::kOk);

  CHECK(lane.Stats().accepted == 3);
  CHECK(lane.Stats().succeeded == 1);
  CHECK(pool.Stats().accepted == 5);
  CHECK(pool.Stats().succeeded == 3);
  for (const PoolStats& stats : {lane.Stats(), pool.Stats()}) {
    CHECK(stats.refused == 1);
    CHECK(stats.failed == 1);
    CHECK(stats.dropped == 1);
  }
  CheckBooks(lane);
  CheckBooks(pool);
}

TEST_CASE("P13: a lane starts a burst, and then its rate holds the rest and no worker") {
  Pool pool(1);
  Lane lane(pool, {.rate = {kOncePerHour, 3}});
  std::vector<Future<int>> futures;
  for (const int i : Iota(5)) futures.push_back(lane.Submit(Return{i}));
  CHECK(futures[2].Get() == 2);
  CHECK(pool.Submit(Return{5}).Get() == 5);
  CHECK(lane.Stats().succeeded == 3);
  CHECK(lane.Stats().held == 2);

  // The rate holds during a drain too, so a bounded shutdown ends with Cancel.
  CHECK(pool.Release(kSoon) == Status::kTimeout);
  pool.Cancel();
  CHECK(futures[3].Wait() == Status::kCancelled);
  CHECK(pool.Release() == Status::kOk);
  CheckBooks(lane);
}

TEST_CASE("P16: a lane with a rate starts every job, and none early") {
  TestClock clock;
  Pool pool({.workers = 2, .min_workers = 0, .clock = &clock});
  for (const std::size_t capacity : {0U, 100U}) {
    Lane lane(pool, {.queue_capacity = capacity, .rate = {.per_second = 1, .burst = 2}});
    for (int i = 0; i < 2; ++i) CHECK(lane.Push(Nothing{}) == Status::kOk);
    for (std::uint64_t started = 2; started < 7; ++started) {
      Background pusher([&] { return lane.Push(Nothing{}); });
      CHECK(PollUntil([&] { return lane.Stats().waiting + lane.Stats().held != 0; }));
      clock.Advance(999ms);
      CHECK(lane.Stats().succeeded == started);
      clock.Advance(1ms);
      CHECK(pusher.Join() == Status::kOk);
      CHECK(lane.WaitIdle() == Status::kOk);
    }
    CHECK(lane.Stats().succeeded == 7);
  }
}

TEST_CASE("Pushers that vie for the starts of a lane's rate all get in") {
  Pool pool(2);
  for (const std::size_t capacity : {0U, 1U}) {
    Lane lane(pool, {.queue_capacity = capacity, .rate = {.per_second = 50'000}});
    InParallel(4, [&](int) {
      for (int i = 0; i < Rounds(200); ++i) CHECK(lane.Push(Nothing{}) == Status::kOk);
    });
  }
}

TEST_CASE("A worker that the dispatcher once gave a lane's job does not count later ones there") {
  // The dispatcher steps in once more jobs are blocked than there are CPUs.
  const std::size_t workers = AvailableCpus() + 8;
  Latch all_run(workers);
  Pool pool(workers);
  Lane lane(pool);
  for (std::size_t i = 0; i < workers; ++i) lane.Push(VoidJob([&] { all_run.ArriveAndWait(); }));
  CHECK(lane.WaitIdle() == Status::kOk);
  CHECK(lane.Stats().dispatched == pool.Stats().dispatched);
  MeetAtBarrier(pool, workers);
  CheckBooks(lane);
}

TEST_CASE("Lanes are cheap by the thousand, and each runs its jobs") {
  Pool pool(2);
  std::deque<Lane> lanes;
  pool.Pause();
  for (const int i : Iota(2000)) {
    lanes.emplace_back(pool, LaneOptions{.workers = 1, .priority = i % 7}).Push(Nothing{});
  }
  CHECK(pool.Stats().queued == 2000);
  pool.Resume();
  lanes.clear();
  CHECK(pool.Stats().succeeded == 2000);
}

TEST_CASE("Lane::WaitIdle waits for that lane alone") {
  Pool pool(2);
  Lane lane(pool);
  Lane other(pool);
  const Blocker blocker(other);
  lane.Push(Nothing{});
  CHECK(lane.WaitIdle() == Status::kOk);
  CHECK(lane.Stats().succeeded == 1);
  CHECK(other.WaitIdle(kSoon) == Status::kTimeout);
  CHECK(pool.WaitIdle(kSoon) == Status::kTimeout);
}

TEST_CASE("P7: any job of the pool pushes past a lane's bound, unless it tries or sets a wait") {
  Pool pool(1);
  Lane lane(pool, {.queue_capacity = 1});
  Lane other(pool);
  const VoidJob job = [&] {
    for (int i = 0; i < 3; ++i) CHECK(lane.Push(Nothing{}) == Status::kOk);
    CHECK(lane.TryPush(Nothing{}) == Status::kFull);
    CHECK(lane.Push(Nothing{}, {.wait = 0s}) == Status::kFull);
  };
  for (JobQueue* from : {&pool.JobQueue(), &other.JobQueue(), &lane.JobQueue()}) {
    from->Submit(job).Get();
    CHECK(lane.WaitIdle() == Status::kOk);
  }
  CHECK(lane.Stats().overflowed == 6);
  CHECK(pool.Stats().overflowed == 6);
}

TEST_CASE("P7: Lane::WaitIdle in another job runs the lane's jobs, and no others") {
  Ints order;
  Pool pool(1);
  Lane lane(pool, {.workers = 1, .rate = {.per_second = 2000}});
  RunInside(pool, [&] {
    pool.Push(Append{&order, 9}, {.priority = 1});
    lane.Push(Append{&order, 1}, {.key = 1, .start_after = kSoon});
    lane.Push(Append{&order, 2}, {.key = 1});
    lane.Push(Append{&order, 3}, {.key = 1});
    CHECK(lane.WaitIdle(0s) == Status::kTimeout);
    CHECK(lane.WaitIdle() == Status::kOk);
    CHECK(order == Ints{1, 2, 3});
  });
}

TEST_CASE("P7: Lane::WaitIdle in one of the lane's own jobs is a logic_error") {
  Pool pool(1);
  Lane lane(pool);
  const VoidJob wait = [&] { lane.WaitIdle(); };
  CHECK_THROWS_AS(lane.Submit(wait).Get(), std::logic_error);
  const VoidJob wait_further_up = [&] { pool.Submit(wait).Get(); };
  CHECK_THROWS_AS(lane.Submit(wait_further_up).Get(), std::logic_error);
}

TEST_CASE("P7: a waiter lends its place in a lane, even from further down its stack") {
  Pool pool(1);
  Lane strand(pool, {.workers = 1});
  const IntJob inner = [&] { return strand.Submit(Return{1}).Get() + 1; };
  const IntJob outer = [&] { return pool.Submit(inner).Get() + 1; };
  CHECK(strand.Submit(inner).Get() == 2);
  CHECK(strand.Submit(outer).Get() == 3);
  CheckBooks(strand);
}

TEST_CASE("P7: a waiter with no place in a lane waits for one") {
  Gate submitted;
  Pool pool(2);
  Lane strand(pool, {.workers = 1});
  Blocker blocker(strand);
  Future<int> waiter = pool.Submit(IntJob([&] {
    Future<int> future = strand.Submit(Return{1});
    submitted.Open();
    return future.Get();
  }));
  submitted.Wait();
  CHECK(waiter.Wait(kSoon) == Status::kTimeout);
  // The worker that gives up the place has more urgent work, so only the waiter can use it.
  pool.Push(VoidJob([&] { CHECK(waiter.Wait(kDistant) == Status::kOk); }), {.priority = 1});
  blocker.Open();
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(waiter.Get() == 1);
}

TEST_CASE("A caller that helps keeps to a lane's limit and pause") {
  Pool pool({.workers = 2, .callers_help = true});
  Lane strand(pool, {.workers = 1});
  Blocker blocker(strand);
  const Future<int> future = strand.Submit(Return{1});
  Background waiter([&] { return future.Wait(); });
  CHECK(future.Wait(kSoon) == Status::kTimeout);
  strand.Pause();
  blocker.Open();
  CHECK(future.Wait(kSoon) == Status::kTimeout);
  strand.Resume();
  CHECK(waiter.Join() == Status::kOk);
}

}  // namespace
}  // namespace jobpool::test
