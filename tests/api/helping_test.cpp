// Options::callers_help.
#include <array>
#include <atomic>
#include <stdexcept>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

// Each has the pool run the job, and waits for that with no deadline.
using Wait = void (*)(Pool&, const VoidJob&);

void ByFork(Pool& pool, const VoidJob& job) { ForkJoin(pool, job); }
void ByLoop(Pool& pool, const VoidJob& job) {
  For(pool, 0, 1, [&](int) { job(); });
}
void ByFuture(Pool& pool, const VoidJob& job) { pool.Submit(job).Get(); }
void ByBatch(Pool& pool, const VoidJob& job) {
  Batch<> batch(pool);
  batch.Queue(job);
  batch.WaitAll();
}
void ByWaitAll(Pool& pool, const VoidJob& job) {
  pool.WaitCount(1);
  pool.Push(VoidJob([&] { job(), pool.JobDone(); }));
  pool.WaitAll();
}
void ByWaitIdle(Pool& pool, const VoidJob& job) {
  pool.Push(job);
  pool.WaitIdle();
}

constexpr std::array<Wait, 6> kWaits{ByFork, ByLoop, ByFuture, ByBatch, ByWaitAll, ByWaitIdle};

bool RunsOnCaller(Pool& pool, Wait wait) {
  std::thread::id runner;
  wait(pool, [&] { runner = std::this_thread::get_id(); });
  return runner == std::this_thread::get_id();
}

TEST_CASE("Unless callers_help is set, only workers run jobs and branches") {
  Pool pool(2);
  for (const Wait wait : kWaits) {
    for (int i = 0; i < 20; ++i) CHECK_FALSE(RunsOnCaller(pool, wait));
  }
}

TEST_CASE("With callers_help, each kind of wait can run what it waits for") {
  Pool pool({.workers = 1, .callers_help = true});
  CHECK(RunsOnCaller(pool, ByFork));
  CHECK(RunsOnCaller(pool, ByLoop));
  // The worker may get to a pushed job before the wait begins.
  for (const Wait wait : kWaits) {
    CHECK(PollUntil([&] {
      bool helped = false;
      for (int i = 0; i < 20; ++i) helped |= RunsOnCaller(pool, wait);
      return helped;
    }));
  }
  pool.WaitIdle();
  CheckBooks(pool);
}

TEST_CASE("P7: a caller that helps is inside the pool, with a worker's index, until it returns") {
  Pool pool({.workers = 1, .queue_capacity = 0, .callers_help = true});
  Future<int> overflow;
  ByFork(pool, [&] {
    CHECK(WorkerIndex() == 0U);
    CHECK(pool.Running() == 1);
    CHECK_THROWS_AS(pool.WaitIdle(), std::logic_error);
    CHECK(pool.TryPush(Nothing{}) == Status::kFull);
    CHECK(pool.Submit(Return{1}).Get() == 1);
    overflow = pool.Submit(Return{2});
    // The lent worker does not run it.
    CHECK(overflow.Wait(kSoon) == Status::kTimeout);
  });
  CHECK_FALSE(WorkerIndex().has_value());
  CHECK(overflow.Wait(kDistant) == Status::kOk);

  CHECK_THROWS_WITH(ByFork(pool, Throw{"failed"}), "failed");
  CHECK_FALSE(WorkerIndex().has_value());
  CHECK(pool.WaitIdle() == Status::kOk);
}

TEST_CASE("P2: callers and workers never share an index, so no more run than `workers`") {
  Pool pool({.workers = 2, .queue_capacity = 2, .callers_help = true});
  std::array<std::atomic<bool>, 2> in_use{};
  std::array<int, 2> runs{};  // What goes with an index needs no lock.
  const VoidJob job = [&] {
    const std::size_t index = WorkerIndex().value();
    if (in_use.at(index).exchange(true, std::memory_order_relaxed)) FAIL_CHECK("it is shared");
    ++runs[index];
    std::this_thread::yield();
    in_use[index].store(false, std::memory_order_relaxed);
  };
  InParallel(6, [&](int caller) {
    for (int i = 0; i < 50; ++i) kWaits[static_cast<std::size_t>(caller)](pool, job);
  });
  pool.WaitIdle();
  CHECK(runs[0] + runs[1] == 300);
  CheckBooks(pool);
}

TEST_CASE("P4: the other workers join in a loop that its caller runs") {
  Pool pool({.workers = 4, .min_workers = 1, .callers_help = true});
  Latch all(4);
  const std::thread::id caller = std::this_thread::get_id();
  For(pool, 0, 4, [&](int i) {
    CHECK((std::this_thread::get_id() == caller) == (i == 0));
    all.ArriveAndWait();
  });
}

TEST_CASE("P2: with no free worker the caller just waits") {
  for (const Wait wait : kWaits) {
    Pool pool({.workers = 1, .callers_help = true});
    Blocker blocker(pool);
    std::atomic<bool> ran{false};
    const std::jthread caller([&] { wait(pool, [&] { ran = true; }); });
    CHECK(PollUntil([&] { return pool.JobQueue().Size() == 1; }));
    CHECK(pool.WaitIdle(kSoon) == Status::kTimeout);
    CHECK_FALSE(ran);
    blocker.Open();
  }
}

TEST_CASE("A wait with a deadline does not help, and nor does a worker of another pool") {
  Pool pool({.workers = 2, .callers_help = true});
  const Wait timed_future = [](Pool& on, const VoidJob& job) { on.Submit(job).Wait(kDistant); };
  const Wait timed_idle = [](Pool& on, const VoidJob& job) { on.Push(job), on.WaitIdle(kDistant); };
  for (int i = 0; i < 50; ++i) {
    CHECK_FALSE(RunsOnCaller(pool, timed_future));
    CHECK_FALSE(RunsOnCaller(pool, timed_idle));
  }
  Pool other(1);
  RunInside(other, [&] {
    for (const Wait wait : kWaits) CHECK_FALSE(RunsOnCaller(pool, wait));
  });
}

TEST_CASE("A worker whose place is lent does not retire until it is given back") {
  Log<std::size_t> stopped;
  Pool pool({.workers = 2,
             .on_worker_stop = [&](std::size_t index) { stopped.Add(index); },
             .callers_help = true});
  std::size_t lent = 0;
  ByFork(pool, [&] {
    lent = WorkerIndex().value();
    pool.Tune(1);
    CHECK(AwaitWorkers(pool, 1));
    CHECK(pool.Release() == Status::kClosed);
    CHECK(stopped.Items() == std::vector{1 - lent});
  });
  CHECK(pool.Release() == Status::kOk);
  CHECK(stopped.Items() == std::vector{1 - lent, lent});
}

TEST_CASE("P7: a job that its caller runs may destroy the pool") {
  auto pool = std::make_unique<Pool>(Options{.workers = 2, .name = "lent", .callers_help = true});
  ByFork(*pool, [&] { pool = nullptr; });
  CHECK(AwaitThreadsNamed("lent", 0));
}

TEST_CASE("callers_help cannot be combined with on_worker_start or stack_size") {
  CHECK_THROWS_WITH_AS(Pool({.on_worker_start = [](std::size_t) {}, .callers_help = true}),
                       "jobpool: callers_help is set, but cannot be combined with on_worker_start",
                       std::invalid_argument);
  CHECK_THROWS_WITH_AS(Pool({.stack_size = 1 << 20, .callers_help = true}),
                       "jobpool: callers_help is set, but cannot be combined with stack_size",
                       std::invalid_argument);
}

}  // namespace
}  // namespace jobpool::test
