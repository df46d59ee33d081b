// What a pool allocates and keeps, counted exactly at operator new.

#include "stress/faults/heap.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
#include <jobpool/jobpool.hpp>
#include <memory>
#include <stop_token>

#include "stress/busy_workers.hpp"
#include "support/sync.hpp"

namespace jobpool::test {
namespace {

// The queue and the tickets may keep this much for the next jobs.
constexpr std::size_t kBytesThatMayBeKept = 1024 * 1024;

// How many allocations `push` makes in `jobs` calls, once the queue has been full.
std::size_t CountSteadyAllocations(Pool& pool, std::size_t jobs,
                                   const std::function<void()>& push) {
  {
    const BusyWorkers busy(pool);
    while (pool.JobQueue().Size() < pool.JobQueue().Capacity()) push();
  }
  const std::size_t before = CountHeap().allocations;
  for (std::size_t i = 0; i < jobs; ++i) push();
  pool.WaitIdle();
  return CountHeap().allocations - before;
}

// A backlog that straddles the queue's blocks differently may need one more, and an index for it.
constexpr std::size_t kStrayAllocations = 4;

TEST_CASE("A job with up to 48 bytes of captures allocates nothing") {
  FuncPool<int> func_pool({.workers = 2, .queue_capacity = 256}, [](int) {});
  Pool& pool = func_pool.pool();
  JobQueue& queue = pool.JobQueue();
  const auto plain = [captures = std::array<char, 48>{}] { return captures[0]; };
  const auto stoppable = [plain](const std::stop_token&) { plain(); };
  static_assert(sizeof(plain) == 48 && sizeof(stoppable) == 48);

  CHECK(CountSteadyAllocations(pool, 50'000, [&] { queue.Push(plain); }) <= kStrayAllocations);
  CHECK(CountSteadyAllocations(pool, 50'000, [&] { queue.Push(stoppable); }) <= kStrayAllocations);
  CHECK(CountSteadyAllocations(pool, 50'000, [&] { func_pool.Invoke(1); }) <= kStrayAllocations);
}

TEST_CASE("Submit and Batch::Queue allocate nothing in the steady state") {
  Pool pool(2, 256);
  Batch<> batch(pool);
  const auto submit = [&] { pool.Submit([] { return 1; }); };
  const auto queue = [&] {
    batch.Queue([ballast = std::array<char, 48>{}] { return ballast[0]; });
  };
  // The jobs in the workers' and the pusher's hands need a few more than a full queue did.
  constexpr std::size_t kInHand = 8;
  CHECK(CountSteadyAllocations(pool, 10'000, submit) <= kInHand);
  CHECK(CountSteadyAllocations(pool, 10'000, queue) <= kInHand);
}

TEST_CASE(
    "With every worker stuck, a million submits and cancels each free their slot and memory") {
  Pool pool(2, 2);
  const BusyWorkers busy(pool);
  // A live job at the head, so that dead tickets cannot simply be popped.
  CHECK(pool.JobQueue().Push([] {}) == Status::kOk);

  const std::size_t before = CountHeap().live_bytes;
  std::size_t most = before;
  std::size_t cancelled = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    Future<void> future = pool.Submit([] {}, {.wait = std::chrono::seconds(0)});
    if (future.Cancel() && future.Wait() == Status::kCancelled) ++cancelled;
    most = std::max(most, CountHeap().live_bytes);
  }
  CHECK(cancelled == 1'000'000);
  CHECK(pool.JobQueue().Size() == 1);
  CHECK(most <= before + kBytesThatMayBeKept);
}

TEST_CASE("P10: an idle pool holds no memory for finished jobs") {
  Pool pool(2, kUnlimited);
  Batch<> batch(pool);
  const std::stop_source never_stopped;
  const std::size_t before = CountHeap().live_bytes;
  for (const bool cancels : {false, true}) {
    {
      const BusyWorkers busy(pool);
      for (int i = 0; i < 40'000; ++i) {
        pool.JobQueue().Push([] {});
        pool.JobQueue().Push([ballast = std::array<char, 200>{}] { return ballast[0]; });
        pool.JobQueue().Push([](const std::stop_token&) {}, {.stop = never_stopped.get_token()});
        pool.Submit([] { return std::array<char, 200>{}; });
        batch.Queue([] {});
      }
      CHECK(CountHeap().live_bytes > before + 10 * kBytesThatMayBeKept);
      if (cancels) pool.Cancel();
    }
    CHECK(pool.WaitIdle() == Status::kOk);
    CHECK(PollUntil([&] { return CountHeap().live_bytes <= before + kBytesThatMayBeKept; }));
  }
}

TEST_CASE("P10: a queue that is cancelled after its workers have left is freed") {
  Pool pool(1, kUnlimited);
  const std::size_t before = CountHeap().live_bytes;
  pool.JobQueue().Push(
      [](const std::stop_token& stop) { CHECK(PollUntil([&] { return stop.stop_requested(); })); });
  REQUIRE(PollUntil([&] { return pool.Running() == 1; }));
  // The first drop holds up the others until the worker has gone to rest.
  const auto await_worker = [&](void*) { CHECK(PollUntil([&] { return pool.Running() == 0; })); };
  pool.JobQueue().Push([held = std::shared_ptr<void>(nullptr, await_worker)] {});
  for (int i = 0; i < 100'000; ++i) pool.JobQueue().Push([] {});
  pool.Cancel();
  CHECK(pool.Release() == Status::kOk);
  CHECK(CountHeap().live_bytes <= before + kBytesThatMayBeKept);
}

TEST_CASE("P10: a huge queue capacity reserves no memory") {
  const std::size_t before = CountHeap().live_bytes;
  const Pool pool(1, 1'000'000'000);
  CHECK(CountHeap().live_bytes <= before + kBytesThatMayBeKept);
}

}  // namespace
}  // namespace jobpool::test
