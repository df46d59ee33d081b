// Batch and Result.
#include <algorithm>
#include <optional>
#include <ranges>
#include <stdexcept>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

template <class B>
concept HasResults = requires(B& batch) {
  batch.Results();
};
static_assert(HasResults<Batch<int>> && !HasResults<Batch<>>);
static_assert(std::ranges::input_range<decltype(std::declval<Batch<int>&>().Results())>);

std::vector<int> Values(Batch<int>& batch) {
  std::vector<int> values;
  for (auto&& result : batch.Results()) values.push_back(result.Get());
  return values;
}

TEST_CASE("Two batches share a pool, and each waits only for its own jobs") {
  Gate gate;
  std::vector<Fate> fates(2);
  Pool pool(12, 0);
  Batch<> slow(pool);
  Batch<> quick(pool);
  CHECK(quick.WaitAll() == Status::kOk);
  for (int i = 0; i < 10; ++i) slow.Queue(VoidJob([&] { gate.Wait(); }));
  for (Fate& fate : fates) quick.Queue(Probe(fate));
  CHECK(quick.WaitAll() == Status::kOk);
  CHECK(std::ranges::all_of(fates, &Fate::RanOnce));
  CHECK(slow.WaitAll(kSoon) == Status::kTimeout);
  gate.Open();
  CHECK(slow.WaitAll() == Status::kOk);
}

TEST_CASE("Results come in the order of completion, or of input") {
  for (const Order order : {Order::kCompletion, Order::kInput}) {
    std::vector<Gate> gates(3);
    Pool pool(3, 0);
    Batch<int> batch(pool, {.order = order});
    for (const int i : Iota(3)) {
      batch.Queue(IntJob([&gates, i] {
        gates[static_cast<std::size_t>(i)].Wait();
        return i;
      }));
    }
    batch.QueueComplete();
    std::uint64_t finished = 0;
    for (const std::size_t i : {2U, 0U, 1U}) {
      gates[i].Open();
      ++finished;
      CHECK(PollUntil([&] { return pool.Stats().succeeded == finished; }));
    }
    std::vector<int> values;
    for (auto&& result : batch.Results()) {
      CHECK(result.status() == Status::kOk);
      values.push_back(result.Get());
      CHECK(result.index() == static_cast<std::uint64_t>(values.back()));
    }
    CHECK(values == (order == Order::kInput ? Iota(3) : std::vector{2, 0, 1}));
  }
}

TEST_CASE("Results streams while another thread queues, and ends with QueueComplete") {
  Pool pool(3, 4);
  Batch<int> batch(pool, {.order = Order::kInput, .window = 5});
  Gate first_read;
  const std::jthread producer([&] {
    for (int i = 0; i < 1000; ++i) {
      batch.Queue(Return{i});
      first_read.Wait();
    }
    batch.QueueComplete();
  });
  std::vector<int> values;
  for (auto&& result : batch.Results()) {
    values.push_back(result.Get());
    first_read.Open();
  }
  CHECK(values == Iota(1000));
}

TEST_CASE("Results may be move-only, outlive the batch, and be read in several goes") {
  Pool pool(2, 8);
  std::vector<Result<std::unique_ptr<int>>> kept;
  {
    Batch<std::unique_ptr<int>> batch(pool, {.order = Order::kInput});
    for (int i = 0; i < 4; ++i) batch.Queue([i] { return std::make_unique<int>(i); });
    batch.QueueComplete();
    for (auto&& result : batch.Results()) {
      kept.push_back(std::move(result));
      if (kept.size() == 2) break;
    }
    for (auto&& result : batch.Results()) kept.push_back(std::move(result));
  }
  std::vector<int> values;
  values.reserve(kept.size());
  for (auto& result : kept) values.push_back(*result.Get());
  CHECK(values == Iota(4));
}

TEST_CASE("There is one result for every accepted job, and none for a refused one") {
  Pool pool({.workers = 1, .queue_capacity = 3, .prompt_expiry = false});
  Batch<int> batch(pool, {.order = Order::kInput});
  Blocker blocker(pool);
  batch.Queue(Throw{"failed"});
  batch.Queue(Return{1}, {.start_by = -1s});
  batch.Queue(Return{2});
  CHECK(batch.Queue(Return{-1}, {.wait = 0s}) == Status::kFull);
  blocker.Open();
  batch.Queue(Return{3});
  batch.QueueComplete();
  std::vector<Result<int>> results;
  for (auto&& result : batch.Results()) results.push_back(std::move(result));
  REQUIRE(results.size() == 4);
  CHECK(results[0].status() == Status::kFailed);
  CHECK_THROWS_WITH_AS(results[0].Get(), "failed", std::runtime_error);
  CHECK(results[1].status() == Status::kExpired);
  CHECK(ErrorFrom([&] { results[1].Get(); }) == Status::kExpired);
  CHECK(results[3].index() == 3);
  CHECK(results[3].Get() == 3);
  CHECK(batch.WaitAll() == Status::kFull);
}

