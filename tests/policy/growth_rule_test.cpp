#include "policy/growth_rule.hpp"

#include <doctest/doctest.h>

namespace jobpool::detail {
namespace {

using tuning::Duration;

// The jobs that a worker takes in one first period if it is just fast enough.
constexpr auto kPace = static_cast<std::uint64_t>(tuning::kLookPeriod / tuning::kSlowJob);
constexpr std::uint64_t kPlenty = 1'000'000;

// A dispatcher that has begun to watch, and looks when the rule says.
struct Watcher {
  Watcher() { rule.Watch(now, taken); }

  // In each of these, `jobs` were taken since the look before.
  std::size_t SeeBacklog(std::uint64_t jobs, const WorkerCounts& workers = {.busy = 1},
                         Duration late = {}) {
    now = rule.NextLook() + late;
    return rule.SawBacklog(now, taken += jobs, workers);
  }
  void SeeNoBacklog(std::uint64_t jobs) {
    now = rule.NextLook();
    rule.SawNoBacklog(now, taken += jobs);
  }

  bool Watching() const { return rule.NextLook() != tuning::Time::max(); }
  Duration Period() const { return rule.NextLook() - now; }

  GrowthRule rule;
  tuning::Time now{std::chrono::hours(1)};
  std::uint64_t taken = 12345;
};

TEST_CASE("No look is due before there is something to watch") {
  CHECK(GrowthRule().NextLook() == tuning::Time::max());
}

TEST_CASE("The first look comes after kLookPeriod") {
  CHECK(Watcher().Period() == tuning::kLookPeriod);
}

TEST_CASE("Workers that take no jobs are doubled") {
  CHECK(Watcher().SeeBacklog(0, {.busy = 1}) == 1);
  CHECK(Watcher().SeeBacklog(0, {.busy = 6}) == 6);
}

TEST_CASE("A backlog with no busy worker gets one") {
  CHECK(Watcher().SeeBacklog(0, {.busy = 0}) == 1);
}

TEST_CASE("Workers are slow unless each takes a job in every kSlowJob") {
  CHECK(Watcher().SeeBacklog(3 * kPace, {.busy = 3}) == 0);
  CHECK(Watcher().SeeBacklog(3 * kPace - 1, {.busy = 3}) == 3);
}

TEST_CASE("A look that comes late expects more jobs") {
  CHECK(Watcher().SeeBacklog(kPace, {.busy = 1}, tuning::kSlowJob) == 1);
  CHECK(Watcher().SeeBacklog(kPace + 1, {.busy = 1}, tuning::kSlowJob) == 0);
}

TEST_CASE("Each look counts only the jobs since the one before") {
  Watcher watcher;
  CHECK(watcher.SeeBacklog(kPlenty) == 0);
  CHECK(watcher.SeeBacklog(0) == 1);
}

TEST_CASE("No worker is added while one is searching") {
  Watcher watcher;
  CHECK(watcher.SeeBacklog(0, {.busy = 4, .searching = 1}) == 0);
  CHECK(watcher.Period() == tuning::kLookPeriod);
}

TEST_CASE("No worker is added while more than one in kBusyPerArriving has yet to run") {
  constexpr std::uint32_t kBusy = 2 * tuning::kBusyPerArriving;
  CHECK(Watcher().SeeBacklog(0, {.busy = kBusy, .arriving = 2}) == kBusy);
  CHECK(Watcher().SeeBacklog(0, {.busy = kBusy - 1, .arriving = 2}) == 0);
}

TEST_CASE("Looks thin out while all goes well, up to kLongestLookPeriod") {
  Watcher watcher;
  for (int look = 0; look < 20; ++look) {
    const Duration doubled = 2 * watcher.Period();
    watcher.SeeBacklog(kPlenty);
    CHECK(watcher.Period() == std::min(doubled, tuning::kLongestLookPeriod));
  }
}

TEST_CASE("Slow workers bring the looks back to kLookPeriod") {
  Watcher watcher;
  for (int look = 0; look < 3; ++look) watcher.SeeBacklog(kPlenty);
  watcher.SeeBacklog(0);
  CHECK(watcher.Period() == tuning::kLookPeriod);
}

TEST_CASE("The watch ends when there is no backlog and no job was taken") {
  Watcher watcher;
  watcher.SeeNoBacklog(0);
  CHECK_FALSE(watcher.Watching());
}

TEST_CASE("With no backlog, the watch ends unless a job is taken in every kSlowJob") {
  Watcher slow;
  slow.SeeNoBacklog(kPace - 1);
  CHECK_FALSE(slow.Watching());
  Watcher quick;
  quick.SeeNoBacklog(kPace);
  CHECK(quick.Watching());
}

TEST_CASE("A pool that stays busy with no backlog stays watched, at kLongestLookPeriod") {
  Watcher watcher;
  for (int look = 0; look < 20; ++look) watcher.SeeNoBacklog(kPlenty);
  CHECK(watcher.Period() == tuning::kLongestLookPeriod);
}

TEST_CASE("A new watch starts at kLookPeriod again") {
  Watcher watcher;
  watcher.SeeBacklog(kPlenty);
  watcher.SeeNoBacklog(0);
  watcher.rule.Watch(watcher.now, watcher.taken);
  CHECK(watcher.Period() == tuning::kLookPeriod);
}

}  // namespace
}  // namespace jobpool::detail
