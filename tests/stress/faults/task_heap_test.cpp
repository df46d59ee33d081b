// The memory of tasks, counted at operator new, and what happens when there is none.

#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>
#include <memory>
#include <new>
#include <string>

#include "stress/faults/fault.hpp"
#include "stress/faults/heap.hpp"

namespace jobpool::test {
namespace {

// With a pool, each leaf suspends.
Task<int> CountLeaves(int depth, Pool* to_sleep_in) {
  if (depth == 0 && to_sleep_in != nullptr) co_await Sleep(*to_sleep_in, std::chrono::seconds(0));
  if (depth == 0) co_return 1;
  const auto [left, right] =
      co_await WhenAll(CountLeaves(depth - 1, to_sleep_in), CountLeaves(depth - 1, to_sleep_in));
  co_return left + right;
}

TEST_CASE("P10: the frames of a recursion of tasks come from the worker's spare ones") {
  Pool pool(1);
  const auto count = [&] { return pool.Submit([] { return CountLeaves(16, nullptr); }).Get(); };
  count();
  pool.WaitIdle();
  const HeapCounts before = CountHeap();
  CHECK(count() == 1 << 16);
  pool.WaitIdle();
  CHECK(CountHeap().allocations - before.allocations < 100);
  CHECK(CountHeap().live_blocks <= before.live_blocks + 2);
}

// A task that cannot throw waits for memory, so the fault must end for that to go on.
TEST_CASE("P11: whichever allocation fails, parallel tasks give their value or std::bad_alloc") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Pool pool({.workers = 1, .on_error = [](const std::exception_ptr& /*second*/) {}});
    Future<int> leaves;
    fault.Survives([&] {
      leaves = pool.Submit([&] { return CountLeaves(2, &pool); });
      leaves.Wait(std::chrono::milliseconds(20));
    });
    try {
      CHECK((!leaves.Valid() || leaves.Get() == 4));
    } catch (const std::bad_alloc&) {
      CHECK(fault.HasStruck());
    }
  });
}

TEST_CASE("P11: a push without memory keeps neither its context nor its cost") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    const auto context = std::make_shared<int>();
    Pool pool({.workers = 1,
               .cost_capacity = 10,
               .context = {[&] { return context; }, [](const std::shared_ptr<const void>&) {}}});
    std::atomic<int> runs = 0;
    const auto small = [&] { ++runs; };
    const auto copied = [small, name = std::string(100, 'x')] { small(); };
    int accepted = fault.Survives([&] { pool.Push(small); }) ? 1 : 0;
    accepted += fault.Survives([&] { pool.Push(copied, {.key = 1, .cost = 10}); }) ? 1 : 0;
    pool.WaitIdle();
    CHECK(runs == accepted);
    CHECK(context.use_count() == 1);
    CHECK(pool.TryPush(small, {.cost = 10}) == Status::kOk);
  });
}

}  // namespace
}  // namespace jobpool::test
