// A WhenAll that cancels on an error, and a WhenAny whose failures leave it no way to end.
#include "api/sharing.hpp"

namespace jobpool::test::sharing {
namespace {

constexpr WhenAllOptions kFailFast{.cancel_on_error = true};

TEST_CASE("P5: WhenAll with cancel_on_error stops the rest, waits for them, and has the failure") {
  Pool pool(1);
  Pool other(1);
  Gate started;
  Future<int> running = pool.Submit(RunUntilStopped{&started});
  started.Wait();
  Promise<int> failing(other);
  Promise<int> unset(other);
  SUBCASE("it has failed already") { failing.Fail(Oops()); }
  SUBCASE("it fails later") {}
  auto all =
      WhenAll(VectorOf(std::move(running), failing.GetFuture(), unset.GetFuture()), kFailFast);
  failing.Fail(Oops());
  CHECK_THROWS_WITH(all.Get(), "oops");
  CHECK(unset.Token().stop_requested());
  CHECK(pool.Stats().succeeded == 1);
}

TEST_CASE("WhenAll with cancel_on_error gives the values if nothing fails") {
  Pool pool(1);
  CHECK(WhenAll(VectorOf(pool.Submit(Return{1}), pool.Submit(Return{2})), kFailFast).Get() ==
        Ints{1, 2});
  CHECK(WhenAll(std::vector<Future<void>>(), kFailFast).Ready());
  CHECK_THROWS_WITH(WhenAll(VectorOf(pool.Submit(Throw{"alone"})), kFailFast).Get(), "alone");
}

TEST_CASE(
    "P7: a worker that waits for a WhenAll with cancel_on_error runs nothing after the error") {
  Pool pool(1);
  RunInside(pool, [&] {
    Fate fate;
    Future<void> failing = pool.Submit(VoidJob(Throw{"oops"}));
    auto all = WhenAll(VectorOf(std::move(failing), pool.Submit(Probe(fate))), kFailFast);
    CHECK_THROWS_WITH(all.Get(), "oops");
    CHECK(fate.DroppedAs(Status::kCancelled));
  });
}

TEST_CASE("A deep tree of WhenAll with cancel_on_error needs no stack to fail or be cancelled") {
  Pool pool(1);
  std::vector<Promise<>> promises;
  Future<void> top = promises.emplace_back(pool).GetFuture();
  for (int i = 0; i < LongChain() / 2; ++i) {
    top = WhenAll(VectorOf(std::move(top), promises.emplace_back(pool).GetFuture()), kFailFast);
  }
  SUBCASE("from the bottom") { promises.front() = Promise<>(pool); }
  SUBCASE("from the top") { top.Cancel(); }
  CHECK(top.Wait() == Status::kCancelled);
}

TEST_CASE("P7: a task gets std::logic_error once its WhenAny has only a job of its own key left") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  Promise<int> first(pool);
  Promise<int> second(pool);
  const auto any_of = [](Future<int> one, Future<int> other) {
    return WhenAny(VectorOf(std::move(one), std::move(other))).Then([](First<int> won) {
      return won.value;
    });
  };
  const IntTask task = [&]() -> Task<int> {
    Future<int> inner = any_of(first.GetFuture(), pool.Submit(Return{1}, {.key = 1}));
    Future<int> outer = any_of(second.GetFuture(), std::move(inner));
    co_return co_await outer;
  };
  Future<int> result = pool.Submit(task, {.key = 1});
  RunInside(pool, Nothing());
  SUBCASE("the inner one fails first") { first.Fail(Oops()), second.Fail(Oops()); }
  SUBCASE("the outer one fails first") { second.Fail(Oops()), first.Fail(Oops()); }
  SUBCASE("unless another input wins") {
    first.Fail(Oops());
    second.Set(2);
    CHECK(result.Get() == 2);
    return;
  }
  CHECK_THROWS_WITH(result.Get(), "jobpool: a job waits for a later job of its own key");
}

TEST_CASE("WhenAll with cancel_on_error hears of a failure through Then with no worker free") {
  Pool pool(1);
  Gate started;
  Future<int> running = pool.Submit(RunUntilStopped{&started});
  started.Wait();
  Promise<int> failing(pool);
  SUBCASE("it has failed already") { failing.Fail(Oops()); }
  SUBCASE("it fails later") {}
  auto all =
      WhenAll(VectorOf(std::move(running), failing.GetFuture().Then(Twice).Then(Twice)), kFailFast);
  failing.Fail(Oops());
  CHECK_THROWS_WITH(all.Get(), "oops");
}

}  // namespace
}  // namespace jobpool::test::sharing
