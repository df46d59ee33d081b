// Jobs that end their process or their thread.

#include <doctest/doctest.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <jobpool/jobpool.hpp>
#include <memory>
#include <thread>

#include "stress/busy_workers.hpp"
#include "stress/process/child.hpp"
#include "support/sync.hpp"
#include "support/threads.hpp"

namespace jobpool::test {
namespace {

constexpr int kExitCode = 42;

[[noreturn]] void SleepForEver() {
  for (;;) pause();
}

void ExitFromJob(Pool& pool) {
  pool.JobQueue().Push([] { std::exit(kExitCode); });
  SleepForEver();
}

TEST_CASE("A job that calls exit ends the process with its code") {
  CHECK(ExitCodeOf([] {
          Pool pool(2, 8);
          pool.JobQueue().Push(SleepForEver);
          ExitFromJob(pool);
        }) == kExitCode);
  CHECK(ExitCodeOf([] { ExitFromJob(DefaultPool()); }) == kExitCode);
}

TEST_CASE("P7: a job that calls exit destroys a static pool without waiting for itself") {
  CHECK(ExitCodeOf([] {
          static Pool pool(2, 8);
          ExitFromJob(pool);
        }) == kExitCode);
}

TEST_CASE("Exit does not wait for the jobs of DefaultPool") {
  CHECK(ExitCodeOf([] {
          DefaultPool().JobQueue().Push(SleepForEver);
          EXPECT(PollUntil([] { return DefaultPool().Running() == 1; }));
        }) == 0);
}

TEST_CASE("P6: a thread that is being cancelled finishes its Release") {
  for (int round = 0; round < 20; ++round) {
    Pool pool(2, 8);
    Status status = Status::kTimeout;
    std::thread([&] {
      pthread_cancel(pthread_self());
      status = pool.Release();
    }).join();
    REQUIRE(status == Status::kOk);
  }
}

TEST_CASE("P8: a job that calls pthread_exit has failed, and its worker is replaced") {
  std::atomic<int> errors{0};
  Pool pool(
      {.workers = 2, .name = "exiting", .on_error = [&](const std::exception_ptr&) { ++errors; }});
  const auto capture = std::make_shared<int>();
  for (int i = 0; i < 5; ++i) pool.JobQueue().Push([capture] { pthread_exit(nullptr); });
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(capture.use_count() == 1);
  CHECK(pool.Stats().failed == 5);
  CHECK(errors == 5);

  ExpectEveryWorkerWorks(pool);
  CHECK(pool.Release() == Status::kOk);
  CHECK(PollUntil([] { return CountThreads("exiting") == 0; }));
}

TEST_CASE("P8: futures and batches hear of a job that calls pthread_exit") {
  Pool pool(1, 8);
  const auto exit_thread = [] { pthread_exit(nullptr); };
  Future<void> future = pool.Submit(exit_thread);
  CHECK(future.Wait() == Status::kFailed);
  CHECK_THROWS(future.Get());

  Batch<> batch(pool);
  batch.Queue(exit_thread);
  CHECK_THROWS(batch.WaitAll());

  // Run by its waiter, the inner job takes the outer one with it.
  Future<void> inner;
  Future<void> outer = pool.Submit([&] {
    inner = pool.Submit(exit_thread);
    inner.Wait();
  });
  CHECK_THROWS(outer.Get());
  CHECK_THROWS(inner.Get());
  CHECK(pool.Stats().failed == 4);
  ExpectEveryWorkerWorks(pool);
}

TEST_CASE("P6: Release drains a queue whose jobs all call pthread_exit") {
  Pool pool({.workers = 2, .on_error = [](const std::exception_ptr&) {}});
  BusyWorkers busy(pool);
  for (int i = 0; i < 20; ++i) pool.JobQueue().Push([] { pthread_exit(nullptr); });
  pool.Close();
  busy.Free();
  CHECK(pool.Release() == Status::kOk);
  CHECK(pool.Stats().failed == 20);
}

}  // namespace
}  // namespace jobpool::test
