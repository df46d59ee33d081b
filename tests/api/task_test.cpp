// Task and Sleep. This program is built without optimisation, which the test of the stack needs.
#include <atomic>
#include <jobpool/coroutine.hpp>
#include <jobpool/testing.hpp>
#include <memory>
#include <stdexcept>

#include "api/task_fixtures.hpp"

namespace jobpool::test {
namespace {

Task<int> Depth(int depth) {
  if (depth == 0) co_return 0;
  co_return 1 + co_await Depth(depth - 1);
}
Task<int> SumOfReadyTasks(int count) {
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += co_await Ready(1);
  co_return sum;
}

TEST_CASE("P5: a job that returns a task is one job, and keeps its captures until the task ends") {
  TestClock clock;
  Pool pool({.workers = 2, .clock = &clock});
  auto capture = std::make_shared<int>(5);
  const std::weak_ptr<int> alive = capture;
  auto job = [&pool, capture = std::move(capture)]() -> Task<std::unique_ptr<int>> {
    const int napped = co_await Nap(pool, 1min);
    co_await ResumeOn(pool);
    co_return std::make_unique<int>(*capture + napped + co_await pool.Submit(Return{10}));
  };
  Future<std::unique_ptr<int>> future = pool.Submit(std::move(job));
  clock.Advance(59s);
  CHECK_FALSE(alive.expired());
  clock.Advance(1s);
  CHECK(*future.Get() == 16);
  CHECK(alive.expired());
  CHECK(pool.Stats().accepted == 2);
  CheckBooks(pool);
}

TEST_CASE("A task is run however it was pushed") {
  std::atomic<int> ended = 0;
  Pool pool(1);
  const TaskJob job = [&]() -> Task<int> { co_return ended += co_await Nap(pool, kSoon); };
  pool.Push(job);
  pool.WaitIdle();
  Batch<int> batch(pool);
  batch.Queue(job);
  batch.QueueComplete();
  for (const Result<int>& result : batch.Results()) CHECK(result.Get() == 2);
  CHECK(pool.Submit(Nothing()).Then(job).Get() == 3);
  FuncPool<int> func_pool({.workers = 1},
                          [&](int more) -> Task<> { ended += co_await Ready(more); });
  const int more = 2;
  func_pool.Invoke(more);
  func_pool.Invoke(5);
  func_pool.pool().WaitIdle();
  CHECK(ended == 10);
  const Periodic ticking = Every(pool, kSoon, job);
  CHECK(PollUntil([&] { return ended >= 12; }));
}

TEST_CASE("P8: a task's exception goes to its awaiter, its future, Retry or on_error") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  const TaskJob fails = [&]() -> Task<int> {
    co_return co_await Await(pool.Submit(Throw{"inner"}));
  };
  CHECK_THROWS_WITH(pool.Submit(fails).Get(), "inner");
  CHECK_THROWS_WITH(pool.Submit(Retry(fails, {.first_delay = 0s})).Get(), "inner");
  CHECK(pool.Stats().retried == 2);
  pool.Push(fails);
  pool.WaitIdle();
  CHECK(errors.Items() == Strings{"inner"});
  CHECK_THROWS_AS(pool.Submit(TaskJob([] { return Task<int>(); })).Get(), std::logic_error);
}

TEST_CASE("Awaiting a million ready tasks, or a deep recursion of them, uses constant stack") {
  Pool pool({.workers = 1, .stack_size = std::size_t{128} * 1024});
  CHECK(pool.Submit(TaskJob([] { return SumOfReadyTasks(1'000'000); })).Get() == 1'000'000);
  CHECK(pool.Submit(TaskJob([] { return Depth(20'000); })).Get() == 20'000);
  int sum = 0;
  const auto foreign = [&]() -> Eager {
    for (int i = 0; i < 100'000; ++i) sum += co_await Ready(1);
  };
  RunInside(pool, [&] { foreign(); });
  CHECK(sum == 100'000);
}

TEST_CASE("P13 P14: a suspended task holds its key, but no worker and no place in its lane") {
  Pool pool(1);
  Pool other(1);
  Lane lane(pool, {.name = "strand", .workers = 1});
  Blocker blocker(other);
  const TaskJob task = [&]() -> Task<int> {
    const int value = co_await other.Submit(Return{1});
    co_return RunsIn(pool, "strand") ? value : -1;
  };
  Future<int> suspended = lane.Submit(task, {.key = 1});
  Future<int> behind = lane.Submit(IntJob([&] { return suspended.Ready() ? 2 : -1; }), {.key = 1});
  CHECK(lane.Submit(Return{3}).Get() == 3);
  CHECK(lane.Stats().held == 2);
  CHECK(pool.WaitIdle(kSoon) == Status::kTimeout);
  CHECK(pool.Release(kSoon) == Status::kTimeout);
  blocker.Open();
  CHECK(behind.Get() == 2);
  CHECK(suspended.Get() == 1);
}

TEST_CASE("P14: a task that awaits a later job of its own key is told so") {
  Pool pool(2);
  const auto later = [&] { return pool.Submit(Return{1}, {.key = 1}); };
  const TaskJob directly = [&] { return Await(later()); };
  CHECK_THROWS_WITH(pool.Submit(directly, {.key = 1}).Get(),
                    "jobpool: a job waits for a later job of its own key");
  pool.WaitIdle();
  const TaskJob indirectly = [&] { return Await(later().Then([](int value) { return value; })); };
  CHECK_THROWS_WITH(pool.Submit(indirectly, {.key = 1}).Get(),
                    "jobpool: a job waits for a later job of its own key");
}

TEST_CASE("P7: a waiter does not follow a task that awaits its own WhenAny round and round") {
  Pool pool(1);
  Future<First<int>> any;
  const TaskJob task = [&]() -> Task<int> { co_return (co_await any).value; };
  RunInside(pool, [&] {
    std::vector<Future<int>> futures;
    futures.push_back(pool.Submit(task));
    futures.push_back(pool.Submit(Return{1}, {.start_after = kSoon}));
    any = WhenAny(std::move(futures));
    CHECK(any.Wait() == Status::kOk);
  });
  pool.WaitIdle();
  CheckBooks(pool);
}

TEST_CASE("A task may leave for another lane, pool or thread, and comes back after a future") {
  Pool pool(2);
  Pool other(1);
  Lane home(pool, {.name = "home"});
  Lane abroad(pool, {.name = "abroad"});
  std::coroutine_handle<> handle;
  Gate suspended;
  const TaskJob task = [&]() -> Task<int> {
    Future<int> ready = pool.Submit(Return{1});
    ready.Wait();
    co_await Sleep(abroad, kSoon);
    CHECK(RunsIn(pool, "abroad"));
    co_await ready;
    CHECK(RunsIn(pool, "home"));
    co_await ResumeOn(other);
    CHECK(other.Running() == 1);
    co_await HandOver{&handle, &suspended};
    co_return WorkerIndex() ? -1 : 1;
  };
  Future<int> future = home.Submit(task);
  suspended.Wait();
  handle.resume();
  CHECK(future.Get() == 1);
  CHECK(home.Stats().succeeded == 1);
}

TEST_CASE("P16: closing or cancelling ends a Sleep with Error") {
  Pool pool(1);
  Lane lane(pool);
  const TaskJob sleeps = [&] { return Nap(lane, kDistant); };
  Future<int> future = lane.Submit(sleeps);
  CHECK(AwaitSuspended(pool, 1));
  Status expected = Status::kCancelled;
  SUBCASE("Future::Cancel") { CHECK_FALSE(future.Cancel()); }
  SUBCASE("Lane::Cancel") { lane.Cancel(); }
  SUBCASE("Pool::Cancel") { pool.Cancel(); }
  SUBCASE("Clear") { CHECK(pool.Clear() == 1); }
  SUBCASE("Lane::Close") { lane.Close(), expected = Status::kClosed; }
  SUBCASE("Release") { pool.Release(), expected = Status::kClosed; }
  CHECK(ErrorFrom([&] { future.Get(); }) == expected);
  CheckBooks(pool);
}

TEST_CASE("P16: a coroutine of any type may sleep, and is told when it cannot") {
  Pool pool(1);
  std::vector<Status> ends;
  const auto sleep = [&](Deadline until) -> Eager {
    try {
      co_await Nap(pool, until);
      ends.push_back(Status::kOk);
    } catch (const Error& error) {
      ends.push_back(error.status());
    }
  };
  sleep(kSoon);
  pool.WaitIdle();
  sleep(kDistant);
  pool.Release();
  sleep(kSoon);
  CHECK(ends == std::vector{Status::kOk, Status::kClosed, Status::kClosed});
}

TEST_CASE("P5: cancelling a task cancels the future that it awaits, and it ends after that") {
  Pool pool({.workers = 1, .on_error = [](const std::exception_ptr&) {}});
  Pool other(1);
  Lane lane(pool);
  Batch<> batch(lane);
  Latch started(1);
  std::stop_source stop;
  bool input_ended_first = false;
  const TaskJob task = [&]() -> Task<int> {
    co_await other.Submit(RunUntilStopped{&started});
    input_ended_first = other.Stats().succeeded == 1;
    co_return co_await Nap(lane, kDistant);
  };
  PushOptions options{.stop = stop.get_token()};
  VoidJob cancel;
  SUBCASE("its token") {
    cancel = [&] { stop.request_stop(); };
  }
  SUBCASE("its batch") {
    cancel = [&] { batch.Cancel(); };
  }
  SUBCASE("its lane") {
    cancel = [&] { lane.Cancel(); };
  }
  SUBCASE("its pool") {
    cancel = [&] { pool.Cancel(); };
  }
  batch.Queue(task, options);
  started.Wait();
  cancel();
  CHECK(batch.WaitAll() == Status::kCancelled);
  CHECK(input_ended_first);
}

TEST_CASE("A long chain of tasks that await each other is cancelled on constant stack") {
  const int links = Rounds(20'000);
  Pool pool({.workers = 1, .stack_size = std::size_t{128} * 1024});
  Future<int> last = pool.Submit(Return{1}, {.start_after = kDistant});
  std::vector<Future<int>> chain;
  chain.reserve(static_cast<std::size_t>(links));
  const auto add_links = [&] {
    for (int i = 0; i < links; ++i) {
      Future<int>* const input = &chain.emplace_back(std::move(last));
      last = pool.Submit(TaskJob([input] { return Await(std::move(*input)); }));
    }
  };
  RunInside(pool, add_links);
  pool.Submit(Return{1}).Wait();  // Every task has suspended by now.
  SUBCASE("from its last future") {
    RunInside(pool, [&] { CHECK_FALSE(last.Cancel()); });
  }
  SUBCASE("with its pool") {
    RunInside(pool, [&] { pool.Cancel(); });
  }
  CHECK(ErrorFrom([&] { last.Get(); }) == Status::kCancelled);
}

TEST_CASE("A task that awaits its own future, or a later job of its own key, is told so") {
  Pool pool(1);
  Future<int> future;
  TaskJob task;
  SUBCASE("its own future") {
    task = [&]() -> Task<int> { co_return co_await future; };
  }
  SUBCASE("a later job") {
    task = [&] { return Await(pool.Submit(Return{1}, {.key = 1})); };
  }
  RunInside(pool, [&] { future = pool.Submit(task, {.key = 1}); });
  CHECK_THROWS_AS(future.Get(), std::logic_error);
}

TEST_CASE("A task's time limit runs while it is suspended, and cancels what it awaits") {
  Pool pool(2);
  const TaskJob task = [&] { return Await(pool.Submit(Return{1}, {.start_after = kDistant})); };
  Future<int> future = pool.Submit(task, {.time_limit = kSoon});
  CHECK(ErrorFrom([&] { future.Get(); }) == Status::kCancelled);
}

TEST_CASE("P7: a waiter runs a task's resumptions and inputs, in a pool of one") {
  Pool pool(1);
  Lane lane(pool);
  const TaskJob task = [&]() -> Task<int> {
    int sum = co_await Nap(pool, kSoon);
    sum += co_await Nap(lane, kSoon);
    for (int i = 0; i < 3; ++i) sum += co_await pool.Submit(Return{1});
    co_await ResumeOn(pool);
    co_return sum;
  };
  RunInside(pool, [&] {
    CHECK(pool.Submit(task).Get() == 5);
    pool.Push(task, {.key = 1});
    CHECK(pool.Submit(Return{1}, {.key = 1}).Get() == 1);
    Batch<> batch(pool);
    batch.Queue(task);
    CHECK(batch.WaitAll() == Status::kOk);
    lane.Push(task);
    CHECK(lane.WaitIdle() == Status::kOk);
  });
}

}  // namespace
}  // namespace jobpool::test
