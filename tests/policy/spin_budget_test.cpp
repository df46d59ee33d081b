#include "policy/spin_budget.hpp"

#include <doctest/doctest.h>

namespace jobpool::detail {
namespace {

constexpr tuning::Duration kLength{1234};

// Records a failed spin, and returns how many waits skip theirs before the next one spins.
std::uint32_t SkipsAfterFailure(SpinBudget& budget) {
  budget.Record(false);
  std::uint32_t skips = 0;
  while (skips <= tuning::kMostSpinsSkipped && budget.Take() != kLength) ++skips;
  return skips;
}

TEST_CASE("Every wait spins while spins pay off") {
  SpinBudget budget(kLength, 2);
  for (int i = 0; i < 3; ++i) {
    CHECK(budget.Take() == kLength);
    budget.Record(true);
  }
}

TEST_CASE("Nothing spins on one CPU") {
  CHECK(SpinBudget(kLength, 1).Take() == tuning::Duration::zero());
}

TEST_CASE("One failed spin is forgiven") {
  SpinBudget budget(kLength, 2);
  CHECK(SkipsAfterFailure(budget) == 0);
}

TEST_CASE("Each further failure doubles the distance between spins") {
  SpinBudget budget(kLength, 2);
  for (std::uint32_t apart = SkipsAfterFailure(budget) + 1; 2 * apart <= tuning::kMostSpinsSkipped;
       apart *= 2) {
    CHECK(SkipsAfterFailure(budget) + 1 == 2 * apart);
  }
}

TEST_CASE("No more than kMostSpinsSkipped waits skip in a row") {
  SpinBudget budget(kLength, 2);
  for (int i = 0; i < 40; ++i) SkipsAfterFailure(budget);
  CHECK(SkipsAfterFailure(budget) == tuning::kMostSpinsSkipped);
}

TEST_CASE("A spin that pays off clears the failures") {
  SpinBudget budget(kLength, 2);
  const std::uint32_t at_first = SkipsAfterFailure(budget);
  for (int i = 0; i < 5; ++i) budget.Record(false);
  budget.Record(true);
  CHECK(budget.Take() == kLength);
  CHECK(SkipsAfterFailure(budget) == at_first);
}

}  // namespace
}  // namespace jobpool::detail
