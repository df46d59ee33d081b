// No job is lost and nothing crashes when the Nth allocation of a push fails (P1, P11).

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <jobpool/jobpool.hpp>
#include <new>
#include <optional>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "stress/busy_workers.hpp"
#include "stress/faults/fault.hpp"
#include "stress/faults/tally.hpp"

// NOLINTBEGIN(bugprone-use-after-move): a refused job stays with the caller, which is checked.

namespace jobpool::test {
namespace {

// Enough to make the queue allocate more than once.
constexpr std::size_t kJobs = 270;
// The ring at the queue's front holds at most this many plain jobs, which need no memory.
constexpr std::size_t kMostInFront = 1024;

struct LargeJob : TalliedJob {
  using TalliedJob::TalliedJob;
  std::array<char, 200> ballast{};
};
struct RiskyMoveJob : TalliedJob {
  using TalliedJob::TalliedJob;
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): that is the shape under test.
  RiskyMoveJob(RiskyMoveJob&& other) noexcept(false) : TalliedJob(std::move(other)) {}
};

// A pool whose one worker is busy, so that what is pushed stays queued.
struct Backlog {
  Backlog() {
    for (std::size_t i = 0; i < kMostInFront; ++i) pool.JobQueue().Push([] {});
  }

  Tally tally;
  FuncPool<TalliedJob> func_pool{{.workers = 1, .queue_capacity = kMostInFront + kJobs},
                                 [](TalliedJob job) { job(); }};
  Pool& pool = func_pool.pool();
  Batch<> batch{pool};
  BusyWorkers busy{pool};

  // The failed push must have given its place back, and every accepted job must run.
  void CheckBooks() {
    CHECK(pool.JobQueue().Size() == kMostInFront + tally.accepted);
    while (pool.JobQueue().TryPush(TalliedJob(tally)) == Status::kOk) ++tally.accepted;
    CHECK(tally.accepted == kJobs);
    busy.Free();
    CHECK(batch.WaitAll() == Status::kOk);
    CHECK(pool.WaitIdle() == Status::kOk);
    CHECK(tally.ran == kJobs);
    CHECK(pool.Stats().accepted == kMostInFront + kJobs + 1);
  }
};

template <std::derived_from<TalliedJob> Job>
void CheckEveryFailure(const std::function<void(Backlog&, Job&&)>& push) {
  ForEveryN(Resource::kMemory, [&](Fault& fault) {
    Backlog backlog;
    for (bool pushed = true; pushed && backlog.tally.accepted < kJobs;) {
      Job job(backlog.tally);
      pushed = fault.Survives([&] { push(backlog, std::move(job)); });
      if (pushed) ++backlog.tally.accepted;
      // A job whose move may throw is moved before the queue is asked for memory.
      if (std::is_nothrow_move_constructible_v<Job>) CHECK(job.Untouched() != pushed);
    }
    backlog.CheckBooks();
  });
}

template <std::derived_from<TalliedJob> Job>
void CheckPush(const PushOptions& options = {}) {
  CheckEveryFailure<Job>(
      [&](Backlog& backlog, Job&& job) { backlog.pool.JobQueue().Push(std::move(job), options); });
}

TEST_CASE("P11: a Push without memory throws bad_alloc and accepts nothing") {
  CheckPush<TalliedJob>();
  CheckPush<LargeJob>();
  CheckPush<RiskyMoveJob>();
}

TEST_CASE("P11: the Push that makes the queue behind its front fails as cleanly") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Tally tally;
    Pool pool(1, 2 * kMostInFront);
    BusyWorkers busy(pool);
    for (std::size_t i = 0; i <= kMostInFront; ++i) {
      TalliedJob job(tally);
      const bool pushed = fault.Survives([&] { pool.JobQueue().Push(std::move(job)); });
      CHECK(job.Untouched() != pushed);
      if (!pushed) CHECK(pool.JobQueue().Push(std::move(job)) == Status::kOk);
    }
    busy.Free();
    CHECK(pool.WaitIdle() == Status::kOk);
    CHECK(tally.ran == kMostInFront + 1);
  });
}

