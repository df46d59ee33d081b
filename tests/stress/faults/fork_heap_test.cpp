// What forks and loops allocate, counted exactly at operator new.

#include <doctest/doctest.h>

#include <cstddef>
#include <functional>
#include <jobpool/jobpool.hpp>
#include <vector>

#include "stress/faults/heap.hpp"
#include "support/sync.hpp"

namespace jobpool::test {
namespace {

int CountLeaves(Pool& pool, int depth) {
  if (depth == 0) return 1;
  int left = 0;
  int right = 0;
  ForkJoin(
      pool, [&] { left = CountLeaves(pool, depth - 1); },
      [&] { right = CountLeaves(pool, depth - 1); });
  return left + right;
}

TEST_CASE("From inside, forks and loops allocate nothing, whether or not they are stolen") {
  for (const std::size_t workers : {1U, 3U}) {
    Pool pool(workers);
    std::vector<std::size_t> numbers(2000);
    Latch all(workers);
    const auto count_allocations = [&] {
      const std::size_t before = CountHeap().allocations;
      CountLeaves(pool, 10);
      const auto nothing = [] {};
      ForkJoin(pool, nothing, nothing, nothing);
      For(pool, 0, numbers.size(), [&](std::size_t i) {
        all.ArriveAndWait();
        numbers[i] = i * i % 1009;
      });
      Reduce(pool, numbers, std::size_t{0}, std::plus());
      Sort(pool, numbers);
      return CountHeap().allocations - before;
    };
    CHECK(pool.Submit(count_allocations).Get() == 0);
  }
}

}  // namespace
}  // namespace jobpool::test
