// SingleFlight: one job for all who ask for a key at the same time.
#include <atomic>
#include <memory>
#include <optional>

#include "api/sharing.hpp"

namespace jobpool::test::sharing {
namespace {

// All keys collide, and each copy can be counted.
struct CountedKey {
  bool operator==(const CountedKey& other) const { return id == other.id; }
  int id;
  std::shared_ptr<int> copies;
};
struct SameHash {
  std::size_t operator()(const CountedKey& /*key*/) const { return 1; }
};

TEST_CASE("Callers share the job of a key until it has ended, and then nothing is kept") {
  Pool pool(1);
  Pool other(1);
  SingleFlight<CountedKey, int, SameHash> flights;
  const auto copies = std::make_shared<int>();
  Blocker blocker(pool);
  const SharedFuture<int> first = flights.Submit(pool, {1, copies}, Return{10});
  const SharedFuture<int> apart = flights.Submit(pool, {2, copies}, Return{20});
  const SharedFuture<int> joined = flights.Submit(other, {1, copies}, Return{11});
  CHECK(copies.use_count() == 3);
  blocker.Open();
  CHECK(&joined.Get() == &first.Get());
  CHECK(apart.Get() == 20);
  CHECK(copies.use_count() == 1);
  CHECK(flights.Submit(pool, {1, copies}, Return{12}).Get() == 12);
}

TEST_CASE("A flight may be void or a task, and may outlive its SingleFlight") {
  Pool pool(1);
  Promise<int> promise(pool);
  Future<int> input = promise.GetFuture();
  std::optional<SingleFlight<std::string, void>> flights(std::in_place);
  const auto task = [&]() -> Task<> { co_await input; };
  const SharedFuture<void> first = flights->Submit(pool, "key", task);
  RunInside(pool, Nothing());
  Fate fate;
  Probe unused(fate);
  const SharedFuture<void> second = flights->Submit(pool, "key", std::move(unused));
  CHECK(unused.Intact());  // NOLINT(bugprone-use-after-move)
  flights.reset();
  promise.Set(1);
  CHECK(second.Wait() == Status::kOk);
}

TEST_CASE("After a flight has thrown, been dropped or been refused, the next call starts afresh") {
  Pool pool(1);
  SingleFlight<int, int> flights;
  SUBCASE("thrown") {
    Blocker blocker(pool);
    const SharedFuture<int> first = flights.Submit(pool, 1, Throw{"oops"});
    const SharedFuture<int> second = flights.Submit(pool, 1, Return{1});
    blocker.Open();
    CHECK_THROWS_WITH(first.Get(), "oops");
    CHECK_THROWS_WITH(second.Get(), "oops");
  }
  SUBCASE("dropped") {
    const Blocker blocker(pool);
    const SharedFuture<int> cleared = flights.Submit(pool, 1, Return{1});
    pool.Clear();
    CHECK(cleared.Wait() == Status::kCancelled);
  }
  SUBCASE("refused") {
    pool.Release();
    CHECK(flights.Submit(pool, 1, Return{1}).Wait() == Status::kClosed);
    pool.Reboot();
  }
  CHECK(flights.Submit(pool, 1, Return{2}).Get() == 2);
}

TEST_CASE("A caller that joins a flight whose job cannot be copied gets that exception") {
  struct CopiedBadly {
    explicit CopiedBadly(VoidJob action) : before(std::move(action)) {}
    CopiedBadly(const CopiedBadly& other) { other.before(), throw std::runtime_error("copy"); }
    int operator()() const { return 1; }
    VoidJob before;
  };
  Pool pool(1);
  SingleFlight<int, int> flights;
  Future<int> joined;
  const CopiedBadly job([&] { joined = flights.Submit(pool, 1, Return{2}).Then(Twice); });
  CHECK_THROWS_WITH(flights.Submit(pool, 1, job), "copy");
  CHECK_THROWS_WITH(joined.Get(), "copy");
  CHECK(flights.Submit(pool, 1, Return{3}).Get() == 3);
}

TEST_CASE("One caller's token or Cancel leaves a flight to the other, and both cancel it") {
  Pool pool(1);
  SingleFlight<int, int> flights;
  Blocker blocker(pool);
  std::stop_source leader;
  const SharedFuture<int> first = flights.Submit(pool, 1, Return{1}, {.stop = leader.get_token()});
  Future<int> second = flights.Submit(pool, 1, Return{2}).Then(Twice);
  SUBCASE("the one that submitted") {
    leader.request_stop();
    CHECK(first.Wait() == Status::kCancelled);
    blocker.Open();
    CHECK(second.Get() == 2);
  }
  SUBCASE("the one that joined") {
    second.Cancel();
    blocker.Open();
    CHECK(first.Get() == 1);
    CHECK(first.Then(Twice).Get() == 2);
  }
  SUBCASE("both") {
    second.Cancel();
    leader.request_stop();
    CHECK(first.Wait() == Status::kCancelled);
    CHECK(pool.Stats().waiting == 0);
  }
}

TEST_CASE("Nobody joins a flight that is running but has been cancelled") {
  Pool pool(2);
  SingleFlight<int, int> flights;
  Gate started;
  Gate gate;
  const IntJob slow = [&] { return started.Open(), gate.Wait(), 1; };
  Future<int> cancelled = flights.Submit(pool, 1, slow).Then(Twice);
  started.Wait();
  cancelled.Cancel();
  CHECK_FALSE(cancelled.Ready());
  CHECK(flights.Submit(pool, 1, Return{2}).Get() == 2);
  gate.Open();
  CHECK(cancelled.Wait() == Status::kCancelled);
}

TEST_CASE("P7: a flight's job that asks for its own key gets std::logic_error") {
  Pool pool(1);
  SingleFlight<int, int> flights;
  const IntJob waits = [&] { return flights.Submit(pool, 1, Return{1}).Get(); };
  const IntTask awaits = [&]() -> Task<int> {
    const SharedFuture<int> own = flights.Submit(pool, 1, Return{1});
    co_return co_await own;
  };
  CHECK_THROWS_AS(flights.Submit(pool, 1, waits).Get(), std::logic_error);
  CHECK_THROWS_AS(flights.Submit(pool, 1, awaits).Get(), std::logic_error);
}

TEST_CASE("P7: a worker does not wait for a flight whose pusher waits for room") {
  Pool pool(1, 0);
  SingleFlight<int, int> flights;
  Gate gate;
  Future<int> inside =
      pool.Submit(IntJob([&] { return gate.Wait(), flights.Submit(pool, 1, Return{1}).Get(); }));
  Background outside([&] { return flights.Submit(pool, 1, Return{2}).Wait(); });
  REQUIRE(AwaitBlockedPushers(pool, 1));
  gate.Open();
  CHECK(inside.Get() == 1);
  CHECK(outside.Join() == Status::kOk);
}

TEST_CASE("A caller's token ends its wait for room for a flight") {
  Pool pool(1, 0);
  SingleFlight<int, int> flights;
  const Blocker blocker(pool);
  std::stop_source stop;
  Background caller(
      [&] { return flights.Submit(pool, 1, Return{1}, {.stop = stop.get_token()}).Wait(); });
  REQUIRE(AwaitBlockedPushers(pool, 1));
  stop.request_stop();
  CHECK(caller.Join() == Status::kCancelled);
}

TEST_CASE("No two flights of one key run at once, however many threads ask") {
  Pool pool(4, 2);
  SingleFlight<int, int> flights;
  std::atomic<int> running = 0;
  const IntJob job = [&] {
    const int at_once = ++running;
    std::this_thread::yield();
    return --running, at_once;
  };
  InParallel(4, [&](int /*thread*/) {
    for (int i = 0; i < Rounds(2000); ++i) CHECK(flights.Submit(pool, 1, job).Get() == 1);
  });
}

TEST_CASE("Callers that wait for room all join the job of the first that gets some") {
  constexpr std::size_t kCallers = 4;
  Pool pool({.workers = 2, .cost_capacity = 10});
  SingleFlight<int, int> flights;
  Blocker blocker(pool.JobQueue(), 1, {.cost = 10});
  Latch all_have_joined(kCallers);
  std::atomic<int> runs = 0;
  const IntJob job = [&] {
    all_have_joined.Wait();
    return ++runs;
  };
  const std::jthread opener([&] {
    CHECK(AwaitBlockedPushers(pool, kCallers));
    blocker.Open();
  });
  InParallel(kCallers, [&](int /*caller*/) {
    const SharedFuture<int> value = flights.Submit(pool, 1, job, {.cost = 10});
    all_have_joined.CountDown();
    CHECK(value.Get() == 1);
  });
  CHECK(pool.Stats().refused == 0);
}

}  // namespace
}  // namespace jobpool::test::sharing
