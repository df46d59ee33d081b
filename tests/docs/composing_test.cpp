// The examples of docs/composing.md and the stream of docs/results.md, with their results.
#include <doctest/doctest.h>
#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>

#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace {

using namespace std::chrono_literals;

std::string Download() { return "page"; }

TEST_CASE("Then and Catch") {
  jobpool::Pool pool(2);
  jobpool::Future<std::size_t> size =
      pool.Submit(Download)
          .Then([](const std::string& page) { return page.size(); })
          .Catch([](const std::exception_ptr&) { return std::size_t{0}; });
  CHECK(size.Get() == 4);
}

TEST_CASE("Finally") {
  jobpool::Pool pool(2);
  int in_flight = 1;
  jobpool::Future<std::string> page =
      pool.Submit(Download).Finally([&](jobpool::Status) { --in_flight; });
  CHECK(page.Get() == "page");
  CHECK(in_flight == 0);
}

TEST_CASE("WhenAny") {
  jobpool::Pool pool(2);
  std::vector<jobpool::Future<std::string>> tries;
  tries.push_back(pool.Submit(Download));
  tries.push_back(pool.Submit(Download, {.start_after = 50ms}));  // only if the first is slow
  const jobpool::First<std::string> first = jobpool::WhenAny(std::move(tries)).Get();
  CHECK(first.value == "page");
}

using jobpool::Task;

Task<long> Fibonacci(int n) {
  if (n < 2) co_return n;
  const auto [a, b] = co_await WhenAll(Fibonacci(n - 1), Fibonacci(n - 2));
  co_return a + b;
}

TEST_CASE("Parallel tasks") {
  jobpool::Pool pool(2);
  CHECK(pool.Submit([] { return Fibonacci(20); }).Get() == 6765);
}

jobpool::Task<std::size_t> SizeLater(jobpool::Pool& pool) {
  co_await jobpool::Sleep(pool, 5ms);
  const std::string page = co_await pool.Submit(Download);
  co_return page.size();
}

TEST_CASE("Task and Sleep") {
  jobpool::Pool pool(1);
  jobpool::Future<std::size_t> size = pool.Submit([&pool] { return SizeLater(pool); });
  CHECK(size.Get() == 4);
}

TEST_CASE("Stream") {
  jobpool::Pool pool(2);
  int next = 0;
  int total = 0;
  std::vector<int> totals;
  const jobpool::Status status =
      jobpool::Stream(pool, [&] { return next < 6 ? std::optional(next++) : std::nullopt; })
          .Map([](int n) { return n * n; })
          .Filter([](int square) { return square % 2 == 1; })
          .Serial([&](int square) { return total += square; })
          .Run([&](int so_far) { totals.push_back(so_far); });  // 1, 10, 35
  CHECK(status == jobpool::Status::kOk);
  CHECK(totals == std::vector{1, 10, 35});
}

}  // namespace
