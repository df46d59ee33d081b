// Which job is taken next, and which blocked pusher is served next.
#include <climits>
#include <deque>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

TEST_CASE("P15: the most urgent job goes first, and a job with no options has priority 0") {
  Ints order;
  Pool pool(1);
  Blocker blocker(pool);
  pool.Push(Append{&order, 5}, {.priority = -1});
  pool.Push(Append{&order, 2});
  pool.Push(Append{&order, 1}, {.priority = 1});
  pool.Push(Append{&order, 3}, {.label = "has an option"});
  pool.Submit(Append{&order, 4});
  pool.Push(Append{&order, 0}, {.priority = 1000});
  blocker.Open();
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(order == Iota(6));
}

TEST_CASE("P15: 1,000 jobs of equal priority, among others, start in order") {
  Ints order;
  Pool pool(1, kUnlimited);
  Blocker blocker(pool);
  for (const int i : Iota(1000)) {
    for (const int rank : {2, 0, 1})
      pool.Push(Append{&order, rank * 1000 + i}, {.priority = 1 - rank});
  }
  blocker.Open();
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(order == Iota(3000));
}

TEST_CASE("P15: an urgent job passes a backlog that a worker is already going through") {
  Ints order;
  Pool pool(1);
  Blocker blocker(pool);
  pool.Push(Append{&order, 0});
  pool.Push(VoidJob([&] { pool.Push(Append{&order, 1}, {.priority = 1}); }));
  for (int i = 2; i < 100; ++i) pool.Push(Append{&order, i});
  blocker.Open();
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(order == Iota(100));
}

TEST_CASE("P15: a job's priority is added to its lane's") {
  Ints order;
  Pool pool(1);
  Lane high(pool, {.priority = 10});
  Lane low(pool, {.priority = -10});
  Blocker blocker(pool);
  low.Push(Append{&order, 4});
  pool.Push(Append{&order, 2});
  high.Push(Append{&order, 3}, {.priority = -11});
  high.Push(Append{&order, 1});
  low.Push(Append{&order, 0}, {.priority = 21});
  blocker.Open();
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(order == Iota(5));
}

TEST_CASE("P15: priorities that add up past an int saturate") {
  Ints order;
  Pool pool(1);
  Lane top(pool, {.priority = INT_MAX});
  Lane bottom(pool, {.priority = INT_MIN});
  Blocker blocker(pool);
  bottom.Push(Append{&order, 3}, {.priority = INT_MIN});
  bottom.Push(Append{&order, 4}, {.priority = -1});
  pool.Push(Append{&order, 2});
  top.Push(Append{&order, 0}, {.priority = 1});
  top.Push(Append{&order, 1}, {.priority = INT_MAX});
  blocker.Open();
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(order == Iota(5));
}

TEST_CASE("P15: others run while the most urgent jobs are in a lane at its limit, or paused") {
  Pool pool(2);
  Lane at_limit(pool, {.workers = 1, .priority = 9});
  Lane paused(pool, {.priority = 9});
  Lane low(pool, {.priority = -9});
  const Blocker blocker(at_limit);
  paused.Pause();
  at_limit.Push(Nothing{});
  paused.Push(Nothing{});
  CHECK(pool.Submit(Return{1}).Get() == 1);
  CHECK(low.Submit(Return{2}).Get() == 2);
  CHECK(pool.Stats().held == 2);
}

TEST_CASE("P15: an urgent push gets the next place and the next worker, ahead of bulk pushers") {
  for (const int capacity : {2, 200}) {
    CAPTURE(capacity);
    Ints order;
    Pool pool(1, static_cast<std::size_t>(capacity));
    Blocker blocker(pool);
    // Taking this job frees one place. It ends once that is filled, or all would hang.
    pool.Push(VoidJob([&] {
      CHECK(PollUntil([&] { return pool.JobQueue().Size() == pool.JobQueue().Capacity(); }));
    }));
    for (int i = 1; i < capacity; ++i) pool.Push(Append{&order, 0});
    std::deque<Background> pushers;
    for (const int priority : {0, 0, 1}) {
      pushers.emplace_back([&, priority] {
        return pool.Push(Append{&order, priority}, {.priority = priority});
      });
      CHECK(AwaitBlockedPushers(pool, pushers.size()));
    }
    blocker.Open();
    for (Background& pusher : pushers) CHECK(pusher.Join() == Status::kOk);
    CHECK(pool.WaitIdle() == Status::kOk);
    CHECK(order.at(0) == 1);
  }
}

TEST_CASE("P15: blocked pushers are served by priority, then age") {
  Pool pool(1);
  Lane lane(pool, {.queue_capacity = 1});
  lane.Pause();
  Ints served;
  const auto job = [&](int number) {
    return IfDropped{[&served, number](Status) { served.push_back(number); }};
  };
  lane.Push(job(0));
  std::deque<Background> pushers;
  for (const auto& [number, priority] : {std::pair{4, -1}, {3, 0}, {1, 5}, {2, 5}}) {
    pushers.emplace_back([&, given = job(number), options = PushOptions{.priority = priority}] {
      return lane.Push(given, options);
    });
    CHECK(AwaitBlockedPushers(pool, pushers.size()));
  }
  for (int i = 0; i < 5; ++i) {
    CHECK(PollUntil([&] { return lane.JobQueue().Size() == 1; }));
    CHECK(lane.Clear() == 1);
  }
  CHECK(served == Iota(5));
}

TEST_CASE("P15: priority is strict, so a job waits for as long as more urgent ones come") {
  Ints order;
  VoidJob urgent;
  Pool pool(1);
  Lane heavy(pool, {.weight = 1000});
  urgent = [&] {
    order.push_back(static_cast<int>(order.size()));
    if (order.size() < 100) pool.Push(urgent, {.priority = 1});
  };
  Blocker blocker(pool);
  heavy.Push(Append{&order, 100});
  pool.Push(urgent, {.priority = 1});
  blocker.Open();
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(order == Iota(101));
}

TEST_CASE("P15: a heavy lane that never runs dry starves neither a light one nor the pool") {
  bool done = false;
  VoidJob again;
  Pool pool(1);
  Lane heavy(pool, {.weight = 100});
  Lane light(pool);
  again = [&] {
    if (!done) heavy.Push(again);
  };
  for (int i = 0; i < 3; ++i) heavy.Push(again);
  for (int i = 0; i < 5; ++i) {
    light.Push(Nothing{});
    pool.Push(Nothing{});
  }
  CHECK(light.WaitIdle() == Status::kOk);
  CHECK(pool.Submit(VoidJob([&] { done = true; })).Wait() == Status::kOk);
}

}  // namespace
}  // namespace jobpool::test
