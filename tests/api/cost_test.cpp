// The bounds on cost and on the jobs of one key.
#include <atomic>
#include <jobpool/testing.hpp>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

TEST_CASE("P2: a job's cost counts from its acceptance to its end, in its lane and in the pool") {
  Pool pool({.workers = 1, .cost_capacity = 100});
  Lane lane(pool, {.cost_capacity = 50});
  Blocker running(lane.JobQueue(), 1, {.cost = 30});
  CHECK(lane.TryPush(Nothing(), {.cost = 21}) == Status::kFull);
  CHECK(lane.TryPush(Nothing(), {.cost = 20}) == Status::kOk);
  CHECK(pool.TryPush(Nothing(), {.cost = 51}) == Status::kFull);
  CHECK(pool.TryPush(Nothing(), {.label = "slow path", .cost = 50}) == Status::kOk);
  CHECK(pool.Push(Nothing(), {.wait = kSoon, .cost = 1}) == Status::kFull);
  Batch<> batch(pool);
  CHECK(batch.Queue(Nothing(), {.wait = 0s, .cost = 1}) == Status::kFull);
  CHECK(pool.TryPush(Nothing()) == Status::kOk);
  CHECK(lane.Stats().cost == 50);
  CHECK(pool.Stats().cost == 100);
  running.Open();
  pool.WaitIdle();
  CHECK(lane.Stats().cost == 0);
  CHECK(pool.Stats().cost == 0);
  CHECK(pool.Stats().overflowed == 0);
}

TEST_CASE("P2: a job that could never fit is refused at once, and left untouched") {
  Pool pool({.workers = 1, .cost_capacity = 100});
  Lane small(pool, {.cost_capacity = 10});
  Lane large(pool, {.cost_capacity = 1000});
  Fate fate;
  Probe job(fate);
  CHECK(small.Push(std::move(job), {.cost = 11}) == Status::kFull);
  // NOLINTNEXTLINE(bugprone-use-after-move): a refused job stays with its caller.
  CHECK(job.Intact());
  CHECK(large.Submit(Return{1}, {.cost = 101}).Wait() == Status::kFull);
  CHECK(large.Submit(Return{1}, {.cost = 100}).Get() == 1);
}

TEST_CASE("P2: costs that add up past a size_t do not wrap") {
  for (const std::size_t capacity : {kUnlimited, kUnlimited - 1}) {
    Pool pool({.workers = 1, .cost_capacity = capacity});
    Blocker blocker(pool);
    const PushOptions huge{.cost = kUnlimited / 2 + 1};
    CHECK(pool.TryPush(Nothing(), huge) == Status::kOk);
    const bool is_bound = capacity != kUnlimited;
    CHECK(pool.TryPush(Nothing(), huge) == (is_bound ? Status::kFull : Status::kOk));
    CHECK(pool.Stats().cost == (is_bound ? huge.cost : kUnlimited));
    blocker.Open();
    pool.WaitIdle();
    CHECK(pool.Stats().cost == 0);
  }
}

