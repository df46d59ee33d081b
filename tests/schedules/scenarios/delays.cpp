// A delayed job is never early, and closing never waits for one (P16). It holds no worker (P13).
#include "../rig.hpp"

namespace schedules {
namespace {

using namespace std::chrono_literals;
using jobpool::Lane;

SCENARIO(P16ADelayedJobIsNeverEarly, kSmall) {
  Rig rig(1, 1);
  const TimersAllowed delay;
  const auto due = VirtualNow() + 1h;
  const Sent job = rig.Send({.start_after = due});
  EXPECT(job.Wait() == Status::kOk && job->starts[0] >= due);
}

SCENARIO(P16DelayedJobsStartOnTimeInAnyOrderOfPushes, kLarge) {
  Rig rig(1, 3);
  const Stopwatch watch;
  const Sent late = rig.Send({.start_after = 1h});
  Settle();
  const Sent early = rig.Send({.start_after = 1s});
  const Sent middle = rig.Send({.start_after = 1min});
  EXPECT(rig->WaitIdle() == Status::kOk && watch.Now() == 1h);
  EXPECT(watch.Saw(early->starts, {1s}) && watch.Saw(middle->starts, {1min}));
  EXPECT(watch.Saw(late->starts, {1h}));
}

SCENARIO(P16ADelayedJobStartsAWorkerInAPoolThatHasNone, kLarge) {
  Rig rig({.workers = 1, .min_workers = 0, .idle_timeout = 1s});
  const Stopwatch watch;
  rig.Send();
  const Sent job = rig.Send({.start_after = 1h});
  Sleep(1min);
  EXPECT(LivePoolThreads() == 1);
  EXPECT(job.Wait() == Status::kOk && watch.Saw(job->starts, {1h}));
}

SCENARIO(P13ADelayedJobHoldsAPlaceButNoWorker, kLarge) {
  Rig rig(1, 1);
  const Stopwatch watch;
  const Sent delayed = rig.Send({.start_after = 1h});
  EXPECT(rig->TryPush(rig.Job(), {.start_after = 1h}) == Status::kFull);
  EXPECT(rig.Send().Wait() == Status::kOk && watch.Now() == 0s);
  const jobpool::PoolStats stats = rig->Stats();
  EXPECT(stats.queued == 1 && stats.held == 1 && stats.running == 0);
}

SCENARIO(P13APusherGetsAFreeWorkerOnceItsJobIsDue, kLarge) {
  Rig rig(1, 0);
  const Stopwatch watch;
  const Sent job = rig.Send({.start_after = 1h});
  EXPECT(watch.Now() == 1h);
  EXPECT(job.Wait() == Status::kOk && watch.Saw(job->starts, {1h}));
}

SCENARIO(P13APusherGetsThePlaceOfADelayedJobThatStarts, kLarge) {
  Latch gate;
  Rig rig(1, 1);
  const Stopwatch watch;
  rig.Send({.start_after = 1s}, gate.Waiter());
  EXPECT(rig.Send({.start_after = 1h})->accepted && watch.Now() == 1s);
  gate.CountDown();
}

SCENARIO(P16AWaiterRunsADelayedJobOnceItIsDue, kLarge) {
  Rig rig(1, 1);
  const Stopwatch watch;
  rig.Send({}, [&] { EXPECT(rig.Send({.start_after = 1h}).Wait() == Status::kOk); }).Wait();
  EXPECT(watch.Saw(rig.Last().starts, {1h}));
}

SCENARIO(P16ABatchsWaiterRunsItsDelayedJobs, kLarge) {
  Rig rig(1, 2);
  const Stopwatch watch;
  const auto wait_for_batch = [&] {
    jobpool::Batch<int> batch(*rig);
    batch.Queue(rig.Job(), {.start_after = 1h});
    batch.Queue(rig.Job(), {.start_after = 1s});
    batch.QueueComplete();
    EXPECT(batch.WaitAll() == Status::kOk);
  };
  EXPECT(rig.Send({}, wait_for_batch).Wait() == Status::kOk);
  EXPECT(watch.Saw(rig.Last().starts, {1s}) && watch.Now() == 1h);
}

// A waiter watches only the first 64 held jobs itself, so the batch must tell it of the rest.
SCENARIO(P16ABatchsWaiterHearsOfTheLastOfManyDelayedJobs, kLarge) {
  Rig rig(1, 2);
  const Stopwatch watch;
  rig.has_other_jobs = true;
  const auto wait_for_batch = [&] {
    jobpool::Batch<> batch(*rig);
    for (int job = 0; job < 64; ++job) batch.Queue([] {}, {.start_after = 1h});
    batch.Queue([&] { batch.Cancel(); }, {.start_after = 1s});
    EXPECT(batch.WaitAll() == Status::kCancelled);
  };
  EXPECT(rig.Send({}, wait_for_batch).Wait() == Status::kOk && watch.Now() == 1s);
}

// No timer is allowed here, so a Release that waited for one would fail.
SCENARIO(P16ReleaseRacesADelayedPush, kSmall) {
  CurrentRules().early_timers = false;
  Rig rig(1, 1);
  Thread pusher([&] { rig.Push<JobKind::kMoveMayThrow>([] {}, {.start_after = 1h}); });
  rig.Release();
  pusher.Join();
  EXPECT(rig.Ran() == 0 && (!rig.Last().accepted || rig.Last().drop_reason == Status::kClosed));
}

SCENARIO(P16CloseDropsOnlyWhatIsNotYetDue, kLarge) {
  Rig rig(1, 2);
  const Stopwatch watch;
  const Sent due = rig.Send({.start_after = 1s});
  const Sent early = rig.Send({.start_after = 1s + 1ns});
  Sleep(1s);
  rig->Close();
  EXPECT(early->drop_reason == Status::kClosed);
  rig.Release();
  EXPECT(watch.Saw(due->starts, {1s}) && watch.Now() == 1s);
}

SCENARIO(P16ClosingALaneStartsItsJobThatIsJustDue, kLarge) {
  Rig rig(1, 1);
  Lane lane(*rig);
  const Stopwatch watch;
  const Sent other = rig.Send({.start_after = 1h});
  const Sent due = rig.Send(lane, {.start_after = 1s});
  Sleep(1s);
  lane.Close();
  EXPECT(due.Wait() == Status::kOk && watch.Now() == 1s);
  EXPECT(other.Wait() == Status::kOk && watch.Now() == 1h);
}

SCENARIO(P16TheDrainRefusesAPushThatIsNotYetDue, kLarge) {
  Rig rig(1, 1);
  const Stopwatch watch;
  const Sent outer = rig.Send({}, [&] {
    rig->Close();
    EXPECT(!rig.Send({.start_after = 1ns})->accepted);
    EXPECT(rig.Send({.start_after = 0s})->accepted);
  });
  rig.Release();
  EXPECT(outer.Wait() == Status::kOk && rig.Ran() == 2);
}

SCENARIO(P16CancelRacesTheEndOfADelay, kSmall) {
  Rig rig(1, 1);
  const Stopwatch watch;
  Sent job = rig.Send({.start_after = 1s});
  Sleep(1s);
  const bool cancelled = job.future.Cancel();
  EXPECT(job.Wait() == (cancelled ? Status::kCancelled : Status::kOk));
}

SCENARIO(P10NoTimerOutlastsTheJobsThatNeededOne, kLarge) {
  Rig rig(1, 4);
  Lane lane(*rig, {.rate = {.per_second = 1}});
  const Stopwatch watch;
  rig.Send({.start_after = 1h}).future.Cancel();
  rig.Send(lane, {.start_by = 1h, .time_limit = 1h});
  rig.Send(lane);
  rig.Send(lane, {.start_by = 1ms});
  EXPECT(rig->WaitIdle() == Status::kOk);
  Sleep(1s);
  EXPECT(!AnyTimerSet() && LivePoolThreads() == 2);
}

}  // namespace
}  // namespace schedules
