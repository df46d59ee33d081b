// Jobs that are called again when they throw.
#include <cmath>
#include <jobpool/testing.hpp>
#include <stdexcept>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

// Throws "1", "2" and so on until it has failed `failures` times, and then returns its calls.
IntJob FailAtFirst(int failures) {
  return [failures, calls = 0]() mutable {
    if (++calls <= failures) throw std::runtime_error(std::to_string(calls));
    return calls;
  };
}

RetryOptions AtOnce(int attempts = 3) { return {.attempts = attempts, .first_delay = 0s}; }
RetryOptions MuchLater() { return {.first_delay = kDistant, .longest_delay = kDistant}; }

[[nodiscard]] bool AwaitRetries(const Pool& pool, std::uint64_t count) {
  return PollUntil([&] { return pool.Stats().retried == count; });
}

TEST_CASE("Bad retry options are an invalid_argument that names the field") {
  const auto rejects = [](const char* field, const RetryOptions& options) {
    return RejectsField(field, [&] { Retry(Throw{""}, options); });
  };
  for (const int attempts : {0, -1}) CHECK(rejects("attempts", {.attempts = attempts}));
  for (const double growth : {0.99, -2.0, std::nan("")})
    CHECK(rejects("growth", {.growth = growth}));
  for (const double jitter : {-0.01, 1.01, std::nan("")})
    CHECK(rejects("jitter", {.jitter = jitter}));
  CHECK(rejects("first_delay", {.first_delay = -1ns}));
  CHECK(rejects("longest_delay", {.longest_delay = -1ns}));
  CHECK_THROWS_AS(Retry(IntJob()), std::invalid_argument);
  CHECK_NOTHROW(Retry(Throw{""}, {.attempts = 1, .growth = 1, .jitter = 0}));
  CHECK_NOTHROW(Retry(Throw{""}, {.jitter = 1}));
}

TEST_CASE("P8: a retried job is one job in the books, and only its last exception is reported") {
  ErrorLog errors;
  Log<Status> ends;
  Pool pool({.workers = 2, .on_error = errors.Hook(), .on_job_end = [&](const JobEnd& end) {
               ends.Add(end.status);
             }});
  Lane lane(pool);
  CHECK(lane.Submit(Retry(FailAtFirst(2), AtOnce())).Get() == 3);
  CHECK_THROWS_WITH(lane.Submit(Retry(FailAtFirst(9), AtOnce())).Get(), "3");
  CHECK_THROWS_WITH(lane.Submit(Retry(FailAtFirst(9), AtOnce(1))).Get(), "1");
  CHECK(errors.Items().empty());
  lane.Push(Retry(FailAtFirst(9), AtOnce(4)));
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(errors.Items() == Strings{"4"});
  CHECK(ends.Items().size() == 4);
  for (const PoolStats& stats : {pool.Stats(), lane.Stats()}) {
    CHECK(stats.accepted == 4);
    CHECK(stats.succeeded == 1);
    CHECK(stats.failed == 3);
    CHECK(stats.retried == 7);
  }
}

TEST_CASE("Retry works with Push, TryPush, PushMany, copies and batches") {
  ErrorLog errors;
  Pool pool({.workers = 2, .on_error = errors.Hook()});
  const auto job = Retry(FailAtFirst(1), AtOnce());
  CHECK(pool.Push(job) == Status::kOk);
  CHECK(pool.TryPush(job) == Status::kOk);
  CHECK(pool.JobQueue().PushMany(std::vector(3, job)).accepted == 3);
  Batch<int> batch(pool, {.window = 1, .cancel_on_error = true});
  for (int i = 0; i < 2; ++i) CHECK(batch.Queue(job) == Status::kOk);
  batch.QueueComplete();
  for (auto&& result : batch.Results()) CHECK(result.Get() == 2);
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(pool.Stats().succeeded == 7);
  CHECK(pool.Stats().retried == 7);
  CHECK(errors.Items().empty());
}

