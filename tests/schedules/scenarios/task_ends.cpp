// How many tasks a pool takes, and how one ends when it is cancelled, runs out of time or is lost.
#include <jobpool/coroutine.hpp>

#include "../composing.hpp"

#include <functional>
#include <stop_token>
#include <utility>
#include <vector>

namespace schedules {
namespace {

using namespace std::chrono_literals;
using jobpool::Future;
using jobpool::Lane;
using jobpool::Task;
using TaskBody = std::function<Task<>()>;

// A task that sleeps, and calls `on_end` however it wakes.
TaskBody Sleeper(
    jobpool::Where where, jobpool::Deadline until, const Action& on_end = [] {}) {
  return [=]() -> Task<> {
    try {
      co_await jobpool::Sleep(where, until);
    } catch (const jobpool::Error&) {
      on_end();
      throw;
    }
    on_end();
  };
}

SCENARIO(P2SleepingTasksCountAgainstTheBound, kLarge) {
  MixedRig rig({.workers = 2, .queue_capacity = 3});
  int accepted = 0;
  for (int i = 0; i < 8; ++i) {
    if (rig->JobQueue().TryPush(Sleeper(*rig, jobpool::Deadline())) == Status::kOk) ++accepted;
    Settle();
  }
  EXPECT(accepted == 5);
  EXPECT(rig.Send({.wait = 0s}).Wait() == Status::kOk);
  rig->Cancel();
}

SCENARIO(P2ABlockedTaskGetsInWhenAnotherEnds, kLarge) {
  MixedRig rig({.workers = 1, .queue_capacity = 0});
  const Stopwatch watch;
  rig->Push(Sleeper(*rig, 1s));
  Settle();
  EXPECT(rig->Push(Sleeper(*rig, 1s)) == Status::kOk && watch.Now() >= 1s);
  rig->WaitIdle();
}

SCENARIO(P2JobsInABackOffCountAgainstTheBound, kLarge) {
  MixedRig rig({.workers = 1, .queue_capacity = 1});
  const Stopwatch watch;
  const auto send = [&] { return rig.Send({.wait = 0s}, [] { throw 1; }, {.first_delay = 10s}); };
  std::vector<Sent> jobs;
  jobs.reserve(3);
  for (int i = 0; i < 3; ++i) jobs.push_back(send()), Settle();
  EXPECT(jobs[1]->runs == 1 && jobs[2].Wait() == Status::kFull);
  rig->Cancel();
  for (Sent& job : jobs)
    static_cast<void>(Throws<int>([&] { job->runs != 0 ? job.future.Get() : 0; }));
}

SCENARIO(P5ACancelledTaskGoesOnOnAWorkerInItsLane, kLarge) {
  for (int how = 0; how < 5; ++how) {
    MixedRig rig({.workers = 2});
    Lane lane(*rig, {.workers = 1});
    std::stop_source stop;
    Latch gate;
    Latch returned;
    bool lane_is_taken = false;
    // It would deadlock on the cancelling thread, as it would on a mutex that the canceller holds.
    const Action clean_up = [&] {
      returned.Wait();
      EXPECT(jobpool::WorkerIndex().has_value() && !lane_is_taken);
    };
    Future<void> task =
        lane.Submit(Sleeper(lane, jobpool::Deadline(), clean_up), {.stop = stop.get_token()});
    Settle();
    lane.Push(Action([&] { lane_is_taken = true, gate.Wait(), lane_is_taken = false; }));
    Settle();
    if (how == 0) task.Cancel();
    if (how == 1) stop.request_stop();
    if (how == 2) lane.Cancel();
    if (how == 3) rig->Cancel();
    if (how == 4) lane.Pause(), task.Cancel();
    returned.CountDown();
    gate.CountDown();
    EXPECT(task.Wait() == Status::kCancelled && rig.Errors() == 0);
  }
}

SCENARIO(P8ATaskThatWhenAnyCancelsIsNoError, kLarge) {
  MixedRig rig({.workers = 2});
  std::vector<Future<void>> inputs;
  inputs.push_back(rig->Submit(Sleeper(*rig, jobpool::Deadline())));
  Settle();
  inputs.push_back(Begin(*rig));
  EXPECT(jobpool::WhenAny(std::move(inputs)).Wait() == Status::kOk);
  EXPECT(rig->WaitIdle() == Status::kOk && rig.Errors() == 0 && rig->Stats().failed == 0);
}

SCENARIO(P5ATimeLimitEndsASleep, kLarge) {
  MixedRig rig;
  const Stopwatch watch;
  Future<void> task = rig->Submit(Sleeper(*rig, 2s), {.time_limit = 50ms});
  EXPECT(Throws<jobpool::Error>([&] { task.Get(); }) && watch.Now() == 50ms);
}

SCENARIO(P1ATaskThatAJobLosesIsReported, kLarge) {
  MixedRig rig;
  const Action hides_its_task = []() -> Task<> { co_return; };
  rig->Push(hides_its_task);
  EXPECT(rig->WaitIdle() == Status::kOk && rig.Errors() == 1);
}

SCENARIO(P1ATaskThatABranchOrAHookLosesIsReported, kLarge) {
  const auto make_a_task = [](auto&&...) -> Task<> { co_return; };
  MixedRig rig({.workers = 1, .on_worker_start = make_a_task});
  Settle();
  EXPECT(rig.Errors() == 1);
  jobpool::ForkJoin(*rig, Action(make_a_task), Action([] {}));
  EXPECT(rig->WaitIdle() == Status::kOk && rig.Errors() == 2);
}

// The cancelled task seems to outrank the fork, until the worker finds that its lane has no slot.
SCENARIO(P4ACancelledTaskWithoutASlotKeepsNoWorkerFromAFork, kLarge) {
  const TimersAllowed more_workers;
  Latch lane_gate;
  Latch worker_gate;
  Latch stolen;
  MixedRig rig({.workers = 3});
  jobpool::Lane lane(*rig, {.workers = 1});
  const auto sleep = [&]() -> jobpool::Task<> { co_await jobpool::Sleep(lane, {}); };
  jobpool::Future<void> task = lane.Submit(sleep);
  Latch busy(3);
  lane.Push([&] { busy.CountDown(), lane_gate.Wait(); });
  rig->Push([&] { busy.CountDown(), worker_gate.Wait(); });
  rig->Push([&] {
    jobpool::ForkJoin(
        *rig, [&] { busy.CountDown(), stolen.Wait(); }, [&] { stolen.CountDown(); });
  });
  busy.Wait();
  task.Cancel();
  worker_gate.CountDown();
  stolen.Wait();
  lane_gate.CountDown();
  rig->WaitIdle();
}

}  // namespace
}  // namespace schedules
