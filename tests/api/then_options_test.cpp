// Then with PushOptions.
#include "api/sharing.hpp"

namespace jobpool::test::sharing {
namespace {

TEST_CASE("P15: a continuation has its own priority, or with 0 its input's without the lane's") {
  Pool pool(1);
  Lane urgent(pool, {.priority = 100});
  Future<void> first = urgent.Submit(Nothing(), {.priority = 5});
  Future<void> second = urgent.Submit(Nothing(), {.priority = 5});
  Blocker blocker(urgent);
  Ints order;
  std::move(first).Then(pool, Append{&order, 1}, {.priority = 1});
  std::move(second).Then(pool, Append{&order, 5}, {.label = "inherits"});
  pool.Push(Append{&order, 3}, {.priority = 3});
  pool.Push(Append{&order, 7}, {.priority = 7});
  blocker.Open();
  pool.WaitIdle();
  CHECK(order == Ints{7, 5, 3, 1});
}

TEST_CASE("P14: a continuation takes its place among its key's jobs when Then is called") {
  Pool pool(2);
  Promise<> promise(pool);
  Ints order;
  Blocker head(pool.JobQueue(), 1, {.key = 1});
  promise.GetFuture().Then(Append{&order, 1}, {.key = 1});
  pool.Push(Append{&order, 2}, {.key = 1});
  SUBCASE("the input ends first") { promise.Set(), head.Open(); }
  SUBCASE("the key passes first") {
    head.Open();
    REQUIRE(PollUntil([&] { return pool.Running() == 0; }));
    promise.Set();
  }
  pool.WaitIdle();
  CHECK(order == Ints{1, 2});
  CheckBooks(pool);
}

TEST_CASE("P16: a continuation waits for its time, unless it is to be skipped") {
  Pool pool(1);
  const auto due = Clock::now() + 5 * kSoon;
  CHECK(pool.Submit(Return{1}).Then(Twice, {.start_after = due}).Get() == 2);
  CHECK(Clock::now() >= due);
  CHECK_THROWS_WITH(pool.Submit(Throw{"oops"}).Then(Twice, {.start_after = kDistant}).Get(),
                    "oops");
  const Future<int> late = pool.Submit(Return{1}).Then(Twice, {.start_after = kDistant});
  pool.Close();
  CHECK(late.Wait() == Status::kClosed);
}

TEST_CASE("P5: a continuation that expires is ready only once its input is") {
  Pool pool(1);
  Promise<int> promise(pool);
  const Future<int> late = promise.GetFuture().Then(Twice, {.start_by = kSoon});
  pool.WaitIdle();
  CHECK_FALSE(late.Ready());
  promise.Set(1);
  CHECK(late.Wait() == Status::kExpired);
}

TEST_CASE("A continuation's token cancels it and its input, even if it has fired already") {
  Pool pool(1);
  Promise<int> promise(pool);
  std::stop_source stop;
  SUBCASE("before") { stop.request_stop(); }
  SUBCASE("after") {}
  const Future<int> future = promise.GetFuture().Then(Twice, {.stop = stop.get_token()});
  stop.request_stop();
  CHECK(future.Wait() == Status::kCancelled);
  CHECK(promise.Token().stop_requested());
}

TEST_CASE("A continuation has a label and a time limit, and never waits for room") {
  Log<std::string> labels;
  const auto note = [&](const JobEnd& end) { labels.Add(std::string(end.label)); };
  Pool pool({.workers = 1, .queue_capacity = 0, .on_job_end = note});
  Gate started;
  const PushOptions options{.wait = 0s, .time_limit = kSoon, .label = "second"};
  pool.Submit(Nothing()).Share().Then(RunUntilStopped{&started}, options).Get();
  CHECK(labels.Items() == Strings{"", "second"});

  Future<int> input = pool.Submit(Return{1});
  const std::string too_long(kLongestLabel + 1, 'x');
  CHECK(RejectsField("label", [&] { std::move(input).Then(Twice, {.label = too_long}); }));
  CHECK(input.Get() == 1);
}

TEST_CASE("P7: a task that awaits a job behind its own keyed continuation gets std::logic_error") {
  Pool pool(2);
  const Blocker head(pool.JobQueue(), 1, {.key = 1});
  Gate gate;
  const IntTask task = [&]() -> Task<int> {
    gate.Wait();
    Future<int> behind = pool.Submit(Return{1}, {.key = 1});
    co_return co_await behind;
  };
  const SharedFuture<int> awaiter = pool.Submit(task).Share();
  awaiter.Then(Twice, {.key = 1});
  gate.Open();
  CHECK_THROWS_AS(awaiter.Get(), std::logic_error);
}

}  // namespace
}  // namespace jobpool::test::sharing
