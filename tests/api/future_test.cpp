// Submit and Future.
#include <atomic>
#include <jobpool/testing.hpp>
#include <optional>
#include <stdexcept>
#include <type_traits>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

static_assert(std::is_nothrow_move_constructible_v<Future<int>>);
static_assert(!std::is_copy_constructible_v<Future<int>>);
static_assert(std::is_same_v<decltype(Submit(Nothing{})), Future<void>>);
static_assert(std::is_same_v<decltype(Submit(RunUntilStopped{})), Future<int>>);

TEST_CASE("Get gives the value once; it may be void or move-only") {
  Pool pool(2, 2);
  auto number = pool.Submit(Return{7});
  auto nothing = pool.Submit(Nothing{});
  auto owner = pool.Submit([] { return std::make_unique<int>(8); });
  CHECK(number.Get() == 7);
  CHECK_NOTHROW(nothing.Get());
  CHECK(*owner.Get() == 8);
  CHECK_THROWS_AS(number.Get(), std::logic_error);
  CHECK_THROWS_AS(nothing.Get(), std::logic_error);
  CHECK(number.Wait() == Status::kOk);
}

TEST_CASE("Of several threads that wait, all wake and one gets the value") {
  Pool pool(1, 1);
  Blocker blocker(pool);
  auto future = pool.Submit(Return{7});
  std::atomic<int> sum = 0;
  std::atomic<int> too_late = 0;
  InParallel(4, [&](int thread) {
    if (thread == 0) {
      CHECK(future.Wait(kSoon) == Status::kTimeout);
      blocker.Open();
    }
    try {
      sum += future.Get();
    } catch (const std::logic_error&) {
      ++too_late;
    }
  });
  CHECK(sum == 7);
  CHECK(too_late == 3);
}

TEST_CASE("A wait that times out leaves the job alone") {
  Pool pool(1, 1);
  Blocker blocker(pool);
  auto future = pool.Submit(Return{7});
  CHECK(future.Wait(-1s) == Status::kTimeout);
  CHECK(future.Wait(kSoon) == Status::kTimeout);
  CHECK_FALSE(future.Ready());
  blocker.Open();
  CHECK(future.Wait(std::chrono::hours::max()) == Status::kOk);
  CHECK(future.Ready());
  CHECK(future.Wait(0s) == Status::kOk);
  CHECK_FALSE(future.Cancel());
  CHECK(future.Get() == 7);
}

TEST_CASE("A default or moved-from future is not valid, and using it is a logic_error") {
  Pool pool(1, 1);
  Future<int> future;
  CHECK_FALSE(future.Valid());
  CHECK_THROWS_AS(future.Get(), std::logic_error);
  CHECK_THROWS_AS(future.Wait(), std::logic_error);
  future = pool.Submit(Return{7});
  Future<int> moved = std::move(future);
  CHECK_FALSE(future.Valid());  // NOLINT(bugprone-use-after-move)
  CHECK(moved.Valid());
  CHECK(moved.Get() == 7);
}

TEST_CASE("A refusal is the future's status, and Get throws it as an Error") {
  Pool pool(1, 0);
  const Blocker blocker(pool);
  auto full = pool.Submit(Return{1}, {.wait = 0s});
  pool.Close();
  auto closed = pool.Submit(Nothing{});
  CHECK(full.Valid());
  CHECK(full.Ready());
  CHECK(full.Wait() == Status::kFull);
  CHECK(ErrorFrom([&] { full.Get(); }) == Status::kFull);
  CHECK_THROWS_WITH_AS(closed.Get(), doctest::Contains("closed"), Error);
}

TEST_CASE("P8: Get rethrows the job's exception, which on_error then never sees") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  {
    auto future = pool.Submit(Throw{"failed"});
    CHECK(future.Wait() == Status::kFailed);
    CHECK_THROWS_WITH_AS(future.Get(), "failed", std::runtime_error);
    CHECK_THROWS_AS(future.Get(), std::logic_error);
  }
  pool.Release();
  CHECK(errors.Items().empty());
  CHECK(pool.Stats().failed == 1);
}

TEST_CASE("P8: the exception of a future that is dropped unread is reported once") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  SUBCASE("before the job runs") {
    const Blocker blocker(pool);
    static_cast<void>(pool.Submit(Throw{"unread"}));
  }
  SUBCASE("after Wait") { CHECK(pool.Submit(Throw{"unread"}).Wait() == Status::kFailed); }
  SUBCASE("by assignment") {
    auto future = pool.Submit(Throw{"unread"});
    future.Wait();
    future = pool.Submit(Return{1});
  }
  pool.WaitIdle();
  CHECK(errors.Items() == Strings{"unread"});
}

TEST_CASE("P8: a future dropped just as its job throws is reported once") {
  ErrorLog errors;
  Pool pool({.workers = 2, .queue_capacity = 0, .on_error = errors.Hook()});
  for (int i = 0; i < 1000; ++i) static_cast<void>(pool.Submit(Throw{"unread"}));
  pool.WaitIdle();
  CHECK(errors.Items().size() == 1000);
}

TEST_CASE("P6 P8: after Release, an exception that nobody read goes to stderr and to no hook") {
  ErrorLog errors;
  std::optional<Pool> pool(Options{.workers = 1, .on_error = errors.Hook()});
  auto future = pool->Submit(Throw{"late"});
  SUBCASE("released") { pool->Release(); }
  SUBCASE("destroyed") { pool.reset(); }
  CHECK(StderrOf([&] { future = {}; }).find("late") != std::string::npos);
  CHECK(errors.Items().empty());
}

