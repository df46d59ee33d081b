#include "policy/worker_counts.hpp"

#include <doctest/doctest.h>

namespace jobpool::detail {
namespace {

TEST_CASE("Unused is the limit less the busy workers, whatever the others are doing") {
  CHECK(WorkerCounts{.limit = 5, .busy = 2, .searching = 1, .free = 1, .threads = 4}.Unused() == 3);
  CHECK(WorkerCounts{.limit = SIZE_MAX, .busy = 1}.Unused() == SIZE_MAX - 1);
}

TEST_CASE("Unused is zero once the limit has fallen below the busy workers") {
  CHECK(WorkerCounts{.limit = 1, .busy = 3}.Unused() == 0);
}

TEST_CASE("A pool may grow while it has fewer threads than its limit") {
  CHECK(WorkerCounts{.limit = 2, .threads = 1}.MayGrow());
  CHECK_FALSE(WorkerCounts{.limit = 2, .threads = 2}.MayGrow());
  CHECK_FALSE(WorkerCounts{.limit = 2, .threads = 3}.MayGrow());
}

}  // namespace
}  // namespace jobpool::detail
