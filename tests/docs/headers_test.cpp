// The examples in the comments of the public headers, and what those say of their results.
#include <doctest/doctest.h>
#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "support/sync.hpp"

// The headers' examples leave out `jobpool::`.
namespace jobpool::header_examples {
namespace {

using namespace std::chrono_literals;

int Measure() { return 42; }

TEST_CASE("pool.hpp") {
  std::atomic<int> sent = 0;
  const auto send_mail = [&sent] { ++sent; };

  Pool pool(4, 100);  // workers, queue capacity
  pool.Push(send_mail);
  Future<int> answer = pool.Submit([] { return 6 * 7; });
  pool.WaitIdle();

  CHECK(sent == 1);
  CHECK(answer.Get() == 42);

  pool.WaitCount(1);
  pool.Push([&, done = pool.DeferJobDone()] { send_mail(); });
  pool.WaitAll();

  CHECK(sent == 2);
}

TEST_CASE("options.hpp") {
  Pool pool({.workers = 64, .min_workers = 0, .queue_capacity = 500, .name = "uploads"});
  CHECK(pool.Cap() == 64);
  CHECK(pool.Stats().threads == 0);
}

bool Offer(JobQueue& queue, const std::function<void()>& job) {
  return queue.Push(job, {.wait = 5ms}) == Status::kOk;
}

TEST_CASE("job_queue.hpp and deadline.hpp") {
  bool ran = false;
  const auto job = [&ran] { ran = true; };
  Pool pool(1, 1);
  pool.Pause();

  pool.Push(job, {.wait = 50ms, .priority = 1, .label = "resize image"});

  CHECK_FALSE(Offer(pool.JobQueue(), job));

  const Status by_duration = pool.WaitIdle(1ms);
  const Status by_time = pool.WaitIdle(std::chrono::steady_clock::now() + 1ms);

  CHECK(by_duration == Status::kTimeout);
  CHECK(by_time == Status::kTimeout);
  pool.Release();
  CHECK(ran);
}

TEST_CASE("status.hpp") {
  Pool pool(1);
  pool.Close();
  Status reason = Status::kOk;

  try {
    pool.Submit(Measure).Get();
  } catch (const Error& error) {
    reason = error.status();  // kClosed, if the pool was closed
  }

  CHECK(reason == Status::kClosed);
}

TEST_CASE("future.hpp and when.hpp") {
  Pool pool(2);
  const auto double_it = [](int n) { return 2 * n; };

  Future<int> reading = pool.Submit(Measure);
  if (reading.Wait(1min) == Status::kTimeout) reading.Cancel();
  const int value = reading.Get();  // throws if Measure did, or if it never ran

  CHECK(value == 42);

  Future<int> doubled = pool.Submit(Measure).Then(double_it);

  CHECK(doubled.Get() == 84);
  std::vector<Future<int>> readings;
  readings.push_back(pool.Submit(Measure));
  readings.push_back(pool.Submit(Measure));

  const std::vector<int> values = WhenAll(std::move(readings)).Get();

  CHECK(values == std::vector{42, 42});
  std::vector<Future<int>> replicas;
  replicas.push_back(pool.Submit(Measure, {.start_after = 1h}));
  replicas.push_back(pool.Submit(Measure));

  const auto [index, fastest] = WhenAny(std::move(replicas)).Get();

  CHECK(std::pair(index, fastest) == std::pair(std::size_t{1}, 42));
}

TEST_CASE("batch.hpp") {
  Pool pool(2);
  int sum = 0;

  Batch<int> squares(pool);
  for (int n = 1; n <= 3; ++n) squares.Queue([n] { return n * n; });
  squares.QueueComplete();
  for (const Result<int>& result : squares.Results()) sum += result.Get();

  CHECK(sum == 14);
}

TEST_CASE("func_pool.hpp") {
  std::atomic<int> total = 0;

  FuncPool<int> adders({.workers = 4}, [&total](int n) { total += n; });
  for (int n = 1; n <= 100; ++n) adders.Invoke(n);
  adders.pool().WaitIdle();

  CHECK(total == 5050);
}

TEST_CASE("lane.hpp, lane_options.hpp and where.hpp") {
  const auto make_report = [] {};
  Pool pool(4);

  Lane reports(pool, {.name = "reports", .workers = 2, .priority = -1});
  reports.Push(make_report);

  reports.WaitIdle();
  CHECK(reports.Stats().succeeded == 1);

  Lane mail(pool, {.name = "mail", .rate = {.per_second = 100, .burst = 10}});

  Batch<> on_the_pool(pool);
  Batch<> in_a_lane(mail);

  on_the_pool.Queue(make_report);
  in_a_lane.Queue(make_report);
  CHECK(pool.Stats().accepted == 3);
  CHECK(mail.Stats().accepted == 1);
}

TEST_CASE("periodic.hpp") {
  Pool pool(1);
  test::Latch flushed_twice(2);
  const auto flush = [&flushed_twice] { flushed_twice.CountDown(); };

  const Periodic flushing = Every(pool, 5ms, flush);

  flushed_twice.Wait();
  CHECK(pool.Stats().accepted >= 2);
}

TEST_CASE("retry.hpp") {
  Pool pool(1);
  const auto upload = [] { throw std::runtime_error("busy"); };

  Future<void> sent = pool.Submit(Retry(upload, {.attempts = 3, .first_delay = 1ms}));

  CHECK_THROWS_WITH(sent.Get(), "busy");
  CHECK(pool.Stats().retried == 2);
}

TEST_CASE("worker_local.hpp") {
  std::size_t size = 0;
  const auto compress_with = [&size](const std::vector<char>& buffer) { size = buffer.size(); };

  {
    WorkerLocal buffers([] { return std::vector<char>(4096); });
    Pool pool(2);  // declared later, so its jobs end before `buffers` does
    pool.Push([&] { compress_with(buffers.Get()); });
  }

  CHECK(size == 4096);
}

TEST_CASE("pipeline.hpp and stream.hpp") {
  Pool pool(2);
  int next = 0;
  std::vector<int> printed;
  const auto read = [&next] { return next < 4 ? std::optional(next++) : std::nullopt; };
  const auto square = [](int n) { return n * n; };
  const auto is_odd = [](int n) { return n % 2 == 1; };
  const auto print = [&printed](int n) { printed.push_back(n); };

  SUBCASE("Pipeline") {
    const Status status = Pipeline(pool, read, square, print, {.window = 64});
    CHECK(status == Status::kOk);
    CHECK(printed == std::vector{0, 1, 4, 9});
  }
  SUBCASE("Stream") {
    const Status status = Stream(pool, read).Map(square).Filter(is_odd).Run(print);
    CHECK(status == Status::kOk);
    CHECK(printed == std::vector{1, 9});
  }
}

Task<int> MeasureSoon(Pool& pool) {
  co_await Sleep(pool, 5ms);
  co_return co_await pool.Submit(Measure);
}

Task<int> MeasureIn(Lane& lane) {
  co_await ResumeOn(lane);
  co_return Measure();  // on a worker, as a job of the lane
}

TEST_CASE("coroutine.hpp") {
  Pool pool(1);

  Future<int> result = pool.Submit([&pool] { return MeasureSoon(pool); });

  CHECK(result.Get() == 42);
  Lane lane(pool);
  CHECK(pool.Submit([&lane] { return MeasureIn(lane); }).Get() == 42);
  CHECK(lane.Stats().accepted == 1);
}

long Fibonacci(Pool& pool, int n) {
  if (n < 2) return n;
  long a = 0;
  long b = 0;
  ForkJoin(
      pool, [&] { a = Fibonacci(pool, n - 1); }, [&] { b = Fibonacci(pool, n - 2); });
  return a + b;
}

TEST_CASE("fork_join.hpp, for_each.hpp, reduce.hpp and sort.hpp") {
  Pool pool(2);
  CHECK(Fibonacci(pool, 20) == 6765);
  const std::vector<double> net = {1, 3, 2};
  std::vector<double> prices(net.size());

  For(pool, 0, net.size(), [&](std::size_t i) { prices[i] = net[i] * 1.5; });

  const Status status = ForEach(pool, prices, [](double& price) { price *= 2; });

  CHECK(status == Status::kOk);

  const double total = Reduce(pool, prices, 0.0, std::plus());

  CHECK(total == 18);

  const auto square = [](double x) { return x * x; };
  const double sum_of_squares = TransformReduce(pool, prices, 0.0, std::plus(), square);

  CHECK(sum_of_squares == 126);

  Sort(pool, prices, std::greater());

  CHECK(prices == std::vector<double>{9, 6, 3});
}

}  // namespace
}  // namespace jobpool::header_examples
