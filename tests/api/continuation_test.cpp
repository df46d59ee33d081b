// Then and Catch.
#include <memory>
#include <optional>
#include <stdexcept>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

struct AddOne {
  int operator()(int value) const { return value + 1; }
};
struct Recover {
  int operator()(const std::exception_ptr& error) const {
    try {
      std::rethrow_exception(error);
    } catch (const Error& dropped) {
      return -static_cast<int>(dropped.status());
    } catch (const std::exception&) {
      return 100;
    }
  }
};
using IntStep = std::function<int(int)>;

Future<int> Chain(Future<int> head, int links) {
  for (int i = 0; i < links; ++i) head = std::move(head).Then(AddOne());
  return head;
}

TEST_CASE("Then passes on values that are move-only or void") {
  Pool pool(2);
  int seen = 0;
  Future<int> first = pool.Submit(Return{20});
  Future<int> last = std::move(first)
                         .Then([](int value) { return std::make_unique<int>(value); })
                         .Then([&](std::unique_ptr<int> value) { seen = *value; })
                         .Then([&](const std::stop_token& /*token*/) { return seen + 1; });
  CHECK_FALSE(first.Valid());  // NOLINT(bugprone-use-after-move)
  CHECK(last.Get() == 21);
  CHECK(pool.Stats().accepted == 4);
  CHECK(pool.Running() == 0);
}

TEST_CASE("P13: a continuation is held, passes the bound, and is never called by Then") {
  Pool pool(1, 0);
  Gate gate;
  Future<int> chain = Chain(pool.Submit(IntJob([&] { return gate.Wait(), 0; })), 3);
  CHECK(pool.Stats().held == 3);
  CHECK(pool.Stats().overflowed == 3);
  gate.Open();
  CHECK(chain.Wait() == Status::kOk);
  const IntStep on_a_worker = [](int value) { return WorkerIndex() ? value : -1; };
  CHECK(std::move(chain).Then(on_a_worker).Get() == 3);
}

TEST_CASE("A continuation runs where its input ran, unless it is told where") {
  Pool pool(2);
  Pool other(1);
  Lane lane(pool, {.priority = 3});
  CHECK(Chain(lane.Submit(Return{0}), 2).Get() == 2);
  CHECK(lane.Stats().succeeded == 3);
  CHECK(lane.Submit(Return{0})
            .Then(other, AddOne())
            .Then(AddOne())
            .Then(std::ref(pool), AddOne())
            .Get() == 3);
  CHECK(lane.Stats().succeeded == 4);
  CHECK(other.Stats().succeeded == 2);
  CHECK(pool.Stats().succeeded == 5);
  CHECK(pool.Running() + other.Running() == 0);
}

TEST_CASE("P8: a failure skips each Then, and goes once to Catch, a reader or on_error") {
  ErrorLog errors;
  Pool pool({.workers = 2, .on_error = errors.Hook()});
  CHECK_THROWS_WITH(Chain(pool.Submit(Throw{"read"}), 3).Get(), "read");
  CHECK(pool.Stats().dropped == 3);
  CHECK(Chain(pool.Submit(Throw{"caught"}), 2).Catch(Recover()).Then(AddOne()).Get() == 101);
  CHECK(pool.Submit(Return{7}).Catch(Recover()).Get() == 7);
  Chain(pool.Submit(Throw{"unread"}), 3);
  pool.WaitIdle();
  CHECK(errors.Items() == Strings{"unread"});
  CheckBooks(pool);
}

TEST_CASE("A drop or a refusal passes through Then, and comes to Catch as an Error") {
  Pool pool(1);
  const auto expired = [&] { return pool.Submit(Return{1}, {.start_by = 0s}); };
  CHECK(Chain(expired(), 2).Wait() == Status::kExpired);
  CHECK(expired().Catch(Recover()).Get() == -static_cast<int>(Status::kExpired));
  bool called = false;
  pool.Submit(VoidJob([] { throw 1; }))
      .Catch([&](const std::exception_ptr&) { called = true; })
      .Get();
  CHECK(called);
}

TEST_CASE(
    "P5: a refused continuation ends with its input, and has that one's failure or the reason") {
  Pool pool(1);
  Pool closed(1);
  closed.Close();
  Blocker blocker(pool);
  Future<int> failed = pool.Submit(Throw{"first"}).Then(closed, AddOne());
  Future<int> refused = pool.Submit(Return{1}).Then(closed, AddOne()).Catch(Recover());
  CHECK_FALSE(refused.Ready());
  blocker.Open();
  CHECK_THROWS_WITH(failed.Get(), "first");
  CHECK(refused.Wait() == Status::kClosed);
  CHECK(closed.Stats().refused == 3);
}

