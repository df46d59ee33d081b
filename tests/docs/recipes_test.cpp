// The manual's recipes that need no special load. Each case shows that one reaches its goal.
#include <doctest/doctest.h>
#include <jobpool/jobpool.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "support/sync.hpp"

namespace {

using namespace std::chrono_literals;
using jobpool::test::PollUntil;

TEST_CASE("Keep order by key") {
  struct Event {
    std::string account;
    int number;
  };
  std::vector<Event> events;
  for (int number = 0; number < 200; ++number) {
    for (const char* account : {"a", "b"}) events.push_back({account, number});
  }
  std::map<std::string, std::vector<int>> applied = {{"a", {}}, {"b", {}}};
  jobpool::test::Latch all_of_b(200);
  const auto apply = [&](const Event& event) {
    // Account b goes on while a's first event is stuck, and a's later events must not.
    if (event.account == "b") all_of_b.CountDown();
    if (event.account == "a" && event.number == 0) all_of_b.Wait();
    applied.at(event.account).push_back(event.number);
    if (event.number == 7) throw std::runtime_error("the next event is applied all the same");
  };
  jobpool::Pool pool({.workers = 4, .on_error = [](const std::exception_ptr&) {}});

  for (const Event& event : events) {
    const std::uint64_t key = std::hash<std::string>()(event.account);
    pool.Push([&apply, event] { apply(event); }, {.key = key});
  }
  pool.WaitIdle();

  std::vector<int> in_order(200);
  std::iota(in_order.begin(), in_order.end(), 0);
  CHECK(applied.at("a") == in_order);
  CHECK(applied.at("b") == in_order);
  CHECK(pool.Stats().failed == 2);
}

struct Unavailable : std::exception {};

TEST_CASE("Retry with back-off") {
  int attempts = 0;
  const auto upload = [&attempts] {
    if (++attempts <= 2) throw Unavailable();
    if (attempts > 3) throw std::invalid_argument("no attempt can mend this");
    return 200;
  };
  jobpool::Pool pool(1);
  const auto start = std::chrono::steady_clock::now();

  const auto is_transient = [](const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const Unavailable&) {
      return true;
    } catch (...) {
      return false;
    }
  };
  const jobpool::RetryOptions policy{.attempts = 5, .first_delay = 10ms, .retry_if = is_transient};
  const int code = pool.Submit(jobpool::Retry(upload, policy)).Get();

  CHECK(code == 200);
  CHECK(attempts == 3);
  CHECK(std::chrono::steady_clock::now() - start >= 8ms + 16ms);  // less the jitter of a fifth
  CHECK(pool.Stats().accepted == 1);
  CHECK(pool.Stats().retried == 2);
  CHECK_THROWS_AS(pool.Submit(jobpool::Retry(upload, policy)).Get(), std::invalid_argument);
  CHECK(attempts == 4);
}

struct Log {
  void Flush() { flushed = written.load(); }
  std::atomic<int> written = 0;
  std::atomic<int> flushed = 0;
  bool waits_for_ticks = true;
};

void HandleRequests(Log& log) {
  for (int line = 0; line < 2; ++line) {
    ++log.written;
    if (log.waits_for_ticks) CHECK(PollUntil([&log] { return log.flushed == log.written; }));
  }
}

void Serve(jobpool::Pool& pool, Log& log, std::chrono::milliseconds period = 1s) {
  {
    const auto flush = [&log] { log.Flush(); };
    const jobpool::Periodic flushing = jobpool::Every(pool, period, flush, {.priority = 1});
    HandleRequests(log);
  }  // ends the ticks, and waits for a flush in progress
  log.Flush();
}

TEST_CASE("Flush every second") {
  jobpool::Pool pool(1);
  Log ticking;
  Serve(pool, ticking, 1ms);
  CHECK(pool.Stats().succeeded >= 2);

  Log over_before_a_tick{.waits_for_ticks = false};
  Serve(pool, over_before_a_tick, 1h);
  CHECK(over_before_a_tick.flushed == 2);
}

