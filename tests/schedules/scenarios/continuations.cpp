// Then and Catch: attaching races with the input's end, with cancelling, and with the pool's end.
#include "../composing.hpp"

#include <chrono>
#include <exception>
#include <utility>

namespace schedules {
namespace {

using jobpool::Future;

SCENARIO(ThenRacesItsInputsEnd, kSmall) {
  Latch gate;
  Checked<int> data;
  MixedRig rig;
  auto input = BeginAndHold(*rig, gate, [&] { data.Set(1); });
  gate.CountDown();
  EXPECT(std::move(input).Then(rig.Job([&] { data.Set(data.Get() + 1); })).Get() == 42);
  EXPECT(data.Get() == 2 && rig.Last().destroyed);
}

SCENARIO(ThenRacesItsInputsEndInAnotherPool, kLarge) {
  Checked<int> data;
  MixedRig rig;
  OtherPool other;
  auto input = Begin(*other, [&] { data.Set(1); });
  const Thread destroyer([&] { other.Destroy(); });
  EXPECT(std::move(input).Then(*rig, rig.Job([&] { EXPECT(data.Get() == 1); })).Get() == 42);
}

SCENARIO(P5APoolOrLaneIsIdleOnlyOnceItsSkippedContinuationIsReady, kLarge) {
  MixedRig rig;
  const OtherPool other;
  jobpool::Lane lane(*rig);
  const Action nothing = [] {};
  const Action fail = [] { throw 1; };

  auto abroad = Begin(*other, fail).Then(*rig, nothing);
  rig->WaitIdle();
  EXPECT(abroad.Ready());

  auto in_lane = Begin(*rig, fail).Then(lane, nothing);
  lane.WaitIdle();
  EXPECT(in_lane.Ready());
  EXPECT(Throws<int>([&] { abroad.Get(); }) && Throws<int>([&] { in_lane.Get(); }));
}

SCENARIO(ThenRacesAFailureThatCatchGets, kLarge) {
  MixedRig rig;
  auto skipped = Begin(*rig, [] { throw 1; }).Then(rig.Job());
  const auto recover = [](const std::exception_ptr& error) {
    return Throws<int>([&] { std::rethrow_exception(error); }) ? 7 : 0;
  };
  EXPECT(std::move(skipped).Catch(recover).Get() == 7);
  EXPECT(rig.Dropped() == 1 && rig.Errors() == 0);
}

// However it ends, its future is ready only once the input is (P5).
template <JobKind kKind>
void RaceThenWithPool(bool input_is_foreign, void (*close)(jobpool::Pool&)) {
  bool input_ended = false;
  Latch gate;
  MixedRig rig;
  OtherPool other;
  auto input = BeginAndHold(input_is_foreign ? *other : *rig, gate, [&] { input_ended = true; });
  const Thread closer([&] { close(*rig); });
  const Thread opener([&] { gate.CountDown(); });
  const Status status = std::move(input).Then(*rig, rig.Job<kKind>()).Wait();
  EXPECT(input_ended && (status == Status::kOk) == (rig.Ran() == 1));
}

SCENARIO(ThenRacesClose, kLarge) {
  RaceThenWithPool<JobKind::kPlain>(false, [](jobpool::Pool& pool) { pool.Close(); });
}

SCENARIO(ThenIsMovedWithoutTheLockAndRacesCancel, kLarge) {
  RaceThenWithPool<JobKind::kMoveMayThrow>(false, [](jobpool::Pool& pool) { pool.Cancel(); });
}

SCENARIO(ThenOfAnotherPoolRacesCancel, kLarge) {
  RaceThenWithPool<JobKind::kMoveMayThrow>(true, [](jobpool::Pool& pool) { pool.Cancel(); });
}

SCENARIO(ThenIsCancelledAsItsInputEnds, kSmall) {
  Latch gate;
  MixedRig rig;
  auto future = BeginAndHold(*rig, gate).Then(rig.Job());
  gate.CountDown();
  const bool never_starts = future.Cancel();
  EXPECT(future.Wait() == (never_starts ? Status::kCancelled : Status::kOk));
  EXPECT(rig.Ran() == (never_starts ? 0 : 1));
}

SCENARIO(ThenIsCancelledAcrossPoolsThatAreDestroyed, kLarge) {
  MixedRig rig;
  OtherPool other;
  auto future = Begin(
                    *other, [] {}, NeverDue())
                    .Then(*rig, rig.Job());
  const Thread first([&] { other.Destroy(); });
  const Thread second([&] { rig.DestroyPool(); });
  future.Cancel();
  EXPECT(future.Wait() != Status::kOk && rig.Dropped() == 1);
}

SCENARIO(ThenIsDrainedThoughItsInputIsInAnotherPool, kLarge) {
  MixedRig rig;
  OtherPool other;
  Begin(*other).Then(*rig, rig.Job());
  rig.DestroyPool();
  EXPECT(rig.Ran() == 1);
}

// The continuation's pool is gone, and only the input's end still refers to it.
SCENARIO(ThenIsAbandonedAndReportsItsInputsFailureOnce, kLarge) {
  Latch gate;
  MixedRig rig;
  OtherPool other;
  auto future = BeginAndHold(*other, gate, [] { throw 1; }).Then(*rig, rig.Job());
  rig->Cancel();
  const Thread destroyer([&] { rig.DestroyPool(); });
  gate.CountDown();
  future = {};
  other->WaitIdle();
  rig.DestroyPool();
  WaitUntil([&] { return rig.Errors() == 1; });
}

SCENARIO(ThenIsLeftToAWorkerWhenItsInputIsDropped, kSmall) {
  const jobpool::os::StopSource stop = jobpool::os::StopSource::Make();
  MixedRig rig;
  jobpool::PushOptions options = NeverDue();
  options.stop = stop.token();
  Future<int> future;
  Prepare([&] {
    future = Begin(
                 *rig, [] {}, options)
                 .Then(rig.Job());
  });
  stop.Request();
  EXPECT(future.Wait() == Status::kCancelled && rig.Dropped() == 1);
}

// Once the continuation may start it counts against the spare worker, and not the queue's one
// place. With two CPUs that are both busy, that worker is not yet woken to take it.
SCENARIO(ThenMakesRoomForAPusherWhenItMayStart, kLarge) {
  Latch gate, busy;
  bool pushed = false;
  MixedRig rig({.workers = 3, .queue_capacity = 1});
  OtherPool other;
  rig.Occupy(2, busy);
  auto future = BeginAndHold(*other, gate).Then(*rig, rig.Job(busy.Waiter()));
  Thread pusher([&] { pushed = rig.Push([] {}, NeverDue()) == Status::kOk; });
  Settle();
  Sleep(std::chrono::milliseconds(2));
  EXPECT(!pushed);
  gate.CountDown();
  Settle();
  EXPECT(pushed || CurrentRules().cpus == 1);
  busy.CountDown();
  pusher.Join();
  EXPECT(future.Get() == 42);
}

SCENARIO(ThenIsRunByItsWaiterThroughAnotherPool, kLarge) {
  MixedRig rig;
  OtherPool other;
  const Action nothing = [] {};
  rig.Inside([&] {
    auto chain = Begin(*rig).Then(*other, nothing).Then(*rig, nothing);
    EXPECT(std::move(chain).Then(*other, nothing).Then(*rig, rig.Job()).Get() == 42);
    EXPECT(Begin(*other).Then(*rig, nothing).Then(*other, nothing).Wait() == Status::kOk);
  });
}

SCENARIO(ThenIsCancelledWhileAWorkerWaitsForIt, kLarge) {
  MixedRig rig;
  OtherPool other;
  auto future = Begin(
                    *other, [] {}, NeverDue())
                    .Then(*rig, rig.Job())
                    .Then(*other, [](int) {});
  const Thread canceller([&] { future.Cancel(); });
  rig.Inside([&] { EXPECT(future.Wait() == Status::kCancelled); });
}

SCENARIO(ThenIsRunByACallerThatHelps, kLarge) {
  const TimersAllowed until_the_dispatchers_look;
  MixedRig rig({.workers = 1, .callers_help = true});
  OtherPool other;
  const Action nothing = [] {};
  EXPECT(Begin(*rig).Then(*other, nothing).Then(*rig, nothing).Then(rig.Job()).Get() == 42);
}

}  // namespace
}  // namespace schedules
