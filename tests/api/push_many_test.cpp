// JobQueue::PushMany loses no job of a range, and keeps the queue's bound and order (P1 to P3).
#include <algorithm>
#include <list>
#include <span>
#include <stdexcept>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

TEST_CASE("PushMany keeps the order of a range much longer than the queue") {
  for (const std::size_t capacity : {0U, 7U, 2000U}) {
    std::vector<int> order;
    std::list<Append> jobs;
    for (int i = 0; i < 1000; ++i) jobs.push_back({&order, i});
    Pool pool(1, capacity);
    const PushManyResult result = pool.JobQueue().PushMany(jobs);
    CHECK(result.status == Status::kOk);
    CHECK(result.accepted == 1000);
    pool.WaitIdle();
    CHECK(order == Iota(1000));
  }
}

TEST_CASE("PushMany takes what fits, and leaves the rest untouched") {
  std::vector<Fate> fates(10);
  std::vector<Probe> jobs(fates.begin(), fates.end());
  Pool pool(1, 4);
  Blocker blocker(pool);
  std::stop_source stop;
  PushOptions options;
  Status refusal = Status::kFull;
  VoidJob end_wait = Nothing{};
  SUBCASE("until the deadline") { options.wait = kSoon; }
  SUBCASE("until the pool closes") {
    refusal = Status::kClosed;
    end_wait = [&] { pool.Close(); };
  }
  SUBCASE("until the token fires") {
    options.stop = stop.get_token();
    refusal = Status::kCancelled;
    end_wait = [&] { stop.request_stop(); };
  }
  Background pusher([&] {
    const PushManyResult result = pool.JobQueue().PushMany(std::move(jobs), options);
    CHECK(result.accepted == 4);
    return result.status;
  });
  if (refusal != Status::kFull) CHECK(AwaitBlockedPushers(pool, 1));
  end_wait();
  CHECK(pusher.Join() == refusal);
  blocker.Open();
  pool.WaitIdle();
  for (std::size_t i = 0; i < 4; ++i) {
    CHECK((refusal == Status::kCancelled ? fates[i].DroppedAs(refusal) : fates[i].RanOnce()));
  }
  for (std::size_t i = 4; i < jobs.size(); ++i) CHECK(jobs[i].Intact());
}

TEST_CASE("PushMany copies from an lvalue, and wakes a worker for every job") {
  Pool pool(16, 0);
  Latch barrier(16);
  std::vector<VoidJob> jobs(16, [&] { barrier.ArriveAndWait(); });
  CHECK(pool.JobQueue().PushMany(jobs).accepted == 16);
  pool.WaitIdle();
  CHECK(std::ranges::count(jobs, true, [](const VoidJob& job) { return job != nullptr; }) == 16);
}

TEST_CASE("PushMany copies from a view, which does not own its jobs") {
  Pool pool(1, 4);
  std::vector<VoidJob> jobs(2, Nothing{});
  CHECK(pool.JobQueue().PushMany(std::span(jobs)).accepted == 2);
  CHECK(jobs.front() != nullptr);
}

TEST_CASE("PushMany accepts an empty range") {
  Pool pool(1, 4);
  const PushManyResult result = pool.JobQueue().PushMany(std::vector<VoidJob>());
  CHECK(result.status == Status::kOk);
  CHECK(result.accepted == 0);
}

TEST_CASE("PushMany stops at a job that cannot be pushed, and says why and how far it came") {
  Pool pool(1, 4);
  std::vector<VoidJob> jobs{Nothing{}, Nothing{}, nullptr, Nothing{}};
  PushManyResult result;
  SUBCASE("copied") { result = pool.JobQueue().PushMany(jobs); }
  SUBCASE("moved") { result = pool.JobQueue().PushMany(std::move(jobs)); }
  CHECK(result.status == Status::kFailed);
  CHECK(result.accepted == 2);
  REQUIRE(result.error != nullptr);
  CHECK_THROWS_AS(std::rethrow_exception(result.error), std::invalid_argument);
  pool.WaitIdle();
  CHECK(pool.Stats().succeeded == 2);
}

TEST_CASE("PushMany makes no job ahead that a refusal would lose") {
  struct Maker {  // A forward iterator that makes each job as it is read.
    using value_type = Probe;
    using difference_type = std::ptrdiff_t;
    Probe operator*() const { return Probe(*fate); }
    Maker& operator++() { return ++fate, *this; }
    Maker operator++(int) { return {fate++}; }
    bool operator==(const Maker&) const = default;
    Fate* fate = nullptr;
  };
  struct Makers {
    Maker begin() const { return {fates.data()}; }
    Maker end() const { return {fates.data() + fates.size()}; }
    std::vector<Fate>& fates;
  };
  static_assert(std::ranges::forward_range<Makers>);
  std::vector<Fate> fates(4);
  Pool pool(1, 2);
  const Blocker blocker(pool);
  CHECK(pool.JobQueue().PushMany(Makers{fates}, {.wait = 0s}).accepted == 2);
  CHECK(fates.back().Untouched());
}

}  // namespace
}  // namespace jobpool::test
