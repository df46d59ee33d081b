// WhenAll of tasks. A branch's suspension and end race with the join of its fork, and all of those
// with cancelling, closing and a waiter's search.
#include <jobpool/coroutine.hpp>

#include "../coroutines.hpp"

#include <chrono>
#include <coroutine>
#include <exception>
#include <utility>

namespace schedules {
namespace {

using namespace std::chrono_literals;

Task<> BothTasks(Task<> one, Task<> other) { co_await WhenAll(std::move(one), std::move(other)); }
Task<> ThenWrite(Task<> first, Checked<int>& data) {
  co_await first;
  data.Set(data.Get() + 1);
}
Task<> NoTask() { co_return; }
Task<> AwaitNewJob(jobpool::Pool& pool, jobpool::PushOptions options = {}) {
  Future<void> job = Begin(
      pool, [] {}, options);
  co_await job;
}

// The awaiting task sees what both branches wrote, wherever they ended.
void JoinBranches(const std::function<Task<>(jobpool::Pool&)>& make) {
  Checked<int> left;
  Checked<int> right;
  MixedRig rig({.workers = 2});
  const TaskBody task = [&]() -> Task<> {
    co_await WhenAll(ThenWrite(make(*rig), left), ThenWrite(make(*rig), right));
    EXPECT(left.Get() == 1 && right.Get() == 1);
  };
  BeginTask(*rig, task).Get();
  const jobpool::PoolStats stats = rig->Stats();
  EXPECT(stats.queued == 0 && stats.accepted == stats.succeeded);
}

SCENARIO(BranchesOfATaskEndAsForks, kLarge) {
  JoinBranches([](jobpool::Pool& /*pool*/) { return NoTask(); });
}
SCENARIO(BranchesOfATaskSuspend, kLarge) {
  JoinBranches([](jobpool::Pool& pool) { return SleepAt(pool, 0s); });
}
SCENARIO(BranchesOfATaskAwaitJobs, kLarge) {
  JoinBranches([](jobpool::Pool& pool) { return AwaitNewJob(pool); });
}
SCENARIO(BranchesOfATaskHaveBranches, kLarge) {
  JoinBranches([](jobpool::Pool& pool) { return BothTasks(SleepAt(pool, 0s), AwaitNewJob(pool)); });
}

// The user's thread and the worker may each be the first to find that the branch needs a ticket.
SCENARIO(BranchEndsOnAThreadOfTheUsers, kSmall) {
  Baton baton;
  Checked<int> data;
  MixedRig rig;
  auto future =
      BeginTask(*rig, [&] { return BothTasks(ThenWrite(AwaitBaton(baton), data), NoTask()); });
  baton.Resume();
  EXPECT(future.Wait() == Status::kOk && data.Get() == 1);
}

// The task is suspended already, so only its wait for the branches tells the waiter of them.
SCENARIO(P7AWaiterHearsOfBranchesThatBeginOnAThreadOfTheUsers, kLarge) {
  Baton baton;
  MixedRig rig;
  const TaskBody task = [&]() -> Task<> {
    co_await AwaitBaton(baton);
    co_await BothTasks(AwaitNewJob(*rig), NoTask());
  };
  Future<void> future = BeginTask(*rig, task);
  Future<void> waiter = Begin(*rig, [&] { future.Get(); });
  Settle();
  baton.Resume();
  waiter.Get();
}

// A coroutine of the user's own type, which is no job.
struct LooseCoroutine {
  struct promise_type {
    LooseCoroutine get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

SCENARIO(BranchesOfNoJobEndOnTwoThreads, kSmall) {
  Baton one;
  Baton other;
  Checked<int> left;
  Checked<int> right;
  Checked<int> sum;
  const auto loose = [&]() -> LooseCoroutine {
    co_await WhenAll(ThenWrite(AwaitBaton(one), left), ThenWrite(AwaitBaton(other), right));
    sum.Set(left.Get() + right.Get());
  };
  {
    const Thread first([&] { one.Resume(); });
    const Thread second([&] { other.Resume(); });
    loose();
  }
  EXPECT(sum.Get() == 2);
}

// Only `stop` can end the waits of the branches.
void RaceBranchesWith(const std::function<void(jobpool::Pool&, Future<void>&)>& stop) {
  Latch begun;
  MixedRig rig({.workers = 2});
  const TaskBody task = [&]() -> Task<> {
    begun.CountDown();
    Task<> deeper = BothTasks(SleepAt(*rig, {}), AwaitNewJob(*rig, NeverDue()));
    co_await WhenAll(std::move(deeper), SleepAt(*rig, {}));
  };
  auto future = BeginTask(*rig, task);
  begun.Wait();
  stop(*rig, future);
  const Status status = EndOfTask(std::move(future));
  EXPECT(status == Status::kCancelled || status == Status::kClosed);
  EXPECT(rig.Errors() == 0);
}

SCENARIO(BranchesRaceTheCancellingOfTheirJob, kLarge) {
  RaceBranchesWith([](jobpool::Pool& /*pool*/, Future<void>& job) { job.Cancel(); });
}
SCENARIO(BranchesRaceTheCancellingOfTheirPool, kLarge) {
  RaceBranchesWith([](jobpool::Pool& pool, Future<void>& /*job*/) { pool.Cancel(); });
}
SCENARIO(BranchesRaceTheClosingOfTheirPool, kLarge) {
  RaceBranchesWith([](jobpool::Pool& pool, Future<void>& /*job*/) { pool.Close(); });
}

SCENARIO(BranchesAreCancelledBetweenTwoWhenAlls, kLarge) {
  Latch begun;
  MixedRig rig({.workers = 2});
  const TaskBody task = [&]() -> Task<> {
    begun.CountDown();
    try {
      co_await BothTasks(SleepAt(*rig, 0s), SleepAt(*rig, 0s));
    } catch (const jobpool::Error& error) {
      EXPECT(error.status() == Status::kCancelled);
    }
    co_await BothTasks(SleepAt(*rig, {}), SleepAt(*rig, {}));
  };
  auto future = BeginTask(*rig, task);
  begun.Wait();
  future.Cancel();
  EXPECT(future.Wait() == Status::kCancelled);
}

// The waiter is the pool's only worker, and the task goes from one WhenAll to the next on the other
// pool's, so the waiter may not see it in between.
SCENARIO(P7AWaiterFollowsATaskFromOneWhenAllToTheNext, kLarge) {
  MixedRig rig;
  OtherPool other;
  const TaskBody task = [&]() -> Task<> {
    for (int round = 0; round < 2; ++round) co_await WhenAll(AwaitNewJob(*rig), AwaitNewJob(*rig));
  };
  rig.Inside([&] { EXPECT(BeginTask(*other, task).Wait() == Status::kOk); });
}

}  // namespace
}  // namespace schedules
