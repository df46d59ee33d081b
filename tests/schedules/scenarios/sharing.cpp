// Shared futures, flights, Finally and Flatten: readers come and go while the job ends.
#include "../composing.hpp"

#include <jobpool/coroutine.hpp>

#include <functional>
#include <stdexcept>
#include <utility>
#include <vector>

namespace schedules {
namespace {

using jobpool::Future;
using jobpool::SharedFuture;

SCENARIO(ReadersAttachWhileASharedJobEndsAndSeeItsWrites, kLarge) {
  Checked<int> written;
  MixedRig rig;
  OtherPool other;
  const SharedFuture<void> shared = Begin(*rig, [&] { written.Set(1); }).Share();
  const Action read = [&] { EXPECT(written.Get() == 1); };
  const Thread here([&] { shared.Then(read).Get(); });
  const Thread there([&] { shared.Then(*other, read).Get(); });
  shared.Get();
  read();
}

SCENARIO(AReaderIsCancelledWhileASharedPromiseIsSet, kSmall) {
  MixedRig rig;
  jobpool::Promise<> promise(*rig);
  Future<void> cancelled;
  Future<void> kept;
  Prepare([&] {
    const SharedFuture<void> shared = promise.GetFuture().Share();
    cancelled = shared.Then(Action([] {}));
    kept = shared.Then(Action([] {}));
  });
  const Thread setter([&] { EXPECT(promise.Set()); });
  cancelled.Cancel();
  cancelled.Wait();
  EXPECT(kept.Wait() == Status::kOk);
}

SCENARIO(TheLastOfTwoCancelledReadersCancelsTheSharedJob, kLarge) {
  MixedRig rig;
  SharedFuture<int> shared = rig.Send(NeverDue()).future.Share();
  const auto pass = [](int value) { return value; };
  Future<int> first = shared.Then(pass);
  Future<int> second = shared.Then(pass);
  shared = {};
  Thread canceller([&] { first.Cancel(); });
  second.Cancel();
  canceller.Join();
  EXPECT(rig.Dropped() == 1);
}

SCENARIO(P8ASharedExceptionIsReportedOnceWhoeverLeavesLast, kLarge) {
  MixedRig rig({.workers = 2});
  SharedFuture<void> shared = Begin(*rig, [] { throw 1; }).Share();
  Thread reader([copy = shared]() mutable { std::exchange(copy, {}).Then(Action([] {})); });
  std::exchange(shared, {}).Then(Action([] {}));
  reader.Join();
  rig->WaitIdle();
  EXPECT(rig.Errors() == 1);
}

SCENARIO(P7EveryWorkerWaitsForOneSharedJob, kLarge) {
  MixedRig rig({.workers = 2});
  Latch both(2);
  Latch queued;
  SharedFuture<int> shared;
  const auto when_queued = [&] { both.CountDown(), queued.Wait(); };
  const Future<void> direct = Begin(*rig, [&] { when_queued(), shared.Get(); });
  const Future<void> chained = Begin(*rig, [&] {
    when_queued();
    shared.Then([](int /*value*/) {}).Get();
  });
  {
    const TimersAllowed second_worker;
    both.Wait();
  }
  shared = rig.Send().future.Share();
  queued.CountDown();
  EXPECT(direct.Wait() == Status::kOk && chained.Wait() == Status::kOk && rig.Ran() == 1);
}

SCENARIO(FlightsOfOneKeyNeverOverlap, kLarge) {
  Checked<int> runs;
  MixedRig rig({.workers = 2, .queue_capacity = 0});
  jobpool::SingleFlight<int, int> flights;
  const auto count = [&] { return runs.Set(runs.Get() + 1), runs.Get(); };
  const Action ask_twice = [&] {
    const int first = flights.Submit(*rig, 1, count).Get();
    EXPECT(flights.Submit(*rig, 1, count).Get() > first);
  };
  const Thread caller(ask_twice);
  rig.Inside(ask_twice);
}

SCENARIO(ACallerJoinsAFlightWhileItsOnlyReaderIsCancelled, kLarge) {
  MixedRig rig;
  jobpool::SingleFlight<int, void> flights;
  const Action nothing = [] {};
  Future<void> cancelled = flights.Submit(*rig, 1, nothing).Then(nothing);
  const Thread canceller([&] { cancelled.Cancel(); });
  EXPECT(flights.Submit(*rig, 1, nothing).Wait() == Status::kOk);
}

SCENARIO(ACallersTokenFiresWhileItJoinsAFlight, kLarge) {
  MixedRig rig;
  jobpool::SingleFlight<int, void> flights;
  const Action nothing = [] {};
  const auto stop = jobpool::os::StopSource::Make();
  const Thread stopper([&] { stop.Request(); });
  jobpool::PushOptions options = NeverDue();
  options.stop = stop.token();
  EXPECT(flights.Submit(*rig, 1, nothing, options).Wait() == Status::kCancelled);
  EXPECT(rig->WaitIdle() == Status::kOk);
}

SCENARIO(AContinuationsTokenFiresWhileItIsPushed, kLarge) {
  MixedRig rig;
  const auto stop = jobpool::os::StopSource::Make();
  Future<void> input = Begin(
      *rig, [] {}, NeverDue());
  const Thread stopper([&] { stop.Request(); });
  EXPECT(std::move(input).Then(rig.Job(), {.stop = stop.token()}).Wait() == Status::kCancelled);
}

SCENARIO(P14AKeyedContinuationRacesItsInputAndItsKey, kLarge) {
  Checked<int> turn;
  MixedRig rig({.workers = 2});
  const auto step = [&](int own) {
    return Action([&turn, own] { EXPECT(turn.Get() == own), turn.Set(own + 1); });
  };
  Begin(*rig, step(0), {.key = 1});
  Begin(*rig).Then(step(1), {.key = 1});
  const Future<void> last = Begin(*rig, step(2), {.key = 1});
  rig.Inside([&] { EXPECT(last.Wait() == Status::kOk); });
}

SCENARIO(P1FinallyIsCalledOnceWhileItIsCancelledAndItsPoolIsToo, kLarge) {
  Checked<int> calls;
  Checked<Status> seen;
  MixedRig rig;
  const Thread pool_canceller([&] { rig->Cancel(); });
  Future<int> future = rig.Send().future.Finally(
      [&](Status status) { calls.Set(calls.Get() + 1), seen.Set(status); });
  future.Cancel();
  const Status outcome = future.Wait();
  EXPECT(calls.Get() == 1 && seen.Get() == outcome && (outcome == Status::kOk) == (rig.Ran() == 1));
}

using Nested = std::function<Future<void>()>;

SCENARIO(P7TheOnlyWorkerWaitsForAFlattenWhoseInnerJobComesLater, kLarge) {
  MixedRig rig;
  OtherPool other;
  rig.Inside([&] { other->Submit(Nested([&] { return Begin(*rig); })).Flatten().Get(); });
}

SCENARIO(AFlattenIsCancelledWhileItsInnerFutureAppears, kLarge) {
  MixedRig rig;
  const Nested outer = [&] {
    return Begin(
        *rig, [] {}, NeverDue());
  };
  Future<void> flat = rig->Submit(outer).Flatten();
  flat.Cancel();
  EXPECT(flat.Wait() == Status::kCancelled);
}

// Each failure may come before the task's search for a cycle, during it, or after it.
SCENARIO(P7AWhenAnyIsLeftWithOnlyAJobOfItsTasksKey, kLarge) {
  MixedRig rig;
  OtherPool other;
  jobpool::Promise<> here(*rig);
  jobpool::Promise<> there(*other);
  std::vector<Future<void>> inputs;
  inputs.push_back(here.GetFuture());
  inputs.push_back(there.GetFuture());
  const std::function<jobpool::Task<>()> task = [&]() -> jobpool::Task<> {
    const jobpool::PushOptions same_key{.key = 1};
    const Action nothing = [] {};
    inputs.push_back(Begin(*rig, nothing, same_key));
    auto any = jobpool::WhenAny(std::move(inputs));
    co_await any;
  };
  Future<void> result = rig->Submit(task, {.key = 1});
  const Thread first([&] { const jobpool::Promise<> unset = std::move(here); });
  const Thread second([&] { const jobpool::Promise<> unset = std::move(there); });
  EXPECT(Throws<std::logic_error>([&] { result.Get(); }));
}

}  // namespace
}  // namespace schedules
