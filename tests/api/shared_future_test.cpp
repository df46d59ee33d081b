// SharedFuture: one outcome for many readers.
#include <memory>

#include "api/sharing.hpp"

namespace jobpool::test::sharing {
namespace {

IntTask ReaderOf(SharedFuture<int> shared) {
  return
      [input = std::move(shared)]() mutable -> Task<int> { co_return co_await std::move(input); };
}

TEST_CASE("Every reader of a shared future sees the same value, which need not be copyable") {
  using Box = std::unique_ptr<int>;
  Pool pool(1);
  Pool other(1);
  Promise<Box> promise(pool);
  const SharedFuture<Box> shared = promise.GetFuture().Share();
  const auto address = [](const Box& box) { return &box; };
  const auto await = [&]() -> Task<const Box*> { co_return &co_await shared; };
  auto early = VectorOf(shared.Then(address), shared.Then(other, address), pool.Submit(await));
  CHECK_FALSE(shared.Ready());
  CHECK(shared.Wait(0s) == Status::kTimeout);
  promise.Set(std::make_unique<int>(3));
  CHECK(*shared.Get() == 3);
  for (Future<const Box*>& reader : early) CHECK(reader.Get() == &shared.Get());
  CHECK(shared.Then(address).Get() == &SharedFuture<Box>(shared).Get());
  CHECK(other.Submit(await).Get() == &shared.Get());
}

TEST_CASE("A shared future may be void, refused or empty") {
  Pool pool(1);
  const SharedFuture<void> done = pool.Submit(Nothing()).Share();
  done.Get();
  CHECK(done.Then(Return{2}).Get() == 2);
  CHECK(pool.Submit([&]() -> Task<> { co_await done; }).Wait() == Status::kOk);
  CHECK(WhenAll(std::vector<Future<void>>()).Share().Then(pool, Return{1}).Get() == 1);

  pool.Close();
  const SharedFuture<int> refused = pool.Submit(Return{1}).Share();
  CHECK(ErrorFrom([&] { refused.Get(); }) == Status::kClosed);
  CHECK(refused.Then(Twice).Wait() == Status::kClosed);

  const SharedFuture<int> empty;
  CHECK_FALSE(empty.Valid());
  CHECK_THROWS_AS(empty.Get(), std::logic_error);
  CHECK_THROWS_AS(empty.Then(Twice), std::logic_error);
  CHECK_THROWS_AS(Future<int>().Share(), std::invalid_argument);
}

TEST_CASE("P5: a shared value is destroyed with its last reader") {
  Pool pool(1);
  bool is_destroyed = false;
  Gate gate;
  auto shared = pool.Submit([&] { return OnDestruction([&] { is_destroyed = true; }); }).Share();
  Future<void> reader = shared.Then([&](const std::shared_ptr<void>&) { gate.Wait(); });
  shared = {};
  CHECK_FALSE(is_destroyed);
  gate.Open();
  reader.Get();
  CHECK(is_destroyed);
}

TEST_CASE("P7: all workers wait on one shared future, whose job is still queued") {
  for (const int workers : {1, 4}) {
    Pool pool(static_cast<std::size_t>(workers));
    SharedFuture<int> shared;
    IntJob read;
    SUBCASE("with Get") {
      read = [&] { return shared.Get(); };
    }
    SUBCASE("through Then") {
      read = [&] { return shared.Then(Twice).Get() / 2; };
    }
    SUBCASE("through a task") {
      read = [&] { return pool.Submit(ReaderOf(shared)).Get(); };
    }
    Latch all_busy(static_cast<std::size_t>(workers) + 1);
    Gate queued;
    std::vector<Future<int>> readers(static_cast<std::size_t>(workers));
    for (Future<int>& reader : readers) {
      reader = pool.Submit(IntJob([&] { return all_busy.CountDown(), queued.Wait(), read(); }));
    }
    all_busy.ArriveAndWait();
    shared = pool.Submit(Return{7}).Share();
    queued.Open();
    for (Future<int>& reader : readers) CHECK(reader.Get() == 7);
  }
}

TEST_CASE("Cancelling a reader cancels a shared job only if no other reader is left") {
  Pool pool(1);
  Pool other(1);
  Blocker blocker(pool);
  Fate fate;
  SharedFuture<void> shared = pool.Submit(Probe(fate)).Share();
  Future<int> first = shared.Then(Return{1});
  Future<int> second = shared.Then(other, Return{2});
  CHECK(first.Cancel());
  CHECK(first.Wait() == Status::kCancelled);
  SUBCASE("a continuation is left") {
    shared = {};
    blocker.Open();
    CHECK(second.Get() == 2);
  }
  SUBCASE("a copy is left") {
    second.Cancel();
    CHECK(second.Wait() == Status::kCancelled);
    Future<int> third = shared.Then(Return{3});
    blocker.Open();
    CHECK(third.Get() == 3);
  }
  SUBCASE("none is left") {
    shared = {};
    second.Cancel();
    CHECK(fate.DroppedAs(Status::kCancelled));
  }
}

TEST_CASE("Cancelling the last task that awaits a shared future cancels its job") {
  Pool pool(1);
  Promise<int> promise(pool);
  SharedFuture<int> shared = promise.GetFuture().Share();
  Future<int> first = pool.Submit(ReaderOf(shared));
  Future<int> second = pool.Submit(ReaderOf(std::move(shared)));
  RunInside(pool, Nothing());
  first.Cancel();
  CHECK(first.Wait() == Status::kCancelled);
  CHECK_FALSE(promise.Token().stop_requested());
  second.Cancel();
  CHECK(second.Wait() == Status::kCancelled);
  CHECK(promise.Token().stop_requested());
}

TEST_CASE("A task leaves a shared job to a worker, so that cancelling it does not wait for that") {
  Pool pool(1);
  Gate gate;
  Gate started;
  SharedFuture<int> shared;
  const IntJob slow = [&] { return started.Open(), gate.Wait(), 1; };
  const IntTask reader = [&]() -> Task<int> {
    shared = pool.Submit(slow).Share();
    co_return co_await shared;
  };
  Future<int> task = pool.Submit(reader);
  started.Wait();
  pool.Tune(2);
  task.Cancel();
  CHECK(task.Wait() == Status::kCancelled);
  gate.Open();
  CHECK(shared.Get() == 1);
}

TEST_CASE("P8: a shared exception reaches every reader, and on_error once if nobody read it") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  SharedFuture<int> shared = pool.Submit(Throw{"oops"}).Share();
  shared.Then(Twice);
  shared.Then(Twice).Then(Twice).Share().Then(Twice);
  WhenAll(shared.Then(Twice), shared.Then(Twice));
  Strings expected;
  SUBCASE("nobody reads it") { expected = {"oops"}; }
  SUBCASE("Get") {
    CHECK_THROWS_WITH(shared.Get(), "oops");
    CHECK_THROWS_WITH(shared.Get(), "oops");
  }
  SUBCASE("a chain") { CHECK_THROWS_WITH(shared.Then(Twice).Then(Twice).Get(), "oops"); }
  SUBCASE("a chain that is shared") { CHECK_THROWS_WITH(shared.Then(Twice).Share().Get(), "oops"); }
  SUBCASE("a task") { CHECK_THROWS_WITH(pool.Submit(ReaderOf(shared)).Get(), "oops"); }
  SUBCASE("Catch") {
    const auto check = [](const std::exception_ptr& error) {
      CHECK_THROWS_WITH(std::rethrow_exception(error), "oops");
      return 1;
    };
    CHECK(shared.Then(Twice).Catch(check).Get() == 1);
  }
  shared = {};
  pool.WaitIdle();
  CHECK(errors.Items() == expected);
}

TEST_CASE("A coroutine that awaits a shared future keeps no other reader waiting") {
  Pool pool(2);
  Gate gate;
  Gate done;
  const SharedFuture<int> shared = pool.Submit(IntJob([&] { return gate.Wait(), 4; })).Share();
  Future<int> later;
  AwaitThenCall(shared, [&] {
    CHECK(later.Get() == 8);
    done.Open();
  });
  later = shared.Then(Twice);
  gate.Open();
  done.Wait();
  pool.WaitIdle();
}

TEST_CASE("P7: a task that awaits itself through a shared future gets std::logic_error") {
  Pool pool(1);
  Blocker blocker(pool);
  SharedFuture<int> shared;
  Future<int> behind;
  shared = pool.Submit(IntTask([&]() -> Task<int> { co_return co_await behind; })).Share();
  shared.Then(Twice);
  behind = shared.Then(Twice).Then(Twice);
  blocker.Open();
  CHECK_THROWS_AS(shared.Get(), std::logic_error);
}

TEST_CASE("A long chain of shared futures needs no stack to end, fail or be cancelled") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  Promise<> promise(pool);
  Future<void> last = promise.GetFuture();
  // Each link's continuation is refused, so it ends on the thread that ends its input.
  Lane closed(pool);
  closed.Close();
  for (int i = 0; i < LongChain(); ++i) last = std::move(last).Share().Then(closed, Nothing());
  SUBCASE("Set") { promise.Set(); }
  SUBCASE("Fail") { promise.Fail(Oops()); }
  SUBCASE("Cancel") { last.Cancel(); }
  CHECK(last.Ready());
}

