#include "policy/flood_meter.hpp"

#include <doctest/doctest.h>

namespace jobpool::detail {
namespace {

using tuning::Duration;

constexpr Duration kTick{1};
// The time that a group takes if it neither earns credit nor spends it.
constexpr Duration kEven = static_cast<std::int64_t>(tuning::kJobsPerReading) * tuning::kFloodJob;

// A meter with no credit, and its clock.
struct Meter : FloodMeter {
  Meter() { Read(now, 0, 1); }

  // These each end one group of jobs.
  void Earn(Duration credit) { Read(now += kEven - credit, jobs += tuning::kJobsPerReading, 1); }
  void Spend(Duration credit) { Earn(-credit); }

  void EarnTheMost() {
    for (Duration earned{}; earned < 2 * tuning::kMostFloodCredit; earned += kEven) Earn(kEven);
  }

  tuning::Time now{std::chrono::hours(1)};
  std::uint64_t jobs = 0;
};

TEST_CASE("A new meter sees no flood") { CHECK_FALSE(FloodMeter().Flooded()); }

TEST_CASE("A reading is due kJobsPerReading jobs after the last") {
  Meter meter;
  meter.Earn(kTick);
  CHECK_FALSE(meter.ReadingIsDue(meter.jobs + tuning::kJobsPerReading - 1));
  CHECK(meter.ReadingIsDue(meter.jobs + tuning::kJobsPerReading));
}

TEST_CASE("Long jobs that end often, because many workers run them, are no flood") {
  Meter meter;
  meter.Read(meter.now + kEven / 16, tuning::kJobsPerReading, 64);
  CHECK_FALSE(meter.Flooded());
}

TEST_CASE("A flood begins with a group whose jobs took under kFloodJob each") {
  Meter meter;
  meter.Earn(Duration::zero());
  CHECK_FALSE(meter.Flooded());
  meter.Earn(kTick);
  CHECK(meter.Flooded());
}

TEST_CASE("A flood lasts until slow groups have spent what quick ones earned") {
  Meter meter;
  meter.Earn(2 * kTick);
  meter.Earn(3 * kTick);
  meter.Spend(4 * kTick);
  CHECK(meter.Flooded());
  meter.Spend(kTick);
  CHECK_FALSE(meter.Flooded());
}

TEST_CASE("Slow groups run up no debt") {
  Meter meter;
  meter.Spend(std::chrono::hours(1));
  CHECK_FALSE(meter.Flooded());
  meter.Earn(kTick);
  CHECK(meter.Flooded());
}

TEST_CASE("Credit stops at kMostFloodCredit") {
  Meter meter;
  meter.EarnTheMost();
  meter.Spend(tuning::kMostFloodCredit - kTick);
  CHECK(meter.Flooded());
  meter.Spend(kTick);
  CHECK_FALSE(meter.Flooded());
}

TEST_CASE("A group in which the queue ran dry costs at most kMostForDryReading") {
  Meter meter;
  meter.EarnTheMost();
  meter.RanDry(0);
  meter.Spend(std::chrono::hours(1));
  meter.Spend(tuning::kMostFloodCredit - tuning::kMostForDryReading - kTick);
  CHECK(meter.Flooded());
  meter.Spend(kTick);
  CHECK_FALSE(meter.Flooded());
}

TEST_CASE("A flood ends once there has been no reading for kFloodStaleAfter") {
  Meter meter;
  meter.EarnTheMost();
  meter.EndIfStale(meter.now + tuning::kFloodStaleAfter);
  CHECK(meter.Flooded());
  meter.EndIfStale(meter.now + tuning::kFloodStaleAfter + kTick);
  CHECK_FALSE(meter.Flooded());
}

TEST_CASE("Every CPU is of use until there is a flood, and then one is") {
  Meter meter;
  CHECK(meter.UsefulWorkers(8) == 8);
  meter.Earn(kTick);
  CHECK(meter.UsefulWorkers(8) == 1);
}

TEST_CASE("A flood has a worker besides those that were last seen in long jobs") {
  Meter meter;
  meter.Earn(kTick);
  meter.RanDry(3);
  CHECK(meter.UsefulWorkers(8) == 4);
  meter.RanDry(1);
  CHECK(meter.UsefulWorkers(8) == 2);
}

TEST_CASE("A flood has no more workers than CPUs, however many are in long jobs") {
  Meter meter;
  meter.Earn(kTick);
  for (const std::size_t in_long_jobs : {8U, 1U << 16, 1U << 22}) {
    meter.RanDry(in_long_jobs);
    CHECK(meter.UsefulWorkers(8) == 8);
  }
}

}  // namespace
}  // namespace jobpool::detail