TEST_CASE("P2: small jobs do not starve a large one, and go on when it gives up") {
  Pool pool({.workers = 1, .cost_capacity = 50'000});
  Blocker small(pool.JobQueue(), 1, {.cost = 1});
  std::stop_source give_up;
  Background leaves(
      [&] { return pool.Push(Nothing(), {.stop = give_up.get_token(), .cost = 50'000}); });
  REQUIRE(AwaitBlockedPushers(pool, 1));
  CHECK(pool.TryPush(Nothing(), {.cost = 1}) == Status::kFull);
  CHECK(pool.TryPush(Nothing(), {.priority = 1, .cost = 1}) == Status::kOk);
  Background behind([&] { return pool.Push(Nothing(), {.cost = 1}); });
  REQUIRE(AwaitBlockedPushers(pool, 2));
  give_up.request_stop();
  CHECK(leaves.Join() == Status::kCancelled);
  CHECK(behind.Join() == Status::kOk);

  std::atomic<bool> got_in = false;
  Background stream([&] {
    while (!got_in) pool.Push(Nothing(), {.cost = 1});
    return Status::kOk;
  });
  small.Open();
  CHECK(pool.Push(VoidJob([&] { got_in = true; }), {.cost = 50'000}) == Status::kOk);
}

TEST_CASE("P2: a pusher that waits for its lane's cost, or its key, holds up no other") {
  Pool pool({.workers = 1, .cost_capacity = 100});
  Lane lane(pool, {.cost_capacity = 10, .max_per_key = 2});
  Lane other(pool, {.max_per_key = 1});
  lane.Pause();
  other.Pause();
  CHECK(lane.TryPush(Nothing(), {.key = 1}) == Status::kOk);
  CHECK(lane.TryPush(Nothing(), {.key = 1}) == Status::kOk);
  CHECK(lane.TryPush(Nothing(), {.key = 1}) == Status::kFull);
  Background for_key([&] { return lane.Push(Nothing(), {.key = 1, .cost = 5}); });
  REQUIRE(AwaitBlockedPushers(pool, 1));
  CHECK(lane.TryPush(Nothing(), {.key = 2, .cost = 10}) == Status::kOk);
  Background for_cost([&] { return lane.Push(Nothing(), {.cost = 10}); });
  REQUIRE(AwaitBlockedPushers(pool, 2));
  CHECK(lane.Stats().waiting == 2);
  CHECK(other.TryPush(Nothing(), {.key = 1, .cost = 90}) == Status::kOk);
  Background dismissed([&] { return other.Push(Nothing(), {.key = 1}); });
  REQUIRE(AwaitBlockedPushers(pool, 3));
  other.Close();
  CHECK(dismissed.Join() == Status::kClosed);
  lane.Resume();
  CHECK(for_key.Join() == Status::kOk);
  CHECK(for_cost.Join() == Status::kOk);
}

TEST_CASE("P2: max_per_key counts the running job, and a job that is cancelled leaves its place") {
  Pool pool({.workers = 1, .max_per_key = 2});
  const Blocker running(pool.JobQueue(), 1, {.key = 1});
  Future<int> second = pool.Submit(Return{1}, {.key = 1});
  CHECK(pool.TryPush(Nothing(), {.key = 1}) == Status::kFull);
  Background third([&] { return pool.Push(Nothing(), {.key = 1}); });
  REQUIRE(AwaitBlockedPushers(pool, 1));
  second.Cancel();
  CHECK(third.Join() == Status::kOk);
}

TEST_CASE("P7: pushes from inside pass both bounds as overflow, unless they have a deadline") {
  Pool pool({.workers = 1, .cost_capacity = 10, .max_per_key = 1});
  RunInside(pool, [&] {
    for (int round = 0; round < 2; ++round) {
      CHECK(pool.Push(Nothing(), {.cost = 10}) == Status::kOk);
      CHECK(pool.Push(Nothing(), {.key = 1}) == Status::kOk);
    }
    CHECK(pool.TryPush(Nothing(), {.cost = 1}) == Status::kFull);
    CHECK(pool.Push(Nothing(), {.wait = 0s, .key = 1}) == Status::kFull);
    CHECK(pool.Stats().cost == 20);
    CHECK(pool.Stats().overflowed == 2);
  });
}

TEST_CASE("P2: a job's cost is given back once, however it ends") {
  TestClock clock;
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook(), .clock = &clock});
  Lane lane(pool, {.queue_capacity = 5, .target_wait = 1h});
  lane.Pause();
  lane.Push(Nothing(), {.priority = -1, .cost = 1});
  Future<int> cancelled = lane.Submit(Return{0}, {.cost = 10});
  lane.Push(Nothing(), {.start_by = 1s, .cost = 100});
  lane.Push(Retry(Throw{"fails"}, {.attempts = 2, .first_delay = 1min, .jitter = 0}),
            {.cost = 1000});
  lane.Push(Nothing(), {.start_after = 1h, .cost = 10'000});
  const auto cost_after = [&](Duration span) {
    clock.Advance(span);
    CHECK(lane.Stats().cost == pool.Stats().cost);
    return lane.Stats().cost;
  };
  CHECK(cost_after(0s) == 11'111);
  CHECK(lane.TryPush(Nothing()) == Status::kOk);
  CHECK(cost_after(0s) == 11'110);
  cancelled.Cancel();
  CHECK(cost_after(0s) == 11'100);
  CHECK(cost_after(1s) == 11'000);
  lane.Resume();
  CHECK(cost_after(1s) == 11'000);
  CHECK(cost_after(1min) == 10'000);
  lane.Clear();
  CHECK(cost_after(0s) == 0);
}

TEST_CASE("P2: pushers that race never take a pool past its cost or a key past its bound") {
  Pool pool({.workers = 2, .queue_capacity = 8, .cost_capacity = 40, .max_per_key = 3});
  InParallel(4, [&](int pusher) {
    for (int index = 0; index < Rounds(2000); ++index) {
      const VoidJob check = [&] { CHECK_FALSE(pool.Stats().cost > 40); };
      const auto cost = static_cast<std::size_t>(index * (pusher + 7) % 41);
      const PushOptions options{.key = index % 3, .cost = cost};
      CHECK((index % 2 == 0 ? pool.Push(check, options) : pool.Push(Nothing(), options)) ==
            Status::kOk);
    }
  });
  pool.WaitIdle();
  CHECK(pool.Stats().cost == 0);
  CheckBooks(pool);
}

TEST_CASE("A bound of 0, or a negative target_wait, is rejected") {
  Pool pool(1);
  CHECK(RejectsField("cost_capacity", [] { Pool({.cost_capacity = 0}); }));
  CHECK(RejectsField("max_per_key", [] { Pool({.max_per_key = 0}); }));
  CHECK(RejectsField("target_wait", [] { Pool({.target_wait = -1ns}); }));
  CHECK(RejectsField("cost_capacity", [&] { Lane(pool, {.cost_capacity = 0}); }));
  CHECK(RejectsField("max_per_key", [&] { Lane(pool, {.max_per_key = 0}); }));
  CHECK(RejectsField("target_wait", [&] { Lane(pool, {.target_wait = -1ns}); }));
}

TEST_CASE("P15: the pushers that wait for cost are served by priority, also if that is local") {
  Pool pool(1);
  Lane lane(pool, {.cost_capacity = 1, .local_priorities = true});
  Blocker blocker(lane.JobQueue(), 1, {.cost = 1});
  Ints order;
  Background ordinary([&] { return lane.Push(Append{&order, 0}, {.cost = 1}); });
  REQUIRE(AwaitBlockedPushers(pool, 1));
  Background urgent([&] { return lane.Push(Append{&order, 9}, {.priority = 9, .cost = 1}); });
  REQUIRE(AwaitBlockedPushers(pool, 2));
  blocker.Open();
  CHECK(ordinary.Join() == Status::kOk);
  lane.WaitIdle();
  CHECK(order == Ints{9, 0});
}

}  // namespace
}  // namespace jobpool::test