TEST_CASE("P7: a waiter that runs a failing shared job does not drop its other readers' jobs") {
  Pool pool(1);
  std::thread::id dropper;
  RunInside(pool, [&] {
    const SharedFuture<void> shared = pool.Submit(VoidJob(Throw{"oops"})).Share();
    const auto note_dropper = [&] { dropper = std::this_thread::get_id(); };
    const Future<void> other = shared.Then(VoidJob([capture = OnDestruction(note_dropper)] {}));
    CHECK(shared.Wait() == Status::kFailed);
    CHECK(other.Wait() == Status::kFailed);
    CHECK(dropper != std::this_thread::get_id());
  });
}

TEST_CASE("A Then that throws leaves no reader behind") {
  Pool pool(1);
  Promise<int> promise(pool);
  SharedFuture<int> shared = promise.GetFuture().Share();
  const std::string too_long(100'000, 'x');
  CHECK_THROWS_AS(static_cast<void>(shared.Then(Twice, {.label = too_long})),
                  std::invalid_argument);
  Future<int> only_reader = std::exchange(shared, {}).Then(Twice);
  only_reader.Cancel();
  CHECK(promise.Token().stop_requested());
}

TEST_CASE("P7: a task gets std::logic_error for a cycle through any reader of a shared future") {
  Pool pool(1);
  Future<int> last_reader;
  Blocker blocker(pool);
  const IntTask task = [&]() -> Task<int> {
    // The search for a cycle gives up early only if it has more to look at.
    Future<int> chain = std::move(last_reader).Then(Twice).Then(Twice).Then(Twice);
    CHECK_THROWS_AS(co_await chain, std::logic_error);
    co_return 1;
  };
  const SharedFuture<int> shared = pool.Submit(task).Share();
  Future<int> first_reader = shared.Then(Twice);
  last_reader = shared.Then(Twice);
  blocker.Open();
  CHECK(first_reader.Get() == 2);
}

}  // namespace
}  // namespace jobpool::test::sharing
