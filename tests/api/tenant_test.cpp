// What keeps one lane from another's due: local priorities, and a rate that can be changed.
#include <algorithm>
#include <cmath>
#include <jobpool/testing.hpp>

#include "api/task_fixtures.hpp"

namespace jobpool::test {
namespace {

TEST_CASE("P15: local priorities order a lane's own jobs, and outrank no other lane") {
  Pool pool(1);
  Lane tenant(pool, {.local_priorities = true});
  Lane above(pool, {.priority = 1, .local_priorities = true});
  Lane below(pool, {.priority = -1});
  Ints order;
  pool.Pause();
  below.Push(Append{&order, 6});
  tenant.Push(Append{&order, 5}, {.priority = -100});
  tenant.Push(Append{&order, 4});
  tenant.Push(Append{&order, 3}, {.priority = 100});
  above.Push(Append{&order, 2}, {.priority = -100});
  above.Push(Append{&order, 1});
  pool.Push(Append{&order, 0}, {.priority = 2});
  pool.Resume();
  pool.WaitIdle();
  CHECK(order == Iota(7));
}

// The shares go by time, so this asks only that neither lane waits for the other's end.
TEST_CASE("P15: a lane with local priorities has its share, whatever those are") {
  for (const int priority : {-9, 0, 9}) {
    Pool pool(1);
    Lane tenant(pool, {.local_priorities = true});
    Lane other(pool, {});
    Ints order;
    const auto job = [&](int lane) {
      return VoidJob([&order, lane] {
        order.push_back(lane);
        SleepUntil(Clock::now() + 200us);
      });
    };
    pool.Pause();
    for (int index = 0; index < 30; ++index) {
      tenant.Push(job(0), {.priority = priority});
      other.Push(job(1));
    }
    pool.Resume();
    pool.WaitIdle();
    CHECK_FALSE(std::ranges::is_sorted(order));
    CHECK_FALSE(std::ranges::is_sorted(order, std::greater()));
  }
}

TEST_CASE("SetRate applies to the jobs that are queued, and gives no new burst") {
  TestClock clock;
  Pool pool({.workers = 2, .clock = &clock});
  Lane lane(pool, {});
  const auto ran_after = [&](Duration span) {
    clock.Advance(span);
    return lane.Stats().succeeded;
  };
  lane.Pause();
  for (int index = 0; index < 100; ++index) lane.Push(Nothing());
  lane.SetRate({.per_second = 1, .burst = 3});
  lane.Resume();
  CHECK(ran_after(0s) == 3);
  lane.SetRate({.per_second = 1, .burst = 3});
  CHECK(ran_after(2500ms) == 5);
  lane.SetRate({.per_second = 10, .burst = 1});
  CHECK(ran_after(49ms) == 5);
  CHECK(ran_after(951ms) == 15);
  lane.SetRate({.per_second = 0.001});
  CHECK(ran_after(1min) == 15);
  lane.SetRate({});
  CHECK(ran_after(0s) == 100);
  CHECK(RejectsField("rate.per_second", [&] { lane.SetRate({.per_second = std::nan("")}); }));
  CHECK(RejectsField("rate.burst", [&] { lane.SetRate({.per_second = 1, .burst = 0}); }));
}

TEST_CASE("A task that is ready to go on does not wait for a rate that is set meanwhile") {
  TestClock clock;
  Pool pool({.workers = 1, .clock = &clock});
  Lane lane(pool, {});
  const Future<int> task = lane.Submit(TaskJob([&] { return Nap(lane, 1s); }));
  for (const Rate rate : {Rate{.per_second = 0.001}, Rate{}, Rate{.per_second = 0.001}}) {
    clock.Advance(0s);
    lane.Pause();
    lane.Push(Nothing(), {.priority = 1});
    clock.Advance(1s);
    lane.SetRate(rate);
  }
  lane.Resume();
  clock.Advance(0s);
  CHECK(task.Ready());
  CHECK(lane.Clear() == 2);
}

}  // namespace
}  // namespace jobpool::test