TEST_CASE("Parallelise a loop") {
  struct Point {
    double x;
    double y;
  };
  const std::vector<Point> points(10'000, {0.75, 1});

  jobpool::Pool pool;  // a worker for each CPU
  std::vector<double> lengths(points.size());
  jobpool::For(pool, 0, points.size(), [&](std::size_t i) {
    const Point& point = points[i];
    lengths[i] = std::sqrt(point.x * point.x + point.y * point.y);
  });
  const double total = jobpool::Reduce(pool, lengths, 0.0, std::plus());

  CHECK(total == 12'500);
}

void QuickSort(jobpool::Pool& pool, std::span<int> items) {
  if (items.size() <= 1000) {
    std::sort(items.begin(), items.end());  // too small to be worth sharing
    return;
  }
  const std::span<int> low = items.first(items.size() / 2);
  const std::span<int> high = items.subspan(low.size());
  std::nth_element(items.begin(), items.begin() + std::ssize(low), items.end());
  jobpool::ForkJoin(
      pool, [&] { QuickSort(pool, low); }, [&] { QuickSort(pool, high); });
}

TEST_CASE("Divide and conquer") {
  std::vector<int> sorted(10'001);
  std::iota(sorted.begin(), sorted.end(), 0);
  for (const int workers : {1, 4}) {
    jobpool::Pool pool(workers);
    std::vector<int> items(sorted.rbegin(), sorted.rend());
    QuickSort(pool, items);
    CHECK(items == sorted);
  }
}

TEST_CASE("Process a file in order with bounded memory") {
  std::stringstream file;
  std::string expected;
  for (int number = 0; number < 3000; ++number) {
    file << number << '\n';
    expected += std::to_string(2 * number) + '\n';
  }
  std::atomic<int> translated = 0;
  const auto translate = [&translated](const std::string& line) {
    ++translated;
    return std::to_string(2 * std::stoi(line));
  };
  std::string output;
  int written = 0;
  int most_in_flight = 0;
  const auto write_line = [&](const std::string& line) {
    // A slow start lets the rest of the stream run as far ahead as it may.
    if (written == 0) std::this_thread::sleep_for(20ms);
    most_in_flight = std::max(most_in_flight, translated - written++);
    output += line + '\n';
  };
  jobpool::Pool pool(4);

  const auto read_line = [&file]() -> std::optional<std::string> {
    std::string line;
    if (!std::getline(file, line)) return std::nullopt;
    return line;
  };
  const jobpool::Status status =
      jobpool::Stream(pool, read_line, {.window = 256}).Map(translate).Run(write_line);
  const bool complete = status == jobpool::Status::kOk && !file.bad();

  CHECK(complete);
  CHECK(output == expected);
  CHECK(most_in_flight <= 256);
}

struct Database {
  std::atomic<int> opened = 0;
  std::atomic<int> closed = 0;
  std::atomic<int> rows = 0;
};

class Connection {
 public:
  explicit Connection(Database& database) : database_(database) { ++database_.opened; }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { ++database_.closed; }

  void Insert(int /*row*/) {
    if (std::this_thread::get_id() != opener_) throw std::logic_error("a shared connection");
    ++database_.rows;
  }

 private:
  Database& database_;
  std::thread::id opener_ = std::this_thread::get_id();
};

TEST_CASE("Give each worker a connection") {
  Database database;
  {
    jobpool::WorkerLocal connections([&] { return Connection(database); });
    jobpool::Pool pool(4);  // so at most four connections
    for (int row = 0; row < 1000; ++row) {
      pool.Push([&connections, row] { connections.Get().Insert(row); });
    }
  }
  CHECK(database.rows == 1000);
  CHECK(database.opened <= 4);
  CHECK(database.closed == database.opened);
}

}  // namespace
