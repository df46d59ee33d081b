// The examples of docs/sharing.md, of its two recipes and of the headers that it covers, and what
// those say of their results.
#include <doctest/doctest.h>
#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace sharing_examples {
namespace {

// A library with callbacks.
void AsyncFetch(const std::string& url,
                const std::function<void(std::error_code, std::string)>& done) {
  done(url.empty() ? std::make_error_code(std::errc::invalid_argument) : std::error_code(), "page");
}

jobpool::Future<std::string> Fetch(jobpool::Where where, const std::string& url) {
  auto promise = std::make_shared<jobpool::Promise<std::string>>(where);
  jobpool::Future<std::string> page = promise->GetFuture();
  AsyncFetch(url, [promise](std::error_code error, std::string body) {
    error ? promise->Fail(std::make_exception_ptr(std::system_error(error)))
          : promise->Set(std::move(body));
  });
  return page;
}

TEST_CASE("A callback") {
  jobpool::Pool pool(1);
  CHECK(Fetch(pool, "a").Get() == "page");
  CHECK_THROWS_AS(Fetch(pool, "").Get(), std::system_error);
}

TEST_CASE("SharedFuture") {
  jobpool::Pool pool(1);
  const jobpool::SharedFuture<std::string> page = Fetch(pool, "a").Share();
  jobpool::Future<std::size_t> size = page.Then([](const std::string& s) { return s.size(); });
  const std::string& text = page.Get();
  CHECK(size.Get() == text.size());
}

std::atomic<int> renderings = 0;

std::string Render(int id) {
  ++renderings;
  if (id < 0) throw std::runtime_error("no such page");
  return std::to_string(id);
}

class PageCache {
 public:
  explicit PageCache(jobpool::Pool& pool) : pool_(pool) {}

  jobpool::SharedFuture<std::string> Get(int id) {
    const std::lock_guard lock(mutex_);
    jobpool::SharedFuture<std::string>& entry = pages_[id];
    const bool has_failed = entry.Valid() && entry.Ready() && entry.Wait() != jobpool::Status::kOk;
    if (entry.Valid() && !has_failed) return entry;
    jobpool::Promise<> start(pool_);  // Unlike Submit, Then never waits for room.
    entry = start.GetFuture().Then([id] { return Render(id); }).Share();
    start.Set();
    return entry;
  }

 private:
  jobpool::Pool& pool_;
  std::mutex mutex_;
  std::map<int, jobpool::SharedFuture<std::string>> pages_;
};

TEST_CASE("A cache that computes each entry once") {
  renderings = 0;
  jobpool::Pool pool(1, 0);
  PageCache cache(pool);
  std::vector<jobpool::Future<std::string>> readers(8);
  for (auto& reader : readers) reader = pool.Submit([&] { return cache.Get(7).Get(); });
  for (auto& reader : readers) CHECK(reader.Get() == "7");
  CHECK(renderings == 1);
  CHECK_THROWS(cache.Get(-1).Get());
  CHECK_THROWS(cache.Get(-1).Get());
  CHECK(renderings == 3);
}

TEST_CASE("SingleFlight") {
  jobpool::Pool pool(1);
  const int id = 7;
  jobpool::SingleFlight<int, std::string> flights;
  const jobpool::SharedFuture<std::string> page =
      flights.Submit(pool, id, [=] { return Render(id); });
  CHECK(page.Get() == "7");
}

jobpool::Task<std::string> FetchPolitely(jobpool::Pool& pool, jobpool::Semaphore& connections) {
  const jobpool::Semaphore::Permit permit = co_await connections.Acquire();
  co_return co_await Fetch(pool, "https://example.org");
}

TEST_CASE("Semaphore") {
  jobpool::Pool pool(1);
  jobpool::Semaphore connections(pool, 8);
  CHECK(pool.Submit([&] { return FetchPolitely(pool, connections); }).Get() == "page");
}

}  // namespace
}  // namespace sharing_examples

// The headers' examples leave out `jobpool::`.
namespace jobpool::sharing_header_examples {
namespace {

int Measure() { return 42; }
constexpr auto double_it = [](int value) { return 2 * value; };  // NOLINT(*-identifier-naming)

TEST_CASE("promise.hpp") {
  Pool pool(1);
  Promise<int> promise(pool);
  Future<int> doubled = promise.GetFuture().Then(double_it);
  promise.Set(21);
  CHECK(doubled.Get() == 42);
}

TEST_CASE("shared_future.hpp") {
  Pool pool(1);
  const SharedFuture<int> reading = pool.Submit(Measure).Share();
  Future<int> doubled = reading.Then(double_it);
  const int& value = reading.Get();
  CHECK(doubled.Get() == 2 * value);
}

TEST_CASE("single_flight.hpp") {
  Pool pool(1);
  SingleFlight<std::string, int> readings;
  const SharedFuture<int> reading = readings.Submit(pool, "boiler", Measure);
  CHECK(reading.Get() == 42);
}

TEST_CASE("semaphore.hpp") {
  Pool pool(1);
  Semaphore connections(pool, 8);
  Future<int> reading = connections.Acquire().Then([](Semaphore::Permit) { return Measure(); });
  CHECK(reading.Get() == 42);
}

}  // namespace
}  // namespace jobpool::sharing_header_examples