TEST_CASE("P1: a retried job that never starts is dropped like any other") {
  Fate fate;
  Pool pool(1);
  pool.Pause();
  pool.Push(Retry(Probe(fate)));
  CHECK(pool.Clear() == 1);
  CHECK(fate.DroppedAs(Status::kCancelled));
}

TEST_CASE("P16: each retry waits for its delay, and WaitIdle waits for them all") {
  TestClock clock;
  Pool pool({.workers = 1, .clock = &clock});
  pool.Push(Retry(FailAtFirst(2), {.first_delay = 1s, .growth = 3, .jitter = 0}));
  clock.Advance(4s - 1ns);
  CHECK(pool.WaitIdle(0s) == Status::kTimeout);
  clock.Advance(1ns);
  CHECK(pool.WaitIdle(0s) == Status::kOk);
  CHECK(pool.Stats().succeeded == 1);
}

TEST_CASE("200 attempts with growth 10 keep to longest_delay") {
  Pool pool(1);
  const RetryOptions options{
      .attempts = 200, .first_delay = 1ns, .growth = 10, .longest_delay = 1us};
  CHECK(pool.Submit(Retry(FailAtFirst(199), options)).Get() == 200);
}

TEST_CASE("retry_if sees each exception, and may end the attempts") {
  ErrorLog seen;
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  RetryOptions options = AtOnce(9);
  std::function<bool(const std::exception_ptr&)> second_answer;
  Strings reported;
  SUBCASE("It says no") {
    second_answer = [](const std::exception_ptr&) { return false; };
  }
  SUBCASE("It rethrows") {
    second_answer = [](const std::exception_ptr& error) -> bool { std::rethrow_exception(error); };
  }
  SUBCASE("It throws something else") {
    second_answer = [](const std::exception_ptr&) -> bool { throw std::runtime_error("other"); };
    reported = {"other"};
  }
  options.retry_if = [&](const std::exception_ptr& error) {
    seen.Hook()(error);
    return seen.Items().size() == 1 || second_answer(error);
  };
  CHECK_THROWS_WITH(pool.Submit(Retry(FailAtFirst(9), options)).Get(), "2");
  CHECK(seen.Items() == Strings{"1", "2"});
  CHECK(errors.Items() == reported);
}

TEST_CASE("P14: between attempts a job is held, costs no worker, and keeps its key's turn") {
  Pool pool(1);
  Lane strand(pool, {.workers = 1});
  Future<int> first = strand.Submit(Retry(FailAtFirst(1), MuchLater()), {.key = 1});
  const Future<int> second = strand.Submit(Return{2}, {.key = 1});
  CHECK(strand.Submit(Return{3}).Get() == 3);
  CHECK(pool.WaitIdle(kSoon) == Status::kTimeout);
  CHECK(strand.Stats().held == 2);
  CHECK(pool.Running() == 0);
  CHECK_FALSE(first.Cancel());
  CHECK_THROWS_WITH(first.Get(), "1");
  CHECK(second.Wait() == Status::kOk);
}

TEST_CASE("P16: closed or cancelled between attempts, a job fails at once with its exception") {
  std::stop_source stop;
  Pool pool(1);
  Lane lane(pool);
  Batch<> batch(lane);
  RetryOptions options = MuchLater();
  options.first_delay = options.longest_delay = std::chrono::nanoseconds::max();
  batch.Queue(Retry(FailAtFirst(9), options), {.stop = stop.get_token()});
  CHECK(AwaitRetries(pool, 1));
  SUBCASE("Its token") { stop.request_stop(); }
  SUBCASE("Batch::Cancel") { batch.Cancel(); }
  SUBCASE("Lane::Close") { lane.Close(); }
  SUBCASE("Lane::Cancel") { lane.Cancel(); }
  SUBCASE("Lane::Clear") { CHECK(lane.Clear() == 1); }
  SUBCASE("Close") { pool.Close(); }
  SUBCASE("Cancel") { pool.Cancel(); }
  SUBCASE("Clear") { CHECK(pool.Clear() == 1); }
  CHECK_THROWS_WITH(batch.WaitAll(0s), "1");
  CHECK(lane.Stats().failed == 1);
  CheckBooks(lane);
  CheckBooks(pool);
}

