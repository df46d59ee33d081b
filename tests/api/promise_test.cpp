// Promise: a future that any thread completes.
#include <jobpool/testing.hpp>
#include <memory>
#include <mutex>
#include <optional>

#include "api/sharing.hpp"

namespace jobpool::test::sharing {
namespace {

struct ThrowsWhenMoved {
  ThrowsWhenMoved() = default;
  // NOLINTNEXTLINE(performance-noexcept-move-constructor,bugprone-exception-escape)
  ThrowsWhenMoved(ThrowsWhenMoved&& /*other*/) { throw std::runtime_error("moved"); }
};

TEST_CASE("A promise completes its future once, with a value, with nothing or with an exception") {
  Pool pool(1);
  Promise<std::unique_ptr<int>> boxed(pool);
  Future<std::unique_ptr<int>> box = boxed.GetFuture();
  CHECK(box.Wait(0s) == Status::kTimeout);
  CHECK(boxed.Set(std::make_unique<int>(7)));
  CHECK_FALSE(boxed.Set(nullptr));
  CHECK_FALSE(boxed.Fail(Oops()));
  CHECK_FALSE(box.Cancel());
  CHECK_FALSE(boxed.Token().stop_requested());
  CHECK(*box.Get() == 7);

  Promise<> signal(pool);
  CHECK(signal.Set());
  CHECK(signal.GetFuture().Wait() == Status::kOk);

  Promise<int> failing(pool);
  CHECK(failing.Fail(Oops()));
  CHECK_THROWS_WITH(failing.GetFuture().Then(Twice).Get(), "oops");

  Promise<ThrowsWhenMoved> awkward(pool);
  CHECK(awkward.Set({}));
  CHECK_THROWS_WITH(awkward.GetFuture().Get(), "moved");
}

TEST_CASE("A promise rejects a second GetFuture, a null exception and use after a move") {
  Pool pool(1);
  Promise<int> promise(pool);
  Future<int> future = promise.GetFuture();
  CHECK_THROWS_WITH_AS(promise.GetFuture(), "jobpool: GetFuture was called twice",
                       std::logic_error);
  CHECK_THROWS_AS(promise.Fail(nullptr), std::invalid_argument);
  Promise<int> moved = std::move(promise);
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  CHECK_THROWS_WITH(promise.Set(1), "jobpool: this Promise was moved from");
  CHECK(moved.Set(2));
  CHECK(future.Get() == 2);
}

TEST_CASE("A promise that is destroyed or assigned to unset cancels its future") {
  Pool pool(1);
  Future<int> doubled = Promise<int>(pool).GetFuture().Then(Twice);
  CHECK(doubled.Wait() == Status::kCancelled);
  Promise<> promise(pool);
  const Future<void> future = promise.GetFuture();
  promise = Promise<>(pool);
  CHECK(future.Wait(0s) == Status::kCancelled);
}

TEST_CASE("A promise is no job, and its continuations go to its lane") {
  Pool pool(1);
  Lane lane(pool);
  Promise<int> promise(lane);
  CHECK(lane.WaitIdle() == Status::kOk);
  CHECK(pool.WaitIdle() == Status::kOk);
  Future<int> doubled = promise.GetFuture().Then(Twice);
  const std::jthread setter([&] { promise.Set(4); });
  CHECK(doubled.Get() == 8);
  CHECK(lane.Stats().accepted == 1);
  CheckBooks(lane);
}

TEST_CASE("Cancelling whatever follows a promise fires its token, and then ends it") {
  Pool pool(1);
  Pool other(1);
  Promise<int> promise(pool);
  Future<int> future = promise.GetFuture();
  Future<int> last;
  SUBCASE("its own future") { last = std::move(future); }
  SUBCASE("a continuation in another pool") { last = std::move(future).Then(other, Twice); }
  SUBCASE("a task") {
    last = pool.Submit(IntTask([&]() -> Task<int> { co_return co_await future; }));
    RunInside(pool, Nothing());
  }
  bool was_refused = false;
  const OnStop on_stop(promise.Token(), [&] { was_refused = !promise.Set(1); });
  last.Cancel();
  CHECK(was_refused);
  CHECK(last.Wait() == Status::kCancelled);
}

TEST_CASE("P6: closing or cancelling a pool or a lane ends its promises, and no others") {
  Pool pool(1);
  Pool other(1);
  std::optional<Lane> lane(std::in_place, pool);
  Promise<int> promise(*lane);
  Promise<int> of_pool(pool);
  Promise<int> of_other(other);
  const Future<int> doubled = promise.GetFuture().Then(Twice);
  Status expected = Status::kClosed;
  SUBCASE("Lane::Close") { lane->Close(); }
  SUBCASE("~Lane") { lane.reset(); }
  SUBCASE("Lane::Cancel") { lane->Cancel(), expected = Status::kCancelled; }
  SUBCASE("Pool::Close") { pool.Close(); }
  SUBCASE("Pool::Release") { pool.Release(); }
  SUBCASE("Pool::Cancel") { pool.Cancel(), expected = Status::kCancelled; }
  CHECK(promise.Token().stop_requested());
  CHECK_FALSE(promise.Set(1));
  CHECK(doubled.Wait() == expected);
  CHECK(of_pool.Set(1) == !pool.IsClosed());
  CHECK(of_other.Set(1));
}

TEST_CASE("A promise of a closed pool is closed, and one made after Reboot is not") {
  Pool pool(1);
  Promise<int> before(pool);
  pool.Release();
  Promise<int> between(pool);
  CHECK(between.Token().stop_requested());
  pool.Reboot();
  Promise<int> after(pool);
  CHECK(before.GetFuture().Wait() == Status::kClosed);
  CHECK(between.GetFuture().Wait() == Status::kClosed);
  CHECK(after.Set(1));
  CHECK(after.GetFuture().Then(Twice).Get() == 2);
}

TEST_CASE("A promise may outlive its pool and its lane") {
  std::optional<Promise<int>> promise;
  {
    Pool pool(1);
    Lane lane(pool);
    promise.emplace(lane);
  }
  CHECK_FALSE(promise->Set(1));
  CHECK(promise->GetFuture().Then(Twice).Wait() == Status::kClosed);
}

TEST_CASE("P16: Release with a deadline waits for a promise that is followed, and for no other") {
  Pool pool(1);
  Pool other(1);
  Promise<int> followed(pool);
  Promise<int> ignored(pool);
  Future<int> doubled;
  SUBCASE("in its own pool") { doubled = followed.GetFuture().Then(Twice); }
  SUBCASE("in another pool") { doubled = followed.GetFuture().Then(other, Twice); }
  SUBCASE("through a shared future") { doubled = followed.GetFuture().Share().Then(other, Twice); }
  Background release([&] { return pool.Release(kDistant); });
  CHECK(PollUntil([&] { return ignored.Token().stop_requested(); }));
  CHECK(pool.Release(kSoon) == Status::kTimeout);
  CHECK(followed.Set(2));
  CHECK(release.Join() == Status::kOk);
  CHECK(doubled.Get() == 4);
}

TEST_CASE("P16: a followed promise is closed at the deadline of Release") {
  Pool pool(1);
  Promise<int> promise(pool);
  const Future<int> doubled = promise.GetFuture().Then(Twice);
  const auto deadline = Clock::now() + 5 * kSoon;
  SUBCASE("from outside") { pool.Release(deadline); }
  SUBCASE("from inside, which does not wait") {
    RunInside(pool, [&] { pool.Release(deadline); });
  }
  CHECK(doubled.Wait() == Status::kClosed);
  CHECK(Clock::now() >= deadline);
  CHECK(promise.Token().stop_requested());
}

TEST_CASE(
    "P16: a drain with a deadline lets a job make promises, and waits only for followed ones") {
  Pool pool(1);
  std::optional<Promise<int>> followed;
  std::optional<Promise<int>> ignored;
  Future<int> doubled;
  RunInside(pool, [&] {
    pool.Release(kDistant);
    ignored.emplace(pool);
    doubled = followed.emplace(pool).GetFuture().Then(Twice);
  });
  CHECK(followed->Set(3));
  CHECK(pool.Release() == Status::kOk);
  CHECK(doubled.Get() == 6);
  CHECK(ignored->GetFuture().Wait() == Status::kClosed);
}

TEST_CASE("P16: the deadline for a followed promise follows a TestClock") {
  TestClock clock;
  Pool pool({.workers = 1, .clock = &clock});
  Promise<int> promise(pool);
  const Future<int> doubled = promise.GetFuture().Then(Twice);
  RunInside(pool, [&] { pool.Release(2h); });
  clock.Advance(1h);
  CHECK_FALSE(doubled.Ready());
  clock.Advance(2h);
  CHECK(doubled.Wait(0s) == Status::kClosed);
}

TEST_CASE("P8: the exception of a promise that nobody reads goes to on_error") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  Promise<int>(pool).Fail(Oops());
  Promise<int> dropped(pool);
  dropped.GetFuture();
  dropped.Fail(Oops());
  CHECK(errors.Items() == Strings{"oops", "oops"});
}

TEST_CASE(
    "A promise may be set under a mutex that its coroutine takes, which goes on on a worker") {
  Pool pool(1);
  std::mutex mutex;
  Promise<int> promise(pool);
  Gate resumed;
  AwaitThenCall(promise.GetFuture(), [&] {
    const std::lock_guard lock(mutex);
    CHECK(WorkerIndex().has_value());
    resumed.Open();
  });
  {
    const std::lock_guard lock(mutex);
    promise.Set(1);
  }
  resumed.Wait();
  pool.WaitIdle();
}

TEST_CASE(
    "P7: a promise may be set under a mutex that a loser's callback takes, with no worker free") {
  Pool pool(1);
  std::mutex mutex;
  Promise<int> winner(pool);
  Promise<int> loser(pool);
  bool was_told = false;
  const OnStop on_stop(loser.Token(), [&] {
    const std::lock_guard lock(mutex);
    was_told = true;
  });
  Future<First<int>> any = WhenAny(VectorOf(winner.GetFuture(), loser.GetFuture()));
  Future<int> waiter = pool.Submit(IntJob([&] { return any.Get().value; }));
  {
    const std::lock_guard lock(mutex);
    winner.Set(5);
  }
  CHECK(waiter.Get() == 5);
  CHECK(was_told);
}

TEST_CASE("A promise that is set while it is cancelled and closed has one outcome") {
  for (int round = 0; round < Rounds(200); ++round) {
    Pool pool(1);
    Promise<int> promise(pool);
    Future<int> future = promise.GetFuture();
    bool was_set = false;
    bool was_cancelled = false;
    InParallel(3, [&](int role) {
      if (role == 0) was_set = promise.Set(1);
      if (role == 1) was_cancelled = future.Cancel();
      if (role == 2) pool.Close();
    });
    REQUIRE((future.Wait() == Status::kOk) == was_set);
    REQUIRE(was_cancelled != was_set);
    REQUIRE(promise.Token().stop_requested() != was_set);
  }
}

TEST_CASE("Promises whose callbacks cancel the pool need no stack") {
  Pool pool(1);
  const auto cancel = [&pool] { pool.Cancel(); };
  using Callback = OnStop<std::remove_const_t<decltype(cancel)>>;
  std::vector<Promise<>> promises;
  std::vector<std::unique_ptr<Callback>> callbacks;
  for (int i = 0; i < LongChain(); ++i) {
    callbacks.push_back(std::make_unique<Callback>(promises.emplace_back(pool).Token(), cancel));
  }
  pool.Cancel();
  CHECK(promises.back().GetFuture().Wait(0s) == Status::kCancelled);
}

}  // namespace
}  // namespace jobpool::test::sharing
