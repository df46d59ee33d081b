// Every. On the real clock, its periods come at once or never.
#include <jobpool/testing.hpp>
#include <optional>
#include <stdexcept>
#include <type_traits>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

constexpr auto kShortPeriod = 200us;

static_assert(std::is_nothrow_move_constructible_v<Periodic>);
static_assert(!std::is_copy_constructible_v<Periodic>);

struct WithTicks {
  void LetTicksPass() { clock.Advance(5 * kShortPeriod + 1ns); }

  TestClock clock;
  Pool pool{{.workers = 1, .clock = &clock}};
};

TEST_CASE("A period that is not positive, or an empty job, is an invalid_argument") {
  Pool pool(1);
  for (const auto period : {0ns, -1ns, std::chrono::nanoseconds::min()}) {
    CHECK(RejectsField("period", [&] { const Periodic bad = Every(pool, period, Nothing{}); }));
  }
  CHECK_THROWS_AS(static_cast<void>(Every(pool, 1s, VoidJob())), std::invalid_argument);
  CHECK(pool.Stats().accepted == 0);
}

TEST_CASE("P16: each run is a job of the lane, and none comes before its tick") {
  int runs = 0;
  TestClock clock;
  Pool pool({.workers = 2, .min_workers = 0, .clock = &clock});
  Lane lane(pool);
  const Clock::time_point began = clock.Now();
  {
    const Periodic periodic = Every(lane, 1min, VoidJob([&] {
                                      ++runs;
                                      CHECK(clock.Now() - began == runs * 1min);
                                    }));
    clock.Advance(5min);
  }
  clock.Advance(5min);
  CHECK(runs == 5);
  CHECK(lane.Stats().succeeded == 5);
  CheckBooks(lane);
}

TEST_CASE("P16: the first run is at start_after, and WaitIdle and Release wait for no tick") {
  Gate ran;
  Pool pool(1);
  const Periodic after_a_period = Every(pool, kDistant, Nothing{});
  const Periodic later = Every(pool, 1ns, Nothing{}, {.start_after = kDistant});
  const Periodic never = Every(pool, 1ns, Nothing{}, {.start_after = Deadline()});
  const Periodic once = Every(pool, std::chrono::nanoseconds::max(), VoidJob([&] { ran.Open(); }),
                              {.start_after = -1h});
  ran.Wait();
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(pool.Release() == Status::kOk);
  CHECK(pool.Stats().accepted == 1);
}

TEST_CASE("A periodic job never overlaps itself, and its destructor waits for the run") {
  Gate started;
  Gate finish;
  Pool pool(3);
  Periodic periodic = Every(pool, kShortPeriod, VoidJob([&] {
                              started.Open();
                              finish.Wait();
                            }));
  started.Wait();
  CHECK(pool.Submit(Nothing{}, {.start_after = 5 * kShortPeriod}).Wait() == Status::kOk);
  CHECK(pool.Stats().accepted == 2);
  periodic.Cancel();
  const Future<void> destroying = pool.Submit(VoidJob([&] { periodic = {}; }));
  CHECK(destroying.Wait(kSoon) == Status::kTimeout);
  finish.Open();
  CHECK(destroying.Wait() == Status::kOk);
}

TEST_CASE_FIXTURE(WithTicks,
                  "A run needs no room, and the ticks that it waits through are counted") {
  Lane lane(pool, {.queue_capacity = 0});
  lane.Pause();
  const Periodic periodic = Every(lane, kShortPeriod, Nothing{});
  LetTicksPass();
  CHECK(lane.Stats().accepted == 1);
  CHECK(lane.Stats().overflowed == 1);
  CHECK(lane.Stats().refused == 0);
  lane.Resume();
  clock.Advance(0s);
  CHECK(lane.Stats().succeeded == 1);
  CHECK(lane.Stats().skipped_ticks == 4);
}

TEST_CASE("P8: a run's exception goes to on_error, and the next tick comes") {
  ErrorLog errors;
  TestClock clock;
  Pool pool({.workers = 1, .on_error = errors.Hook(), .clock = &clock});
  Periodic periodic;
  std::uint64_t retries_per_run = 0;
  SUBCASE("A plain job") { periodic = Every(pool, kShortPeriod, Throw{"tick"}); }
  SUBCASE("A retried job") {
    periodic = Every(pool, kShortPeriod, Retry(Throw{"tick"}, {.first_delay = 0s}));
    retries_per_run = 2;
  }
  clock.Advance(3 * kShortPeriod);
  periodic = {};
  CHECK(errors.Items() == Strings(3, "tick"));
  CHECK(pool.Stats().failed == 3);
  CHECK(pool.Stats().retried == 3 * retries_per_run);
}