TEST_CASE("P6: a drain includes continuations, but Cancel does not wait for another pool's input") {
  Pool pool(1);
  Blocker blocker(pool);
  std::optional<Pool> drained(std::in_place, 1);
  std::optional<Pool> cancelled(std::in_place, 1);
  Future<int> kept = pool.Submit(Return{1}).Then(*drained, AddOne());
  Future<int> dropped = pool.Submit(Return{1}).Then(*cancelled, AddOne());
  cancelled->Cancel();
  cancelled.reset();
  CHECK(drained->Release(kSoon) == Status::kTimeout);
  blocker.Open();
  drained.reset();
  CHECK(kept.Get() == 2);
  CHECK(dropped.Wait() == Status::kCancelled);
}

TEST_CASE("P5: cancelling a future cancels what it waits for, and ends after that") {
  Pool pool(1);
  Pool other(1);
  Latch started(1);
  auto capture = std::make_shared<int>();
  const std::weak_ptr<int> alive = capture;
  Future<int> head = pool.Submit([&, capture = std::move(capture)](const std::stop_token& token) {
    return RunUntilStopped{&started}(token);
  });
  Future<int> chain = Chain(std::move(head), 2).Then(other, AddOne()).Catch(Recover());
  started.Wait();
  CHECK(chain.Cancel());
  CHECK(chain.Wait() == Status::kCancelled);
  CHECK(alive.expired());
  CHECK(pool.Stats().dropped + other.Stats().dropped == 4);
}

TEST_CASE("P7: a waiter runs what its future waits for in its own pool") {
  Pool pool(1);
  Pool other(1);
  RunInside(pool, [&] {
    CHECK(Chain(pool.Submit(Return{0}), 3).Get() == 3);
    CHECK(pool.Submit(Return{0}).Then(other, AddOne()).Get() == 1);
    CHECK(pool.Submit(Return{0}).Then(other, AddOne()).Then(pool, AddOne()).Get() == 2);
    CHECK(Chain(pool.Submit(Return{0}, {.start_after = kSoon}), 1).Get() == 1);
    Lane lane(pool);
    Future<int> in_lane = pool.Submit(Return{0}).Then(lane, AddOne());
    lane.WaitIdle();
    CHECK(in_lane.Ready());
  });
  const IntStep blocks = [&](int value) { return value + Chain(pool.Submit(Return{1}), 1).Get(); };
  CHECK(pool.Submit(Return{1}).Then(blocks).Get() == 3);
}

TEST_CASE("With callers_help, the waiter may run a whole chain") {
  Pool pool({.workers = 1, .callers_help = true});
  const IntStep on_caller = [caller = std::this_thread::get_id()](int count) {
    return count + (std::this_thread::get_id() == caller ? 1 : 0);
  };
  CHECK(
      PollUntil([&] { return pool.Submit(Return{0}).Then(on_caller).Then(on_caller).Get() == 2; }));
}

TEST_CASE("A long chain runs, fails, is cancelled and is abandoned on constant stack") {
  const int links = Rounds(1'000'000);
  ErrorLog errors;
  Pool pool({.workers = 1, .stack_size = std::size_t{128} * 1024, .on_error = errors.Hook()});
  SUBCASE("run by its waiter") {
    RunInside(pool, [&] { CHECK(Chain(pool.Submit(Return{0}), links / 10).Get() == links / 10); });
  }
  SUBCASE("failed, and destroyed unread") {
    pool.Pause();
    Chain(pool.Submit(Throw{"far"}), links);
    pool.Release();
    CHECK(errors.Items() == Strings{"far"});
  }
  SUBCASE("cancelled") {
    RunInside(pool, [&] {
      Future<int> chain = Chain(pool.Submit(Return{0}), links / 10);
      CHECK(chain.Cancel());
      CHECK(chain.Ready());
    });
  }
  pool.WaitIdle();
  CheckBooks(pool);
}

TEST_CASE("Then names what is wrong, and leaves the future with its caller") {
  Pool pool(1);
  CHECK_THROWS_WITH_AS(Future<int>().Then(AddOne()), "jobpool: a future is not valid",
                       std::invalid_argument);
  Future<int> future = pool.Submit(Return{1});
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK_THROWS_AS(std::move(future).Then(IntStep()), std::invalid_argument);
  CHECK(future.Get() == 1);
  CHECK_THROWS_WITH(std::move(future).Catch(Recover()), doctest::Contains("was read"));
  // NOLINTEND(bugprone-use-after-move)
}

}  // namespace
}  // namespace jobpool::test