TEST_CASE("Queue blocks beyond the window") {
  Pool pool(1, 100);
  Batch<> batch(pool, {.window = 2});
  Blocker blocker(pool);
  std::stop_source stop;
  batch.Queue(Nothing{});
  batch.Queue(Nothing{});
  Background queuer([&] { return batch.Queue(Nothing{}, {.stop = stop.get_token()}); });
  CHECK(batch.Queue(Nothing{}, {.wait = kSoon}) == Status::kFull);
  CHECK(batch.Queue(Nothing{}, {.start_by = kSoon}) == Status::kExpired);
  CHECK(pool.JobQueue().Size() == 2);
  Status expected = Status::kClosed;
  SUBCASE("until a job ends") {
    blocker.Open();
    expected = Status::kOk;
  }
  SUBCASE("until its token fires") {
    stop.request_stop();
    expected = Status::kCancelled;
  }
  SUBCASE("until the batch is cancelled") { batch.Cancel(); }
  SUBCASE("until the batch is complete") { batch.QueueComplete(); }
  SUBCASE("until the pool closes") { pool.Close(); }
  CHECK(queuer.Join() == expected);
}

TEST_CASE("A window of zero is an invalid_argument") {
  Pool pool(1, 1);
  CHECK_THROWS_WITH_AS(Batch<>(pool, {.window = 0}), doctest::Contains("window"),
                       std::invalid_argument);
}

TEST_CASE("Cancelling a batch ends its wait for room in the pool") {
  Pool pool(1, 0);
  Batch<> batch(pool);
  const Blocker blocker(pool);
  Background queuer([&] { return batch.Queue(Nothing{}); });
  CHECK(AwaitBlockedPushers(pool, 1));
  batch.Cancel();
  CHECK(queuer.Join() == Status::kClosed);
}

TEST_CASE("Cancel drops the batch's queued jobs, tells its running ones, and spares the rest") {
  Gate started;
  Fate other;
  std::stop_source stop;
  Pool pool(1, 8);
  Batch<int> batch(pool, {.stop = stop.get_token()});
  batch.Queue(RunUntilStopped{&started});
  batch.Queue(Return{1});
  pool.JobQueue().Push(Probe(other));
  batch.Queue(Return{2});
  started.Wait();
  SUBCASE("before QueueComplete") { batch.Cancel(); }
  SUBCASE("after QueueComplete") {
    batch.QueueComplete();
    batch.Cancel();
  }
  SUBCASE("from several threads") {
    InParallel(3, [&](int) { batch.Cancel(); });
  }
  SUBCASE("by its stop option") { stop.request_stop(); }
  CHECK(batch.Queue(Return{3}) == Status::kClosed);
  batch.QueueComplete();
  std::vector<Status> statuses;
  for (auto&& result : batch.Results()) statuses.push_back(result.status());
  std::ranges::sort(statuses);
  CHECK(statuses == std::vector{Status::kOk, Status::kCancelled, Status::kCancelled});
  CHECK(batch.WaitAll() == Status::kCancelled);
  pool.WaitIdle();
  CHECK(other.RanOnce());
}

TEST_CASE("A batch whose token has already fired runs nothing") {
  std::stop_source stop;
  stop.request_stop();
  Pool pool(1, 1);
  CHECK(Batch<>(pool, {.stop = stop.get_token()}).Queue(Nothing{}) == Status::kClosed);
}

TEST_CASE("cancel_on_error lets one failure cancel the rest") {
  Gate started;
  Fate queued;
  Gate may_fail;
  Pool pool(2, 8);
  Batch<> batch(pool, {.cancel_on_error = true});
  batch.Queue(RunUntilStopped{&started});
  batch.Queue(VoidJob([&] {
    may_fail.Wait();
    Throw{"failed"}();
  }));
  batch.Queue(Probe(queued));
  started.Wait();
  may_fail.Open();
  CHECK_THROWS_WITH(batch.WaitAll(), "failed");
  CHECK(queued.DroppedAs(Status::kCancelled));
  CHECK(batch.Queue(Nothing{}) == Status::kClosed);
}

TEST_CASE("P5: WaitAll rethrows only after the failed job's siblings have returned") {
  Gate may_finish;
  int on_callers_stack = 0;
  Pool pool(2, 2);
  Batch<> batch(pool);
  batch.Queue(VoidJob([&] {
    may_finish.Wait();
    on_callers_stack = 1;
  }));
  batch.Queue(Throw{"failed"});
  CHECK(PollUntil([&] { return pool.Stats().failed == 1; }));
  CHECK(batch.WaitAll(kSoon) == Status::kTimeout);
  may_finish.Open();
  CHECK_THROWS_WITH(batch.WaitAll(), "failed");
  CHECK(on_callers_stack == 1);
  CHECK(batch.Queue(Nothing{}) == Status::kOk);
  CHECK_NOTHROW(batch.WaitAll());
}

