// Branches and loop elements that end their thread.

#include <doctest/doctest.h>
#include <pthread.h>

#include <atomic>
#include <exception>
#include <functional>
#include <jobpool/jobpool.hpp>
#include <stdexcept>

#include "stress/busy_workers.hpp"
#include "support/sync.hpp"

namespace jobpool::test {
namespace {

using Branch = std::function<void()>;

constexpr const char* kEnded = "jobpool: a job ended its thread";

void Exit() { pthread_exit(nullptr); }
void Return() {}

// Neither branch begins before `second` has been stolen. `by_loop` makes them a loop's elements.
void ForkApart(Pool& pool, bool by_loop, const Branch& first, const Branch& second) {
  Latch both(2);
  const auto run = [&](int i) { both.ArriveAndWait(), i == 0 ? first() : second(); };
  by_loop ? For(pool, 0, 2, run) : ForkJoin(pool, std::bind_front(run, 0), std::bind_front(run, 1));
}

TEST_CASE("P8: a branch that calls pthread_exit fails its call, and its worker is replaced") {
  std::atomic<int> errors{0};
  Pool pool({.workers = 2, .on_error = [&](const std::exception_ptr&) { ++errors; }});
  for (const bool by_loop : {false, true}) {
    CHECK_THROWS_WITH(ForkApart(pool, by_loop, Return, Exit), kEnded);
    CHECK_THROWS_WITH(ForkApart(pool, by_loop, Exit, Return), kEnded);
    CHECK(errors == 0);
    CHECK_THROWS_WITH(ForkApart(pool, by_loop, Exit, Exit), kEnded);
    CHECK(errors.exchange(0) == 1);
  }
  CHECK(pool.Stats().failed == 6);
  ExpectEveryWorkerWorks(pool);
}

TEST_CASE("P8: an exception is still heard when the thread that would rethrow it ends") {
  std::atomic<int> errors{0};
  Pool pool({.workers = 2, .on_error = [&](const std::exception_ptr&) { ++errors; }});
  const Branch fail = [] { throw std::logic_error("failed"); };
  for (const bool by_loop : {false, true}) {
    CHECK_THROWS_WITH(ForkApart(pool, by_loop, Exit, fail), kEnded);
    CHECK(errors.exchange(0) == 1);
    // The owner ends in a part of the stolen branch, which then throws something of its own.
    const Branch outlive_owner = [&] {
      CHECK_THROWS_WITH(ForkApart(pool, false, Return, Exit), kEnded);
      fail();
    };
    CHECK_THROWS_WITH(ForkApart(pool, by_loop, Return, outlive_owner), kEnded);
    CHECK(errors.exchange(0) == 1);
  }
}

// The C++ runtime ends the process if pthread_exit unwinds through a handler within a handler.
TEST_CASE("P8: a branch may call pthread_exit while its fork's owner is unwinding") {
  Pool pool({.workers = 2, .on_error = [](const std::exception_ptr&) {}});
  const Branch fail = [] { throw std::logic_error("failed"); };
  for (const Branch& unwind : {fail, Branch(Exit)}) {
    const Branch offer_exit = [&] {
      // A wait that runs out, in which the owner has time to take the other branch.
      const auto linger = [&] { pool.WaitAll(std::chrono::milliseconds(20)); };
      ForkJoin(pool, linger, Exit);
    };
    pool.WaitCount(1);
    CHECK_THROWS(ForkApart(pool, false, unwind, offer_exit));
    pool.JobDone();
  }
  ExpectEveryWorkerWorks(pool);
}

}  // namespace
}  // namespace jobpool::test
