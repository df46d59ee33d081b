// The bounds on cost and keys, shedding and contexts. Each way of giving a quota back races with a
// pusher that is about to wait for it.
#include "../composing.hpp"

#include <jobpool/testing.hpp>

#include <chrono>
#include <concepts>
#include <exception>
#include <memory>
#include <stop_token>

namespace schedules {
namespace {

using namespace std::chrono_literals;

constexpr auto kNoWork = [] {};

// A pusher hears of a job that ends without the lock only once its patience has run out.
void RaceQuotaWithEnds(const jobpool::PushOptions& options) {
  const TimersAllowed patience;
  Rig rig({.workers = 2, .cost_capacity = 10, .max_per_key = 1});
  Checked<int> one_at_a_time;
  const auto job = [&] { one_at_a_time.Set(one_at_a_time.Get() + 1); };
  {
    const Thread other(
        [&] { EXPECT(rig.Push<JobKind::kMoveMayThrow>(job, options) == Status::kOk); });
    EXPECT(rig.Push(job, options) == Status::kOk);
    EXPECT(rig.Push(job, options) == Status::kOk);
  }
  rig->WaitIdle();
  EXPECT(one_at_a_time.Get() == 3 && rig->Stats().cost == 0);
}

SCENARIO(P2PushersRaceForCost, kLarge) { RaceQuotaWithEnds({.cost = 6}); }
SCENARIO(P2PushersRaceForAKey, kLarge) { RaceQuotaWithEnds({.key = 1}); }

// The small jobs may be in a pusher's window or in the lineup.
SCENARIO(P2CostHoldsWhileJobsAreLeased, kLarge) {
  const TimersAllowed patience;
  Rig rig({.workers = 2, .cost_capacity = 64});
  const auto push = [&] {
    for (const std::size_t cost : {1U, 1U, 1U, 1U, 62U, 1U})
      EXPECT(rig.Push([&] { EXPECT(rig->Stats().cost <= 64); }, {.cost = cost}) == Status::kOk);
  };
  {
    const Thread other(push);
    push();
  }
  rig->WaitIdle();
  EXPECT(rig.Push(kNoWork, {.wait = 0s, .cost = 64}) == Status::kOk);
}

// Once the pusher has lost its patience, only `give_back` can end its wait.
void EndWaitForCost(const std::function<void(Rig&, Sent&, std::stop_source&)>& give_back,
                    Status expected) {
  Rig rig({.workers = 1, .cost_capacity = 10});
  Sent holder = rig.Send({.start_after = jobpool::Deadline(), .cost = 5});
  std::stop_source stop;
  const Thread pusher(
      [&] { EXPECT(rig.Push(kNoWork, {.stop = stop.get_token(), .cost = 6}) == expected); });
  Sleep(2ms);
  give_back(rig, holder, stop);
}

SCENARIO(P2ACancelledJobGivesItsCostToAPusher, kSmall) {
  const TimersAllowed patience;
  EndWaitForCost([](Rig&, Sent& holder, std::stop_source&) { holder.future.Cancel(); },
                 Status::kOk);
}
SCENARIO(P6ClosingDismissesAPusherThatWaitsForCost, kSmall) {
  const TimersAllowed patience;
  EndWaitForCost([](Rig& rig, Sent&, std::stop_source&) { rig->Close(); }, Status::kClosed);
}

SCENARIO(P2APusherThatGivesUpLetsASmallOneHaveTheCost, kLarge) {
  const TimersAllowed patience;
  const auto give_up = [](Rig& rig, Sent& /*holder*/, std::stop_source& stop) {
    const Thread small([&] { EXPECT(rig.Push(kNoWork, {.cost = 1}) == Status::kOk); });
    Sleep(2ms);
    stop.request_stop();
  };
  EndWaitForCost(give_up, Status::kCancelled);
}

SCENARIO(P19ADisplacedJobRacesItsWorkerAndItsCancelling, kLarge) {
  Latch gate;
  Rig rig({.workers = 1, .queue_capacity = 1, .target_wait = std::chrono::hours::max()});
  rig.Occupy(1, gate);
  Sent bulk = rig.Send({.priority = -1, .cost = 1});
  {
    const Thread opener([&] { gate.CountDown(), bulk.future.Cancel(); });
    EXPECT(rig.Push(kNoWork, {.wait = 0s}) == Status::kOk);
  }
  rig->WaitIdle();
  EXPECT((bulk.Wait() == Status::kFull) == (rig->Stats().shed == 1) && rig->Stats().cost == 0);
}

SCENARIO(P19AJobIsDisplacedWhileTheDispatcherSleeps, kSmall) {
  Latch gate;
  Rig rig({.workers = 1, .queue_capacity = 1, .target_wait = std::chrono::hours::max()});
  rig.Occupy(1, gate);
  const Sent bulk = rig.Send({.priority = -1});
  Settle();
  EXPECT(rig.TryPush() == Status::kOk);
  EXPECT(bulk.Wait() == Status::kFull);
  gate.CountDown();
}

SCENARIO(P19JobsAreShedWhileNothingElseHappens, kLarge) {
  const TimersAllowed shedding;
  Latch gate;
  Rig rig({.workers = 1, .target_wait = 1ms});
  rig.Occupy(1, gate);
  const Sent first = rig.Send();
  const Sent second = rig.Send();
  EXPECT(first.Wait() == Status::kFull && second.Wait() == Status::kFull);
  gate.CountDown();
}

SCENARIO(ATestClockStartsADelayedJobAndEndsAWaitForRoom, kLarge) {
  const Stopwatch time_passes_only_in_sleeps;
  jobpool::TestClock clock;
  Rig rig({.workers = 1, .queue_capacity = 1, .clock = &clock});
  rig.Send({.start_after = 1h});
  Thread pusher(
      [&] { EXPECT(rig.Push(kNoWork, {.start_by = 1s, .start_after = 2s}) == Status::kExpired); });
  Sleep(2ms);
  Settle();
  clock.Advance(1s);
  pusher.Join();
  clock.Advance(1h);
  EXPECT(rig.Ran() == 1);
}

SCENARIO(P19SheddingRacesTheEndOfTheStuckJobAndOfTheLane, kLarge) {
  const TimersAllowed shedding;
  Latch gate;
  Rig rig(1, 4);
  rig.Occupy(1, gate);
  jobpool::Lane lane(*rig, {.target_wait = 1ms});
  rig.Send(lane);
  rig.Send(lane);
  Sleep(101ms);
  gate.CountDown();
}

// The scheduler finds a context that is leaked, and one that is destroyed under the lock.
SCENARIO(P9P18AContextIsLetGoHoweverItsJobEnds, kLarge) {
  const auto capture = [] {
    ExpectNoLock();
    return std::shared_ptr<const void>(nullptr, [](const void* /*nothing*/) { ExpectNoLock(); });
  };
  const auto install = [](const std::shared_ptr<const void>& /*context*/) { ExpectNoLock(); };
  Rig rig({.workers = 2, .queue_capacity = 1, .context = {capture, install}});
  const Thread canceller([&] { rig->Cancel(); });
  rig.Push([&] { jobpool::ForkJoin(*rig, kNoWork, kNoWork); });
  rig.TryPush();
  rig.Push<JobKind::kMoveMayThrow>();
  rig.Send({.key = 1});
}

// A released pool calls no hook, so a call that found it so has no context, and must be refused.
template <std::invocable<Rig&> Call>
void RaceContextWithReboot(Call call) {
  const std::shared_ptr<const void> context = std::make_shared<int>();
  const auto install = [&](const std::shared_ptr<const void>& given) { EXPECT(given == context); };
  Rig rig({.workers = 1,
           .on_error = [](const std::exception_ptr& /*closed*/) {},
           .context = {[&] { return context; }, install}});
  rig->Release();
  const Thread rebooter([&] { rig->Reboot(); });
  call(rig);
}

SCENARIO(P18APushRacesReboot, kLarge) {
  RaceContextWithReboot([](Rig& rig) {
    rig.Push();
    rig.Send({.label = "slow path"});
  });
}

SCENARIO(P18EveryRacesReboot, kLarge) {
  const TimersAllowed ticks;
  RaceContextWithReboot([](Rig& rig) {
    rig.has_other_jobs = true;
    const jobpool::Periodic periodic = jobpool::Every(*rig, 1s, kNoWork);
    Sleep(1500ms);
  });
}

}  // namespace
}  // namespace schedules
