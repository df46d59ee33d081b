// A worker waits for composed jobs, while those are refused, pass through another pool, close a
// circle or race each other.
#include <jobpool/coroutine.hpp>

#include "../composing.hpp"

#include <chrono>
#include <functional>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

namespace schedules {
namespace {

using namespace std::chrono_literals;
using jobpool::Batch;
using jobpool::Future;
using jobpool::Lane;
using jobpool::Pool;
using jobpool::Task;
using Awaiting = std::function<Task<>()>;
using Making = std::function<Future<void>()>;

std::vector<Future<void>> BothOf(Future<void> first, Future<void> second) {
  std::vector<Future<void>> futures(2);
  futures[0] = std::move(first);
  futures[1] = std::move(second);
  return futures;
}

Future<void> EitherOf(Future<void> first, Future<void> second) {
  return jobpool::WhenAny(BothOf(std::move(first), std::move(second)))
      .Then([](jobpool::First<void> /*first*/) {});
}

// A job whose task makes a future and awaits it.
Awaiting AwaitingJob(const Making& make) {
  return [make]() -> Task<> {
    Future<void> future = make();
    co_await future;
  };
}

// --- Refusals and other pools ---

SCENARIO(P7AWaitForTwoTriesRacesTheDrainThatRefusesOne, kLarge) {
  MixedRig rig;
  const TimersAllowed timers;
  rig.Push([&] { EitherOf(Begin(*rig), Begin(*rig, Action([] {}), NeverDue())).Get(); });
  rig.DestroyPool();
}

// Every worker waits at once for a job of `host`, in each way that there is.
void WaitInEveryWay(MixedRig& rig, Pool& host, const Awaiting& job) {
  const std::vector<Action> ways{
      [&] { host.Submit(job).Get(); },
      [&] { Batch<>(host).Queue(job); },
      [&] { Lane(host).Push(job); },
      [&] { host.Push(job, {.key = 1}), Begin(host, Action([] {}), {.key = 1}).Get(); },
  };
  const int workers = static_cast<int>(rig->Cap());
  for (const Action& wait : ways) {
    Latch busy(workers);
    Latch done(workers);
    for (int i = 0; i < workers; ++i) rig.Push([&] { busy.Meeter()(), wait(), done.Meeter()(); });
    EXPECT(rig->WaitIdle() == Status::kOk);
  }
}

SCENARIO(P7EveryWorkerWaitsForATaskThatJoinsTwoPools, kLarge) {
  MixedRig rig({.workers = 2});
  const OtherPool other;
  for (const auto& pools : {std::pair(&*other, &*rig), std::pair(&*rig, &*other)}) {
    const auto join = [&] { return WhenAll(BothOf(Begin(*pools.first), Begin(*pools.second))); };
    WaitInEveryWay(rig, *rig, AwaitingJob(join));
  }
}

SCENARIO(P7EveryWorkerWaitsForAnotherPoolsTaskThatComesBack, kLarge) {
  MixedRig rig({.workers = 2});
  const OtherPool other;
  WaitInEveryWay(rig, *other, [&]() -> Task<> {
    for (Pool* pool : {&*other, &*rig, &*other, &*rig}) {
      Future<void> future = Begin(*pool);
      co_await future;
    }
  });
}

// --- Circles ---

// The continuation is added while the job that owns the lane is held, and then `end` ends that job.
void DestroyLaneOfContinuation(MixedRig& rig, const jobpool::PushOptions& options,
                               const std::function<Future<void>(Future<void>)>& chain,
                               const Action& end, Status expected) {
  auto lane = std::make_shared<Lane>(*rig);
  Lane& where = *lane;
  rig->Pause();
  Future<void> owner = Begin(
      *rig, [lane = std::move(lane)] {}, options);
  const Future<void> last = chain(std::move(owner)).Then(where, Action([] {}));
  rig->Resume();
  end();
  EXPECT(last.Wait() == expected);
}

SCENARIO(P7ACaptureDestroysTheLaneOfItsContinuation, kLarge) {
  MixedRig rig({.workers = 2});
  const OtherPool other;
  const Action nothing = [] {};
  const auto direct = [](Future<void> owner) { return owner; };
  const auto abroad = [&](Future<void> owner) {
    return WhenAll(BothOf(Begin(*other), std::move(owner).Then(*other, nothing)));
  };
  DestroyLaneOfContinuation(rig, {}, direct, nothing, Status::kOk);
  DestroyLaneOfContinuation(rig, {}, abroad, nothing, Status::kOk);
}

SCENARIO(P7ADroppedCaptureDestroysTheLaneOfItsContinuation, kLarge) {
  MixedRig rig({.workers = 2});
  const auto direct = [](Future<void> owner) { return owner; };
  const auto losing = [&](Future<void> owner) { return EitherOf(Begin(*rig), std::move(owner)); };
  std::stop_source stop;
  const jobpool::PushOptions stoppable{.stop = stop.get_token(),
                                       .start_after = jobpool::Deadline()};
  const Action nothing = [] {};
  const Action drop = [&] { stop.request_stop(); };
  DestroyLaneOfContinuation(rig, NeverDue(), losing, nothing, Status::kOk);
  DestroyLaneOfContinuation(rig, stoppable, direct, drop, Status::kCancelled);
}

// Either of the two awaits may be the one that closes the circle.
SCENARIO(P7TwoTasksRaceToCloseACircleThroughAKey, kLarge) {
  MixedRig rig({.workers = 2});
  Pool other({.workers = 1, .on_error = [](const std::exception_ptr& /*error*/) {}});
  const Awaiting inner =
      AwaitingJob([&] { return Begin(*rig, Action([] {}), {.key = 1}).Then(Action([] {})); });
  for (Pool* host : {&*rig, &other}) {
    Future<void> outer = rig->Submit(AwaitingJob([&] { return host->Submit(inner); }), {.key = 1});
    EXPECT(Throws<std::logic_error>([&] { outer.Get(); }));
    EXPECT(host->WaitIdle() == Status::kOk && rig->WaitIdle() == Status::kOk);
  }
}

SCENARIO(P7AWhenAnyWithOneLiveInputIsNoCircle, kLarge) {
  MixedRig rig({.workers = 2});
  const auto either = [&] { return EitherOf(Begin(*rig, Action([] {}), {.key = 1}), Begin(*rig)); };
  rig->Submit(AwaitingJob(either), {.key = 1}).Get();
}

SCENARIO(P6UnwindingThroughALaneCancelsItInAPausedPool, kSmall) {
  Rig rig(1, 1);
  Sent job;
  EXPECT(Throws<int>([&] {
    Lane lane(*rig);
    job = rig.Send(lane, {}, WaitForStop);
    rig->Pause();
    throw 1;
  }));
  EXPECT(job.future.Ready() && (job->runs == 1 || job->drop_reason == Status::kCancelled));
}

// --- Who runs the inputs of a WhenAny ---

// The first input takes a second. The other is due after 50 ms, and takes no time.
Future<void> SlowOrQuick(Pool& pool) {
  Future<void> slow = Begin(pool, [] { Sleep(1s); }).Then(Action([] {}));
  return EitherOf(std::move(slow), Begin(pool, Action([] {}), {.start_after = 50ms}));
}

void ExpectTheQuickOneInTime(const Action& wait) {
  const Stopwatch watch;
  wait();
  EXPECT(watch.Now() >= 50ms && watch.Now() < 100ms);
  Sleep(2s);
}

SCENARIO(P7AWorkerLeavesTheInputsOfAWhenAnyToFreeWorkers, kLarge) {
  MixedRig rig({.workers = 4});
  const Awaiting task = AwaitingJob([&] { return SlowOrQuick(*rig); });
  const TimersAllowed timers;
  rig.Inside([&] {
    ExpectTheQuickOneInTime([&] { SlowOrQuick(*rig).Get(); });
    ExpectTheQuickOneInTime([&] { rig->Submit(task).Get(); });
    ExpectTheQuickOneInTime([&] { Batch<>(*rig).Queue(task); });
    ExpectTheQuickOneInTime([&] { Lane(*rig).Push(task); });
  });
}

SCENARIO(P7AWorkerLeavesTheInputsOfAWhenAnyToWorkersThatCanStart, kLarge) {
  MixedRig rig({.workers = 4, .min_workers = 0, .idle_timeout = 1h});
  const TimersAllowed timers;
  rig.Inside([&] { ExpectTheQuickOneInTime([&] { SlowOrQuick(*rig).Get(); }); });
}

SCENARIO(P7AHelpingCallerLeavesTheInputsOfAWhenAnyToFreeWorkers, kLarge) {
  MixedRig rig({.workers = 4, .callers_help = true});
  ExpectTheQuickOneInTime([&] { SlowOrQuick(*rig).Get(); });
}

SCENARIO(P7TheOnlyWorkerRunsTheInputsOfItsWhenAny, kLarge) {
  MixedRig rig({.workers = 1, .callers_help = true});
  const Action wait = [&] { EitherOf(Begin(*rig), Begin(*rig)).Get(); };
  rig.Inside(wait);
  Begin(*rig, wait).Get();
  wait();
}

// The free worker goes to a more urgent job, before or after the waiter has left the inputs to it.
SCENARIO(P7AWaiterRunsTheInputsOfAWhenAnyOnceTheOthersAreBusy, kLarge) {
  MixedRig rig({.workers = 2});
  const TimersAllowed timers;
  for (const auto delay : {0ms, 50ms}) {
    Latch began;
    Latch waited;
    rig.Push([&] {
      began.CountDown();
      const jobpool::PushOptions options{.start_after = delay};
      EitherOf(Begin(*rig, Action([] {}), options), Begin(*rig, Action([] {}), options)).Get();
      waited.CountDown();
    });
    began.Wait();
    Sleep(delay / 2);
    rig.Push(waited.Waiter(), {.priority = 1});
    EXPECT(rig->WaitIdle() == Status::kOk);
  }
}

SCENARIO(P7AWaiterRunsTheInputsOfAWhenAnyThatNeedItsPlaceInALane, kLarge) {
  MixedRig rig({.workers = 3});
  Lane lane(*rig, {.workers = 1});
  const Action nothing = [] {};
  lane.Submit(Action([&] { EitherOf(lane.Submit(nothing), lane.Submit(nothing)).Get(); })).Get();
}

}  // namespace
}  // namespace schedules