TEST_CASE("P16: closing ends a job whose retry is due but has not started, with its exception") {
  TestClock clock;
  Pool pool({.workers = 1, .clock = &clock});
  Lane lane(pool);
  Future<int> future = lane.Submit(Retry(IntJob([&, fail = FailAtFirst(9)] {
                                           lane.Pause();
                                           return fail();
                                         }),
                                         AtOnce()));
  clock.Advance(1s);
  CHECK(pool.Stats().retried == 1);
  SUBCASE("Lane::Close") { lane.Close(); }
  SUBCASE("Close") { pool.Close(); }
  CHECK_THROWS_WITH(future.Get(), "1");
}

TEST_CASE("P16: an attempt that fails after a Close or a Cancel is the last") {
  std::stop_source stop;
  Pool pool(1);
  Lane lane(pool);
  VoidJob meanwhile;
  SUBCASE("Close") {
    meanwhile = [&] { pool.Close(); };
  }
  SUBCASE("Lane::Close") {
    meanwhile = [&] { lane.Close(); };
  }
  SUBCASE("Its token") {
    meanwhile = [&] { stop.request_stop(); };
  }
  const IntJob job = [&, fail = FailAtFirst(9)] {
    meanwhile();
    return fail();
  };
  CHECK_THROWS_WITH(lane.Submit(Retry(job, AtOnce()), {.stop = stop.get_token()}).Get(), "1");
  CHECK(pool.Stats().retried == 0);
}

TEST_CASE("Each attempt gets a fresh token and its own time limit") {
  std::vector<std::stop_token> tokens;
  Latch started(1);
  Pool pool(1);
  const JobWithToken job = [&](const std::stop_token& stop) {
    for (const std::stop_token& earlier : tokens) CHECK((earlier != stop));
    tokens.push_back(stop);
    RunUntilStopped{&started}(stop);
    throw std::runtime_error("too slow");
  };
  const auto began = std::chrono::steady_clock::now();
  CHECK_THROWS_WITH(pool.Submit(Retry(job, AtOnce()), {.time_limit = 1ms}).Get(), "too slow");
  CHECK(std::chrono::steady_clock::now() - began >= 3ms);
  CHECK(tokens.size() == 3);
}

TEST_CASE("Cancelling a future fires the token of a later attempt") {
  Latch started(1);
  Pool pool(1);
  const JobWithToken job = [&, fail = FailAtFirst(1)](const std::stop_token& stop) {
    fail();
    RunUntilStopped{&started}(stop);
  };
  Future<void> future = pool.Submit(Retry(job, AtOnce()));
  started.Wait();
  CHECK_FALSE(future.Cancel());
  CHECK(future.Wait() == Status::kOk);
}

TEST_CASE("start_by covers only the first attempt") {
  TestClock clock;
  Pool pool({.workers = 1, .clock = &clock});
  Lane lane(pool);
  const Future<int> future =
      lane.Submit(Retry(FailAtFirst(1), {.first_delay = 10s}), {.start_by = 1s});
  CHECK(AwaitRetries(pool, 1));
  clock.Advance(1min);
  CHECK(future.Wait(0s) == Status::kOk);
}

TEST_CASE("A retry never waits for room, and counts as overflow past the bound") {
  Pool pool(1, 0);
  CHECK(pool.Submit(Retry(FailAtFirst(2), {.first_delay = 100us})).Get() == 3);
  CHECK(pool.Stats().overflowed == 2);
}

TEST_CASE("P7: a waiter on the only worker runs every attempt") {
  Pool pool(1);
  RunInside(pool, [&] {
    const auto job = Retry(FailAtFirst(2), {.first_delay = 100us});
    CHECK(pool.Submit(job).Get() == 3);
    pool.Push(job, {.key = 1});
    Batch<> batch(pool);
    batch.Queue(job, {.key = 1});
    CHECK(batch.WaitAll() == Status::kOk);
  });
  CHECK(pool.Stats().retried == 6);
}

}  // namespace
}  // namespace jobpool::test