TEST_CASE_TEMPLATE("P8: every exception of a batch is rethrown or reported, once", T, void, int) {
  ErrorLog errors;
  Strings expected{"1", "2", "3"};
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  {
    Batch<T> batch(pool);
    for (const char* message : {"1", "2", "3"}) batch.Queue(Throw{message});
    SUBCASE("with no WaitAll") {}
    SUBCASE("WaitAll takes the first") {
      CHECK_THROWS_WITH(batch.WaitAll(), "1");
      expected = {"2", "3"};
    }
  }
  CHECK(std::ranges::is_permutation(errors.Items(), expected));
}

TEST_CASE("P8: a failed result that is handed out is reported only if nobody calls Get") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  Batch<int> batch(pool);
  batch.Queue(Throw{"read"});
  batch.Queue(Throw{"unread"});
  batch.QueueComplete();
  for (auto&& result : batch.Results()) {
    if (result.index() == 0) CHECK_THROWS_WITH(result.Get(), "read");
  }
  CHECK_NOTHROW(batch.WaitAll());
  CHECK(errors.Items() == Strings{"unread"});
}

TEST_CASE("The destructor waits, and cancels first when unwinding") {
  Fate waited_for;
  Fate cancelled;
  Gate started;
  Pool pool(1, 4);
  const auto unwind = [&] {
    const auto during_unwinding = OnDestruction([&] { Batch<>(pool).Queue(Probe(waited_for)); });
    Batch<> batch(pool);
    batch.Queue(RunUntilStopped{&started});
    batch.Queue(Probe(cancelled));
    started.Wait();
    Throw{"caller"}();
  };
  CHECK_THROWS_WITH(unwind(), "caller");
  CHECK(cancelled.DroppedAs(Status::kCancelled));
  CHECK(waited_for.RanOnce());
}

TEST_CASE("A batch's own jobs may queue past its window and after QueueComplete") {
  Gate complete;
  Pool pool(1, 0);
  Batch<int> batch(pool, {.order = Order::kInput, .window = 1});
  batch.Queue(IntJob([&] {
    complete.Wait();
    for (int i = 1; i < 5; ++i) CHECK(batch.Queue(Return{i}) == Status::kOk);
    return 0;
  }));
  batch.QueueComplete();
  CHECK(batch.Queue(Return{-1}) == Status::kClosed);
  complete.Open();
  CHECK(Values(batch) == Iota(5));
}

TEST_CASE("A batch's own jobs may not wait on it, or queue after Cancel") {
  Pool pool(1, 1);
  Batch<int> batch(pool);
  batch.Queue(IntJob([&] {
    CHECK_THROWS_AS(batch.WaitAll(), std::logic_error);
    CHECK_THROWS_AS(Values(batch), std::logic_error);
    RunInside(pool, [&] { CHECK_THROWS_AS(batch.WaitAll(), std::logic_error); });
    batch.Cancel();
    CHECK(batch.Queue(Return{1}) == Status::kClosed);
    return 0;
  }));
  CHECK(batch.WaitAll() == Status::kCancelled);
}

TEST_CASE("Batch<> keeps nothing for a finished job") {
  const auto value = std::make_shared<int>();
  Pool pool(2, 8);
  Batch<> batch(pool);
  for (int i = 0; i < 100; ++i) batch.Queue([value] { return value; });
  CHECK(batch.WaitAll() == Status::kOk);
  CHECK(value.use_count() == 1);
}

TEST_CASE("Readers on several threads share the results out, and Cancel ends them") {
  Pool pool(2, 8);
  Batch<int> batch(pool);
  Log<int> values;
  InParallel(4, [&](int thread) {
    if (thread > 0) {
      for (const int value : Values(batch)) values.Add(value);
      return;
    }
    for (int i = 0; i < 300; ++i) batch.Queue(Return{i});
    batch.WaitAll();
    batch.Cancel();
  });
  CHECK(std::ranges::is_permutation(values.Items(), Iota(300)));
}

TEST_CASE("A batch may outlive its pool, and copies of a result share one value") {
  std::optional<Pool> pool(std::in_place, 1, 1);
  Batch<int> batch(*pool);
  batch.Queue(Return{7});
  pool.reset();
  CHECK(batch.Queue(Return{8}) == Status::kClosed);
  const auto reader = batch.Results().begin();
  const Result<int> copy = *reader;
  CHECK(copy.Get() == 7);
  CHECK_THROWS_AS(reader->Get(), std::logic_error);
}

}  // namespace
}  // namespace jobpool::test