TEST_CASE("A future may outlive its pool") {
  Future<int> value;
  Future<int> cancelled;
  {
    Pool pool(1, 2);
    const Blocker blocker(pool);
    value = pool.Submit(Return{7});
    cancelled = pool.Submit(Return{8});
    cancelled.Cancel();
  }
  CHECK(value.Ready());
  CHECK_FALSE(value.Cancel());
  CHECK(value.Get() == 7);
  CHECK(ErrorFrom([&] { cancelled.Get(); }) == Status::kCancelled);
}

TEST_CASE("The destructor neither waits nor cancels, and an unread value is destroyed") {
  const auto value = std::make_shared<int>();
  Pool pool(1, 1);
  Blocker blocker(pool);
  static_cast<void>(pool.Submit([&](const std::stop_token& token) {
    CHECK_FALSE(token.stop_requested());
    return std::shared_ptr(value);
  }));
  blocker.Open();
  pool.Release();
  CHECK(pool.Stats().succeeded == 2);
  CHECK(value.use_count() == 1);
}

TEST_CASE("Cancelling a queued job drops it, and gives its slot to a blocked pusher") {
  Fate fate;
  Pool pool(1, 1);
  const Blocker blocker(pool);
  auto future = pool.Submit(Probe(fate));
  Background pusher([&] { return pool.JobQueue().Push(Nothing{}); });
  CHECK(AwaitBlockedPushers(pool, 1));
  CHECK(future.Cancel());
  CHECK(future.Wait() == Status::kCancelled);
  CHECK(fate.DroppedAs(Status::kCancelled));
  CHECK(pusher.Join() == Status::kOk);
  CHECK(future.Cancel());
  CHECK(pool.Stats().dropped == 1);
}

TEST_CASE("Cancelling a running job says false, and Wait still waits for it") {
  Gate started;
  Gate may_finish;
  Pool pool(1, 1);
  auto future = pool.Submit([&](const std::stop_token& token) {
    RunUntilStopped{&started}(token);
    may_finish.Wait();
    return 7;
  });
  started.Wait();
  CHECK_FALSE(future.Cancel());
  CHECK(future.Wait(kSoon) == Status::kTimeout);
  may_finish.Open();
  CHECK(future.Get() == 7);
}

TEST_CASE("P3: a million cancels behind a stuck worker each free a slot, and reorder nothing") {
  const int rounds = Rounds(1'000'000);
  std::vector<int> order;
  Pool pool(1, 11);
  Blocker blocker(pool);
  int cancelled = 0;
  for (int survivor = 0; survivor < 10; ++survivor) {
    pool.JobQueue().Push(VoidJob([&order, survivor] { order.push_back(survivor); }));
    for (int i = 0; i < rounds / 10; ++i) {
      auto future = pool.Submit(Nothing{}, {.wait = 0s});
      if (future.Cancel() && future.Wait() == Status::kCancelled) ++cancelled;
    }
  }
  CHECK(cancelled == rounds);
  CHECK(pool.JobQueue().Size() == 10);
  blocker.Open();
  pool.WaitIdle();
  CHECK(order == Iota(10));
}

TEST_CASE("P3: cancelling the job at the front reorders nothing, with or without one behind it") {
  for (const bool alone : {false, true}) {
    std::vector<int> order;
    const auto record = [&](int n) { return VoidJob([&order, n] { order.push_back(n); }); };
    Pool pool(1, 4);
    Blocker blocker(pool);
    auto front = pool.Submit(record(-1));
    if (!alone) pool.JobQueue().Push(record(0));
    CHECK(front.Cancel());
    if (alone) pool.JobQueue().Push(record(0));
    CHECK(pool.JobQueue().PushMany(std::vector{record(1), record(2)}).accepted == 2);
    blocker.Open();
    pool.WaitIdle();
    CHECK(order == Iota(3));
  }
}

TEST_CASE("A cancel that races with the job has exactly one outcome") {
  Pool pool(2, 2);
  for (int round = 0; round < 2000; ++round) {
    Fate fate;
    std::stop_source stop;
    auto future = pool.Submit(Probe(fate), {.stop = stop.get_token()});
    for (int delay = 0; delay < round % 50; ++delay) static_cast<void>(pool.Running());
    if (round % 2 == 0) stop.request_stop();
    const bool never_starts = future.Cancel();
    const bool dropped = future.Wait() == Status::kCancelled;
    REQUIRE((dropped || !never_starts));
    REQUIRE((dropped ? fate.DroppedAs(Status::kCancelled) : fate.RanOnce()));
  }
  CheckBooks(pool);
}

TEST_CASE("start_by limits when a job starts, not how long it runs") {
  TestClock clock;
  Pool pool({.workers = 1, .queue_capacity = 1, .clock = &clock});
  const JobWithToken job = [&](const std::stop_token& token) {
    pool.Submit(Nothing{}, {.start_after = 2min}).Wait();
    CHECK_FALSE(token.stop_requested());
  };
  const Future<void> future = pool.Submit(job, {.start_by = 1min});
  clock.Advance(2min);
  CHECK(future.Wait(0s) == Status::kOk);
}

}  // namespace
}  // namespace jobpool::test