TEST_CASE("P11: a Push with options and without memory throws bad_alloc and accepts nothing") {
  const std::stop_source source;
  CheckPush<StoppableJob>({.stop = source.get_token()});
  CheckPush<LargeJob>({.start_by = std::chrono::hours(1)});
}

TEST_CASE("P11: a TryPush that cannot copy its job throws bad_alloc and accepts nothing") {
  CheckEveryFailure<RiskyMoveJob>([](Backlog& backlog, RiskyMoveJob&&) {
    const auto job = [&tally = backlog.tally, text = std::string(100, 'x')] { ++tally.ran; };
    static_cast<void>(backlog.pool.JobQueue().TryPush(job));
  });
}

TEST_CASE("P11: an Invoke without memory throws bad_alloc and accepts nothing") {
  CheckEveryFailure<TalliedJob>(
      [](Backlog& backlog, TalliedJob&& job) { backlog.func_pool.Invoke(std::move(job)); });
}

TEST_CASE("P11: a Submit without memory throws bad_alloc and accepts nothing") {
  CheckEveryFailure<StoppableJob>(
      [](Backlog& backlog, StoppableJob&& job) { backlog.pool.Submit(std::move(job)); });
}

TEST_CASE("P11: a Batch::Queue without memory throws bad_alloc and accepts nothing") {
  CheckEveryFailure<TalliedJob>(
      [](Backlog& backlog, TalliedJob&& job) { backlog.batch.Queue(std::move(job)); });
}

TEST_CASE("P11: a PushMany without memory takes a prefix of the jobs, and runs just those") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Backlog backlog;
    std::vector<TalliedJob> jobs;
    for (std::size_t i = 0; i < kJobs; ++i) jobs.emplace_back(backlog.tally);
    PushManyResult result;
    CHECK(fault.Survives([&] { result = backlog.pool.JobQueue().PushMany(std::move(jobs)); }));
    CHECK(result.status == (result.accepted == kJobs ? Status::kOk : Status::kFailed));
    if (result.status == Status::kFailed) {
      CHECK_THROWS_AS(std::rethrow_exception(result.error), std::bad_alloc);
    }
    backlog.tally.accepted = result.accepted;
    for (std::size_t i = 0; i < kJobs; ++i) {
      CHECK(jobs[i].Untouched() == (i >= backlog.tally.accepted));
    }
    backlog.CheckBooks();
  });
}

TEST_CASE("P11: a Batch short of memory has a result for every job that it accepted") {
  for (const Order order : {Order::kCompletion, Order::kInput}) {
    ForEveryN(Resource::kMemory, [order](Fault& fault) {
      Pool pool(2, 4);
      std::optional<Batch<std::size_t>> batch;
      std::size_t accepted = 0;
      fault.Survives([&] {
        batch.emplace(pool, BatchOptions{.order = order});
        for (; accepted < 20; ++accepted) batch->Queue([accepted] { return accepted; });
      });
      if (!batch) return;
      batch->QueueComplete();
      std::size_t results = 0;
      for (auto&& result : batch->Results()) {
        CHECK(result.Get() == result.index());
        ++results;
      }
      CHECK(results == accepted);
    });
  }
}

TEST_CASE("P11: a Pipeline short of memory throws bad_alloc once nothing runs") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Pool pool(2, 4);
    int read = 0;
    int sunk = 0;
    const bool finished = fault.Survives([&] {
      Pipeline(
          pool, [&] { return read < 20 ? std::optional(read++) : std::nullopt; },
          [](int item) { return item; }, [&](int item) { EXPECT(item == sunk++); });
    });
    CHECK(finished == (sunk == 20));
    CHECK(pool.Running() + pool.JobQueue().Size() == 0);
  });
}

TEST_CASE("P11: a ForEach short of memory throws bad_alloc once nothing runs") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Pool pool(2, 4);
    std::vector<int> visits(1000);
    const bool finished = fault.Survives([&] { ForEach(pool, visits, [](int& n) { ++n; }); });
    CHECK(pool.Running() + pool.JobQueue().Size() == 0);
    CHECK(std::ranges::all_of(visits, [&](int n) { return n == 1 || (n == 0 && !finished); }));
  });
}

}  // namespace
}  // namespace jobpool::test

// NOLINTEND(bugprone-use-after-move)
