// Finally and Flatten, which pass on another future's outcome.
#include <memory>

#include "api/sharing.hpp"

namespace jobpool::test::sharing {
namespace {

using Statuses = std::vector<Status>;
using Nested = std::function<Future<int>()>;

struct NoteStatus {
  void operator()(Status status) const { seen->push_back(status); }
  Statuses* seen;
};

TEST_CASE("Finally passes on a value after a call in the job's lane") {
  Pool pool(1);
  Lane lane(pool);
  Statuses seen;
  auto boxed = lane.Submit([] { return std::make_unique<int>(1); }).Finally(NoteStatus{&seen});
  lane.Submit(Nothing()).Finally(NoteStatus{&seen});
  lane.WaitIdle();
  CHECK(seen == Statuses{Status::kOk, Status::kOk});
  CHECK(lane.Stats().succeeded == 4);
  CHECK(*boxed.Get() == 1);
  RunInside(pool, [&] { CHECK(pool.Submit(Return{2}).Finally(NoteStatus{&seen}).Get() == 2); });
}

TEST_CASE("P1: Finally is called once and keeps the outcome, however the job ends") {
  Pool pool(1);
  Blocker blocker(pool);
  Statuses seen;
  const auto finally = [&](Future<int> job) { return std::move(job).Finally(NoteStatus{&seen}); };
  Future<int> future;
  Status expected = Status::kCancelled;
  SUBCASE("it throws") {
    future = finally(pool.Submit(Throw{"oops"}));
    expected = Status::kFailed;
  }
  SUBCASE("it expires") {
    future = finally(pool.Submit(Return{1}, {.start_by = kSoon, .start_after = kDistant}));
    expected = Status::kExpired;
  }
  SUBCASE("it is cancelled") {
    future = finally(pool.Submit(Return{1}));
    CHECK(future.Cancel());
    CHECK(future.Ready());
  }
  SUBCASE("the pool is cancelled") {
    future = finally(pool.Submit(Return{1}));
    pool.Cancel();
  }
  SUBCASE("it is refused") {
    pool.Close();
    future = finally(pool.Submit(Return{1}));
    expected = Status::kClosed;
  }
  SUBCASE("only the call is refused") {
    future = pool.Submit(Return{1});
    pool.Close();
    future = finally(std::move(future));
    expected = Status::kOk;
  }
  SUBCASE("its promise is destroyed") { future = finally(Promise<int>(pool).GetFuture()); }
  blocker.Open();
  CHECK(future.Wait() == expected);
  CHECK(seen == Statuses{expected});
  if (expected == Status::kFailed) CHECK_THROWS_WITH(future.Get(), "oops");
}

TEST_CASE("P5: a Finally that is cancelled still waits for the job, and passes on its failure") {
  Pool pool(1);
  Gate started;
  Gate gate;
  Statuses seen;
  const IntJob job = [&] { return started.Open(), gate.Wait(), Throw{"oops"}(); };
  Future<int> future = pool.Submit(job).Finally(NoteStatus{&seen});
  started.Wait();
  CHECK_FALSE(future.Cancel());
  CHECK(seen.empty());
  gate.Open();
  CHECK_THROWS_WITH(future.Get(), "oops");
  CHECK(seen == Statuses{Status::kFailed});
}

TEST_CASE("P8: what Finally throws replaces a value, and otherwise goes to on_error") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  Future<int> good = pool.Submit(Return{1});
  Future<int> bad = pool.Submit(Throw{"job"});
  Blocker blocker(pool);
  const auto fail = [](Status /*status*/) { throw std::runtime_error("cleanup"); };
  good = std::move(good).Finally(fail);
  bad = std::move(bad).Finally(fail);
  SUBCASE("in a job") { blocker.Open(); }
  SUBCASE("when that is dropped") { pool.Clear(); }
  CHECK_THROWS_WITH(good.Get(), "cleanup");
  CHECK_THROWS_WITH(bad.Get(), "job");
  CHECK(errors.Items() == Strings{"cleanup"});
}

TEST_CASE("Finally has the context of its caller, even if its job is dropped") {
  static thread_local std::shared_ptr<const void> current;
  const ContextHooks hooks{[] { return current; },
                           [](std::shared_ptr<const void> next) { current = std::move(next); }};
  Pool pool({.workers = 1, .context = hooks});
  const Blocker blocker(pool);
  Future<int> future = pool.Submit(Return{1});
  const std::shared_ptr<const void> own = current = std::make_shared<int>();
  future = std::move(future).Finally([&](Status /*status*/) { CHECK(current == own); });
  current = nullptr;
  CHECK(future.Cancel());
  CHECK(own.use_count() == 1);
}

TEST_CASE("Finally and Flatten reject a future that is not valid, and an empty function") {
  Pool pool(1);
  CHECK_THROWS_AS(Future<int>().Finally(NoteStatus{}), std::invalid_argument);
  CHECK_THROWS_AS(Future<Future<int>>().Flatten(), std::invalid_argument);
  CHECK_THROWS_AS(pool.Submit(Return{1}).Finally(std::function<void(Status)>()),
                  std::invalid_argument);
  Future<int> hollow = pool.Submit(Nested([] { return Future<int>(); })).Flatten();
  CHECK_THROWS_AS(hollow.Get(), std::invalid_argument);
}

TEST_CASE("Flatten has the outer job's failure, or else the inner one's outcome") {
  Pool pool(1);
  Pool other(1);
  const auto flat = [&](const Nested& outer) { return pool.Submit(outer).Flatten(); };
  CHECK(flat([&] { return other.Submit(Return{3}); }).Get() == 3);
  CHECK_THROWS_WITH(flat([&] { return pool.Submit(Throw{"inner"}); }).Get(), "inner");
  CHECK_THROWS_WITH(flat([]() -> Future<int> { throw std::runtime_error("outer"); }).Get(),
                    "outer");
  CHECK(flat([&] { return Promise<int>(pool).GetFuture(); }).Wait() == Status::kCancelled);
  pool.Submit([&] { return pool.Submit(Nothing()); }).Flatten().Get();
  const auto box = [] { return std::make_unique<int>(4); };
  CHECK(*pool.Submit([&] { return pool.Submit(box); }).Flatten().Get() == 4);
}

TEST_CASE("P7: the only worker runs the inner job of a Flatten that it is asleep on") {
  Pool pool(1);
  Pool other(1);
  Gate waiting;
  const Nested outer = [&] { return waiting.Wait(), pool.Submit(Return{5}); };
  RunInside(pool, [&] {
    Future<int> flat = other.Submit(outer).Flatten();
    // The worker finds this job only once it has looked at the Flatten.
    Future<void> open = pool.Submit(VoidJob([&] { waiting.Open(); }));
    CHECK(std::get<0>(WhenAll(std::move(flat), std::move(open)).Get()) == 5);
  });
}

TEST_CASE("Cancelling a Flatten cancels the inner future, whenever that appears") {
  Pool pool(1);
  Promise<int> inner(pool);
  Gate started;
  Gate gate;
  const Nested outer = [&] { return started.Open(), gate.Wait(), inner.GetFuture(); };
  Future<int> flat = pool.Submit(outer).Flatten();
  started.Wait();
  SUBCASE("before") {
    CHECK_FALSE(flat.Cancel());
    gate.Open();
  }
  SUBCASE("after") {
    gate.Open();
    pool.WaitIdle();
    CHECK(flat.Cancel());
  }
  CHECK(flat.Wait() == Status::kCancelled);
  CHECK(inner.Token().stop_requested());
}

TEST_CASE("P7: a keyed task whose Flatten turns out to need its key gets std::logic_error") {
  Pool pool(1);
  Promise<Future<int>> outer(pool);
  Future<int> flat = outer.GetFuture().Flatten();
  const IntTask task = [&]() -> Task<int> { co_return co_await flat; };
  Future<int> result = pool.Submit(task, {.key = 7});
  RunInside(pool, Nothing());
  outer.Set(pool.Submit(Return{1}, {.key = 7}));
  CHECK_THROWS_WITH(result.Get(), "jobpool: a job waits for a later job of its own key");
}

TEST_CASE("Long chains of Finally and Flatten need no stack") {
  Pool pool(1);
  Promise<int> first(pool);
  Future<int> last = first.GetFuture();
  int calls = 0;
  for (int i = 0; i < LongChain() / 2; ++i) {
    Promise<Future<int>> outer(pool);
    outer.Set(std::move(last).Finally([&calls](Status /*status*/) { ++calls; }));
    last = outer.GetFuture().Flatten();
  }
  SUBCASE("to end") { first.Set(1); }
  SUBCASE("to be cancelled") { last.Cancel(); }
  last.Wait();
  CHECK(calls == LongChain() / 2);
}

}  // namespace
}  // namespace jobpool::test::sharing