TEST_CASE_FIXTURE(WithTicks,
                  "A run that is cleared or expires is dropped, and the next tick comes") {
  Log<Status> drops;
  pool.Pause();
  const IfDropped job{[&](Status why) { drops.Add(why); }};
  Periodic periodic = Every(pool, kShortPeriod, job);
  for (int i = 0; i < 2; ++i) {
    clock.Advance(kShortPeriod);
    CHECK(pool.Clear() == 1);
  }
  clock.Advance(kShortPeriod);
  CHECK(pool.Stats().held == 1);
  periodic.Cancel();
  CHECK(drops.Items() == std::vector(3, Status::kCancelled));

  periodic = Every(pool, kShortPeriod, job, {.start_by = kShortPeriod});
  LetTicksPass();
  REQUIRE(drops.Items().size() >= 5);
  CHECK(drops.Items()[4] == Status::kExpired);
}

TEST_CASE("Each run has the options: its label, its key and its time limit") {
  Latch two_runs(2);
  Pool pool(2);
  Blocker blocker(pool.JobQueue(), 1, {.key = 1});
  const Periodic periodic =
      Every(pool, kShortPeriod, JobWithToken([&](const std::stop_token& stop) {
              CHECK(pool.RunningJobs().at(0).label == std::string(40, 'x'));
              RunUntilStopped{&two_runs}(stop);
            }),
            {.key = 1, .time_limit = kShortPeriod, .label = std::string(40, 'x')});
  CHECK(PollUntil([&] { return pool.Stats().held == 1; }));
  blocker.Open();
  two_runs.Wait();
}

TEST_CASE_FIXTURE(
    WithTicks,
    "Cancel, the destructor and the stop token each fire a run's token and end the ticks") {
  std::stop_source stop;
  Latch started(1);
  Lane lane(pool);
  Periodic first = Every(lane, kShortPeriod, RunUntilStopped{&started}, {.stop = stop.get_token()});
  std::optional<Periodic> periodic = std::move(first);
  first.Cancel();  // NOLINT(bugprone-use-after-move): it has no job now.
  // Advance returns only when the run has ended.
  const std::jthread first_tick([&] { clock.Advance(kShortPeriod); });
  started.Wait();
  SUBCASE("Cancel") { periodic->Cancel(); }
  SUBCASE("The destructor") { periodic.reset(); }
  SUBCASE("The token") { stop.request_stop(); }
  SUBCASE("Lane::Cancel") { lane.Cancel(); }
  CHECK(lane.WaitIdle() == Status::kOk);
  LetTicksPass();
  CHECK(lane.Stats().accepted == 1);
}

TEST_CASE_FIXTURE(WithTicks,
                  "P16: closing ends the ticks for good, and Every on what is closed never runs") {
  std::stop_source stopped;
  stopped.request_stop();
  Lane lane(pool);
  const Periodic cancelled = Every(lane, 1ns, Nothing{}, {.stop = stopped.get_token()});
  const Periodic before = Every(lane, kShortPeriod, Nothing{});
  LetTicksPass();
  SUBCASE("Close") { pool.Close(); }
  SUBCASE("Lane::Close") { lane.Close(); }
  const Periodic after = Every(lane, kShortPeriod, Nothing{});
  pool.Reboot();
  LetTicksPass();
  CHECK(lane.Stats().accepted == 5);
}

TEST_CASE_FIXTURE(WithTicks,
                  "A run may destroy its own Periodic, and the job lives until the run ends") {
  Gate destroyed;
  Periodic periodic;
  periodic =
      Every(pool, kShortPeriod, VoidJob([&, capture = OnDestruction([&] { destroyed.Open(); })] {
              periodic = {};
              CHECK_FALSE(destroyed.IsOpen());
            }));
  LetTicksPass();
  CHECK(destroyed.IsOpen());
  CHECK(pool.Stats().accepted == 1);
}

TEST_CASE("A Periodic may outlive its lane and its pool, and destroys its job once") {
  Fate fate;
  Periodic periodic;
  {
    Pool pool(1);
    Lane lane(pool);
    periodic = Every(lane, kDistant, Probe(fate));
  }
  periodic.Cancel();
  periodic = {};
  CHECK(fate.runs == 0);
  CHECK(fate.destructions == 1);
}

}  // namespace
}  // namespace jobpool::test
