// WhenAll of tasks, and tasks whose workers go on with the jobs that they await.
#include <atomic>
#include <jobpool/coroutine.hpp>
#include <memory>
#include <stdexcept>
#include <thread>
#include <variant>

#include "api/task_fixtures.hpp"

namespace jobpool::test {
namespace {

using Tasks = std::vector<Task<int>>;
using MakeTask = std::function<Task<int>(int index)>;

Task<int> SumOfAll(int count, MakeTask make) {
  Tasks tasks;
  tasks.reserve(static_cast<std::size_t>(count));
  for (int index = 0; index < count; ++index) tasks.push_back(make(index));
  int sum = 0;
  for (const int value : co_await WhenAll(std::move(tasks))) sum += value;
  co_return sum;
}
TaskJob AllOf(int count, const MakeTask& make) {
  return [=] { return SumOfAll(count, make); };
}
Task<int> Calling(IntJob job) { co_return job(); }
Task<int> NapThen(Where where, IntJob job) {
  co_await Sleep(where, 0s);
  co_return job();
}

// Counts the coroutines that are alive, and the most that ever were.
struct Census {
  std::shared_ptr<void> Enter() {
    const int now = ++alive;
    for (int seen = most; now > seen && !most.compare_exchange_weak(seen, now);) {
    }
    return OnDestruction([this] { --alive; });
  }
  std::atomic<int> alive = 0;
  std::atomic<int> most = 0;
};

enum class Split { kTasks, kFutures, kJoinedFutures, kTasksOverFutures };

Task<int> Leaves(Pool& pool, Split split, int depth, Census& census,
                 std::shared_ptr<void> /*alive*/) {
  if (depth == 0) {
    if (split != Split::kTasksOverFutures) co_return 1;
    co_return co_await pool.Submit(Return{1});
  }
  const auto half = [&pool, split, depth, &census, alive = census.Enter()] {
    return Leaves(pool, split, depth - 1, census, census.Enter());
  };
  if (split == Split::kTasks || split == Split::kTasksOverFutures) {
    const auto [left, right] = co_await WhenAll(half(), half());
    co_return left + right;
  }
  Future<int> left = pool.Submit(TaskJob(half));
  Future<int> right = pool.Submit(TaskJob(half));
  if (split == Split::kJoinedFutures) {
    const auto [one, other] = co_await WhenAll(std::move(left), std::move(right));
    co_return one + other;
  }
  const int first = co_await left;
  co_return first + co_await right;
}

TEST_CASE("WhenAll of tasks gives their values in order, of any type") {
  Pool pool(2);
  const auto boxed = []() -> Task<std::unique_ptr<int>> { co_return std::make_unique<int>(2); };
  const auto nothing = []() -> Task<> { co_return; };
  const TaskJob job = [&]() -> Task<int> {
    auto [one, two, none] = co_await WhenAll(Nap(pool, kSoon), boxed(), nothing());
    static_assert(std::is_same_v<decltype(none), std::monostate>);
    const auto [three] = co_await WhenAll(Ready(3));
    Tasks several;
    for (int value = 0; value < 50; ++value) several.push_back(NapThen(pool, Return{value}));
    const Ints values = co_await WhenAll(std::move(several));
    CHECK(values == Iota(50));
    const Ints no_values = co_await WhenAll(Tasks());
    CHECK(no_values.empty());
    std::vector<Task<>> voids;
    voids.push_back(nothing());
    co_await WhenAll(std::move(voids));
    co_return 100 * one + 10 * *two + three;
  };
  CHECK(pool.Submit(job).Get() == 123);
}

TEST_CASE("WhenAll of an empty task, or awaited twice, is a logic_error") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  const TaskJob empty =
      AllOf(2, [](int index) { return index == 0 ? Calling(Throw{"ran"}) : Task<int>(); });
  CHECK_THROWS_AS(pool.Submit(empty).Get(), std::logic_error);
  const TaskJob twice = []() -> Task<int> {
    auto all = WhenAll(Ready(1), Ready(2));
    co_await all;
    co_await all;
    co_return 0;
  };
  CHECK_THROWS_AS(pool.Submit(twice).Get(), std::logic_error);
  CHECK(errors.Items().empty());
}

TEST_CASE("P4: the tasks of a WhenAll run at the same time, also after they have suspended") {
  Pool pool(4);
  for (const bool naps : {false, true}) {
    Latch together(4);
    const IntJob meet = [&] {
      together.ArriveAndWait();
      return 1;
    };
    const auto make = [&](int /*index*/) { return naps ? NapThen(pool, meet) : Calling(meet); };
    CHECK(pool.Submit(AllOf(4, make)).Get() == 4);
  }
}

TEST_CASE("P2: the tasks of a WhenAll keep to their job's lane and its limit") {
  Pool pool(4);
  Pool other(1);
  Lane lane(pool, {.name = "narrow", .workers = 2});
  Census census;
  const auto part = [&](int /*index*/) -> Task<int> {
    bool was_in_lane = RunsIn(pool, "narrow");
    co_await other.Submit(Return{1});
    const std::shared_ptr<void> running = census.Enter();
    std::this_thread::yield();
    co_return was_in_lane&& RunsIn(pool, "narrow") ? 1 : 0;
  };
  CHECK(lane.Submit(AllOf(200, part)).Get() == 200);
  CHECK(census.most <= 2);
  CHECK(lane.Stats().accepted == 1);
  CheckBooks(lane);
}

TEST_CASE("P2: suspended tasks of a WhenAll take no room, and are not counted as jobs") {
  std::atomic<int> ends = 0;
  Pool pool({.workers = 1, .queue_capacity = 3, .on_job_end = [&](const JobEnd&) { ++ends; }});
  Future<int> sleepers = pool.Submit(AllOf(100, [&](int) { return Nap(pool, kDistant); }));
  REQUIRE(AwaitSuspended(pool, 1));
  CHECK(pool.Stats().queued == 1);
  {
    const Blocker blocker(pool);
    CHECK(pool.TryPush(TaskJob([] { return Ready(1); })) == Status::kOk);
    CHECK(pool.TryPush(Nothing()) == Status::kOk);
    CHECK(pool.TryPush(Nothing()) == Status::kFull);
    sleepers.Cancel();
    CHECK(pool.TryPush(Nothing()) == Status::kFull);
    CHECK(pool.Stats().queued == 3);
  }
  pool.WaitIdle();
  CHECK(ends == 4);
  CHECK(pool.Stats().overflowed == 0);
  CheckBooks(pool);
}

TEST_CASE("P5 P8: WhenAll of tasks throws once all have ended, and reports the other failures") {
  ErrorLog errors;
  Pool pool({.workers = 2, .on_error = errors.Hook()});
  std::atomic<int> ended = 0;
  const auto part = [&](int index) -> Task<int> {
    if (index != 2) co_await Sleep(pool, kSoon);
    ++ended;
    if (index == 1 || index == 2) throw std::runtime_error(std::to_string(index));
    co_return 0;
  };
  CHECK_THROWS_WITH(pool.Submit(AllOf(4, part)).Get(), "1");
  CHECK(ended == 4);
  CHECK(errors.Items() == Strings{"2"});
}

TEST_CASE("P16: whatever stops a job ends the waits of all its tasks, and is one outcome") {
  enum Stop { kFuture, kToken, kBatch, kLane, kPool, kClear, kClose, kTimeLimit, kStops };
  for (int stop = 0; stop < kStops; ++stop) {
    CAPTURE(stop);
    ErrorLog errors;
    Pool pool({.workers = 2, .on_error = errors.Hook()});
    Lane lane(pool, {});
    Census census;
    const MakeTask leaf = [&](int index) -> Task<int> {
      const std::shared_ptr<void> alive = census.Enter();
      if (index == 0) co_return co_await Nap(lane, kDistant);
      co_return co_await Await(lane.Submit(Return{1}, {.start_after = kDistant}));
    };
    const TaskJob job = AllOf(3, [&](int /*index*/) { return SumOfAll(2, leaf); });
    std::stop_source source;
    Batch<> batch(lane);
    Future<int> future;
    if (stop == kBatch) {
      batch.Queue(job);
    } else {
      const Deadline limit = stop == kTimeLimit ? Deadline(kSoon) : Deadline();
      future = lane.Submit(job, {.stop = source.get_token(), .time_limit = limit});
    }
    if (stop != kTimeLimit) REQUIRE(AwaitSuspended(pool, 4));
    if (stop == kFuture) future.Cancel();
    if (stop == kToken) source.request_stop();
    if (stop == kBatch) batch.Cancel();
    if (stop == kLane) lane.Cancel();
    if (stop == kPool) pool.Cancel();
    if (stop == kClear) CHECK(pool.Clear() == 3);
    if (stop == kClose) pool.Close();
    pool.WaitIdle();
    if (stop != kBatch) {
      CHECK(future.Wait() == (stop >= kClose ? Status::kFailed : Status::kCancelled));
      CHECK(ErrorFrom([&] { future.Get(); }) ==
            (stop == kClose ? Status::kClosed : Status::kCancelled));
    }
    CHECK(census.alive == 0);
    CHECK(errors.Items().empty());
    CheckBooks(pool);
  }
}

TEST_CASE("P7: a waiter runs the tasks of one WhenAll after another, in a pool of one") {
  Pool pool(1);
  Pool other(1);
  Lane lane(pool, {.workers = 1});
  const MakeTask leaf = [&](int index) -> Task<int> {
    if (index % 3 == 0) co_return co_await Nap(lane, kSoon);
    if (index % 3 == 1) co_return co_await other.Submit(Return{1});
    co_return co_await pool.Submit(Return{1});
  };
  const TaskJob job = [&]() -> Task<int> {
    int sum = 0;
    for (const int count : {7, 2, 200, 1, 3}) sum += co_await SumOfAll(count, leaf);
    const MakeTask nested = [&](int /*index*/) { return SumOfAll(3, leaf); };
    co_return sum + co_await SumOfAll(2, nested);
  };
  RunInside(pool, [&] { CHECK(lane.Submit(job).Get() == 219); });
}

TEST_CASE("P14: a task of a WhenAll that awaits a later job of its job's key is told so") {
  Pool pool(2);
  const auto make = [&](int index) {
    return index == 0 ? Nap(pool, kSoon) : Await(pool.Submit(Return{1}, {.key = 1}));
  };
  CHECK_THROWS_AS(pool.Submit(AllOf(2, make), {.key = 1}).Get(), std::logic_error);
}

TEST_CASE("A task of a WhenAll may leave for another pool, or be resumed by any thread") {
  Pool pool(1);
  Pool other(2);
  std::coroutine_handle<> handle;
  Gate suspended;
  const MakeTask part = [&](int index) -> Task<int> {
    if (index == 0) {
      const HandOver hand_over{&handle, &suspended};
      co_await hand_over;
      co_return 1;
    }
    co_await ResumeOn(other);
    const MakeTask away = [&](int /*index*/) { return Nap(pool, 0s); };
    co_return co_await SumOfAll(4, away);
  };
  Future<int> sum = pool.Submit(AllOf(3, part));
  suspended.Wait();
  handle.resume();
  CHECK(sum.Get() == 9);
  CheckBooks(pool);
}

TEST_CASE("A coroutine of any type may await WhenAll of tasks, on a worker or not") {
  Pool pool(2);
  const MakeTask part = [&](int index) {
    return index % 3 == 0   ? Ready(1)
           : index % 3 == 1 ? Nap(pool, kSoon)
                            : Await(pool.Submit(Return{1}));
  };
  std::atomic<int> sum = 0;
  const auto foreign = [&](int count) -> Eager { sum += co_await SumOfAll(count, part); };
  foreign(1);
  CHECK(sum == 1);
  foreign(30);
  RunInside(pool, [&] { foreign(30); });
  pool.WaitIdle();
  CHECK(sum == 61);
}

Task<int> NestedWhenAll(Pool& pool, int depth) {
  if (depth == 0) co_return co_await Nap(pool, 0s);
  const auto [below, beside] = co_await WhenAll(NestedWhenAll(pool, depth - 1), Ready(1));
  co_return below + beside;
}

TEST_CASE("WhenAll of tasks nests more deeply than a worker's stack") {
  Pool pool({.workers = 2, .stack_size = std::size_t{256} * 1024});
  const int depth = Rounds(20'000);
  CHECK(pool.Submit(TaskJob([&] { return NestedWhenAll(pool, depth); })).Get() == depth + 1);
}

TEST_CASE("A recursion of tasks keeps coroutines in proportion to its depth") {
  constexpr int kDepth = 11;
  Pool pool(1);
  for (const Split split :
       {Split::kTasks, Split::kFutures, Split::kJoinedFutures, Split::kTasksOverFutures}) {
    Census census;
    const TaskJob root = [&] { return Leaves(pool, split, kDepth, census, nullptr); };
    CHECK(pool.Submit(root).Get() == 1 << kDepth);
    CHECK(census.most <= (split == Split::kTasksOverFutures ? 700 : 10 * kDepth));
  }
}

TEST_CASE("P15: a task's worker leaves the awaited job for a more urgent one, or for a pause") {
  Pool pool(1);
  Ints order;
  const TaskJob urgent_first = [&]() -> Task<int> {
    pool.Push(Append{&order, 1}, {.priority = 1});
    const Append second{&order, 2};
    co_await pool.Submit(second);
    const VoidJob pause = [&] { pool.Pause(); };
    co_await pool.Submit(pause);
    order.push_back(3);
    co_return 0;
  };
  Future<int> task = pool.Submit(urgent_first);
  REQUIRE(PollUntil([&] { return pool.Stats().succeeded == 3 && pool.Running() == 0; }));
  CHECK(order == Ints{1, 2});
  pool.Resume();
  CHECK(task.Get() == 0);
}

TEST_CASE("A task that polls with Submit does not keep the only worker from an older job") {
  Pool pool(1);
  const MakeTask submit = [&](int /*index*/) { return Await(pool.Submit(Return{1})); };
  for (const bool in_branch : {false, true}) {
    bool done = false;
    const TaskJob poll = [&]() -> Task<int> {
      pool.Push(VoidJob([&] { done = true; }));
      while (!done) {
        Task<int> once = in_branch ? SumOfAll(1, submit) : submit(0);
        co_await once;
      }
      co_return 1;
    };
    CHECK(pool.Submit(poll).Get() == 1);
  }
}

TEST_CASE("Cancelling a task reaches the awaited job that its worker is running") {
  Pool pool(1);
  for (const bool in_branch : {false, true}) {
    Latch started(1);
    const MakeTask await = [&](int /*index*/) {
      return Await(pool.Submit(RunUntilStopped{&started}));
    };
    Batch<> batch(pool);
    batch.Queue(in_branch ? AllOf(1, await) : TaskJob([&] { return await(0); }));
    started.Wait();
    batch.Cancel();
    pool.WaitIdle();
    CheckBooks(pool);
  }
}

TEST_CASE("P2 P15: a task that awaits job after job gives its worker up when it is due elsewhere") {
  Pool pool(2);
  Lane lane(pool, {.workers = 1});
  Lane rival(pool, {});
  std::atomic<int> jobs = 0;
  const auto jobs_before = [&](Lane& to, int priority) {
    std::atomic<int> seen = -1;
    jobs = 0;
    const VoidJob job = [&] {
      if (jobs++ == 0) to.Push(VoidJob([&] { seen = jobs.load(); }), {.priority = priority});
      SleepUntil(Clock::now() + 1ms);
    };
    const TaskJob task = [&]() -> Task<int> {
      while (seen < 0) co_await lane.Submit(job);
      co_return seen.load();
    };
    return lane.Submit(task).Get();
  };
  CHECK(jobs_before(lane, 9) == 1);
  const Blocker blocker(pool);
  CHECK(jobs_before(rival, 0) < 500);
}

TEST_CASE("P2: a task does not go on with its awaited job while the pool is over its limit") {
  Pool pool(2);
  Blocker blocker(pool);
  const TaskJob task = [&]() -> Task<int> {
    pool.Tune(1);
    co_return co_await pool.Submit(Return{1});
  };
  Future<int> tuned = pool.Submit(task);
  REQUIRE(PollUntil([&] { return tuned.Ready() || pool.Stats().held == 1; }));
  CHECK_FALSE(tuned.Ready());
}

TEST_CASE("A task that another has resumed does not run its awaited job inside that one") {
  Pool pool(1);
  std::coroutine_handle<> handle;
  Gate suspended;
  bool is_resuming = false;
  const IntJob job = [&] { return is_resuming ? -1 : 1; };
  const TaskJob resumed = [&]() -> Task<int> {
    const HandOver hand_over{&handle, &suspended};
    co_await hand_over;
    co_return co_await pool.Submit(job);
  };
  Future<int> first = pool.Submit(resumed);
  pool.Push(TaskJob([&]() -> Task<int> {
    is_resuming = true;
    handle.resume();
    is_resuming = false;
    co_return 0;
  }));
  CHECK(first.Get() == 1);
}

TEST_CASE("P4: a job that one task of a WhenAll awaits may wait for another of them") {
  Pool pool(1);
  Gate gate;
  const MakeTask make = [&](int index) {
    const IntJob open = [&] { return gate.Open(), 1; };
    const IntJob wait = [&] { return gate.Wait(), 1; };
    return index == 0 ? Await(pool.Submit(wait)) : Calling(open);
  };
  CHECK(pool.Submit(AllOf(2, make)).Get() == 2);
}

TEST_CASE("A task of a WhenAll is still one of its batch's jobs after it has suspended") {
  Pool pool(1);
  Batch<> batch(pool, {.window = 1});
  const MakeTask make = [&](int /*index*/) {
    return NapThen(pool,
                   [&] { return batch.Queue(Nothing()) == Status::kOk ? 1 : Throw{"refused"}(); });
  };
  batch.Queue(AllOf(2, make));
  CHECK(batch.WaitAll() == Status::kOk);
}

TEST_CASE("A task's ran_for leaves out the awaited job that its worker has run") {
  Log<JobEnd> ends;
  Pool pool({.workers = 1, .on_job_end = [&](const JobEnd& end) { ends.Add(end); }});
  const IntJob job = [] { return SleepUntil(Clock::now() + kSoon), 1; };
  const Clock::time_point began = Clock::now();
  pool.Submit(TaskJob([&] { return Await(pool.Submit(job)); })).Get();
  const auto elapsed = Clock::now() - began;
  REQUIRE(ends.Items().size() == 2);
  CHECK(ends.Items()[0].ran_for + ends.Items()[1].ran_for <= elapsed);
}

}  // namespace
}  // namespace jobpool::test
