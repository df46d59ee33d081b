// Growth, expiry, Tune and Reboot, and threads that fail to start (P11).
#include "../rig.hpp"

#include <system_error>

namespace schedules {
namespace {

using namespace std::chrono_literals;

jobpool::Options Lazy(std::size_t workers, std::chrono::nanoseconds idle_timeout = 1s) {
  return {.workers = workers, .min_workers = 0, .queue_capacity = 4, .idle_timeout = idle_timeout};
}

constexpr auto kNoExpiry = std::chrono::nanoseconds::max();

SCENARIO(GrowthRacesRelease, kSmall) {
  Rig rig(Lazy(2, kNoExpiry));
  rig.Push();
  rig.Release();
  EXPECT(rig.Ran() == 1);
}

SCENARIO(GrowthRacesCancel, kSmall) {
  Rig rig(Lazy(2, kNoExpiry));
  rig.Push();
  rig->Cancel();
  rig.Release();
}

SCENARIO(GrowthLetsTwoJobsMeet, kSmall) {
  Latch meeting(2);
  Rig rig(Lazy(2, kNoExpiry));
  for (int i = 0; i < 2; ++i) rig.Push(meeting.Meeter());
  meeting.Wait();
}

SCENARIO(GrowthLetsJobsMeetAgainAfterExpiry, kLarge) {
  Latch first(4), second(4);
  Rig rig(Lazy(4));
  for (int i = 0; i < 4; ++i) rig.Push(first.Meeter());
  rig->WaitIdle();
  Sleep(1s);
  for (int i = 0; i < 4; ++i) rig.Push(second.Meeter());
  rig->WaitIdle();
}

SCENARIO(GrowthIsNotHeldUpByASlowStartHook, kLarge) {
  Latch hook, gate;
  jobpool::Options options = Lazy(2, kNoExpiry);
  options.on_worker_start = [&](std::size_t index) {
    if (index == 1) hook.Wait();
  };
  Rig rig(options);
  rig.Occupy(1, gate);
  rig.Push();
  Sleep(1ms);
  gate.CountDown();
  rig->WaitIdle();
  rig.Push();
  rig->WaitIdle();
  hook.CountDown();
}

SCENARIO(ExpiryRacesAPush, kSmall) {
  Rig rig(Lazy(1));
  Latch gate;
  rig.Occupy(1, gate);
  gate.CountDown();
  Sleep(1s);
  rig.Push();
  WaitUntil([&] { return rig.Ran() == 2; });
}

SCENARIO(ExpiryRacesRelease, kSmall) {
  Rig rig(Lazy(1));
  Latch gate;
  rig.Occupy(1, gate);
  gate.CountDown();
  Sleep(1s);
  rig.Release();
}

SCENARIO(ExpiryEndsAtTheFloorWithNoTimer, kLarge) {
  Latch gate;
  Rig rig({.workers = 3, .min_workers = 1, .idle_timeout = 1s});
  rig.Occupy(3, gate);
  Sleep(10ms);
  gate.CountDown();
  for (int i = 0; i < 3; ++i) {
    Settle();
    Sleep(1s);
  }
  Settle();
  EXPECT(LivePoolThreads() == 2 && rig->Stats().threads == 1 && !AnyTimerSet());
}

SCENARIO(ExpiryIsNotHeldUpByASlowStopHook, kLarge) {
  Latch hook, gate;
  bool stopping = false;
  jobpool::Options options{.workers = 2, .min_workers = 1, .idle_timeout = 1s};
  options.on_worker_stop = [&](std::size_t /*index*/) {
    stopping = true;
    hook.Wait();
  };
  Rig rig(options);
  rig.Occupy(2, gate);
  gate.CountDown();
  {
    const TimersAllowed expiry;
    WaitUntil([&] { return stopping; });
  }
  rig.Push();
  rig->WaitIdle();
  hook.CountDown();
}

SCENARIO(TuneUpLetsBlockedPushersProceed, kSmall) {
  Latch gate;
  Rig rig(1, 0);
  rig.Occupy(1, gate);
  Thread pusher([&] { EXPECT(rig.Push(gate.Waiter()) == Status::kOk); });
  rig->Tune(2);
  pusher.Join();
  CurrentRules().searching = false;
  gate.CountDown();
}

SCENARIO(TuneUpByOneDoesNotWaitForHalfTheQueue, kLarge) {
  Latch gate;
  Rig rig(1, 16);
  rig.Occupy(1, gate);
  for (int i = 0; i < 16; ++i) rig.Push(gate.Waiter());
  bool pushed = false;
  const Thread pusher([&] { pushed = rig.Push() == Status::kOk; });
  Settle();
  rig->Tune(2);
  Settle();
  EXPECT(pushed);
  gate.CountDown();
}

SCENARIO(TuneUpStartsAFixedPoolsWorkers, kSmall) {
  Rig rig(1, 0);
  rig->Tune(2);
  Settle();
  EXPECT(LivePoolThreads() == 3);
}

SCENARIO(TuneUpReachesJobsBesideSurplusWorkers, kLarge) {
  Latch gate;
  Rig rig(3, 1);
  rig.Occupy(1, gate);
  rig->Tune(1);
  rig.Push();
  rig->Tune(3);
  WaitUntil([&] { return rig.Ran() == 2; });
  gate.CountDown();
}

SCENARIO(TuneDownRetiresSurplusWorkers, kSmall) {
  Latch gate;
  Rig rig(2, 1);
  rig.Occupy(2, gate);
  rig->Tune(1);
  gate.CountDown();
  Settle();
  EXPECT(LivePoolThreads() == 2);
}

SCENARIO(TuneDownAndThenDestroy, kSmall) {
  Rig rig(2, 1);
  rig->Tune(1);
  rig.DestroyPool();
  EXPECT(LivePoolThreads() == 0);
}

SCENARIO(TuneRacesPushesAndRelease, kLarge) {
  Rig rig({.workers = 3, .min_workers = 1, .queue_capacity = 1, .idle_timeout = 1ms});
  const auto push = [&] {
    for (int i = 0; i < 3; ++i) rig.Push([] { Step(); });
  };
  const Thread a(push), b(push), tuner([&] {
    for (const std::size_t workers : {1U, 4U, 2U}) rig->Tune(workers);
  });
  WaitUntil([&] { return rig.Ran() >= 3; });
  rig.Release();
}

SCENARIO(RebootRacesAPush, kSmall) {
  Rig rig(Lazy(1, kNoExpiry));
  rig->Close();
  const Thread pusher([&] { rig.Push(); });
  rig->Reboot();
  EXPECT(!rig->IsClosed());
}

SCENARIO(RebootRacesReboot, kSmall) {
  Rig rig(Lazy(1));
  rig->Close();
  const auto reboot = [&] {
    rig->Reboot();
    EXPECT(!rig->IsClosed() && LivePoolThreads() == 1);
  };
  const Thread other(reboot);
  reboot();
}

SCENARIO(RebootRacesRelease, kSmall) {
  Rig rig(Lazy(1));
  rig->Close();
  const Thread releaser([&] { EXPECT(rig->Release() == Status::kOk); });
  rig->Reboot();
}

SCENARIO(RebootEndsEarlierWaitsAndGuards, kLarge) {
  Rig rig(1, 1);
  rig->WaitCount(2);
  auto guard = std::make_optional(rig->DeferJobDone());
  Thread waiter([&] { EXPECT(rig->WaitAll() == Status::kClosed); });
  Settle();
  rig->Close();
  rig->Reboot();
  rig->WaitCount(1);
  guard.reset();
  waiter.Join();
  EXPECT(rig->WaitAll(0s) == Status::kTimeout && rig.Errors() == 0);
}

SCENARIO(RebootInALoopWhileOthersPush, kLarge) {
  Rig rig({.workers = 2, .min_workers = 1, .queue_capacity = 0, .idle_timeout = 1ms});
  const auto push = [&] {
    for (int i = 0; i < 4; ++i) rig.Push();
  };
  const auto cycle = [&] {
    for (int i = 0; i < 2; ++i) {
      if (Mishap()) rig->Cancel();
      rig->Release();
      rig->Reboot();
    }
  };
  const Thread a(push), b(push), c(cycle);
  cycle();
}

SCENARIO(P11ConstructionIsAllOrNothing, kLarge) {
  CurrentRules().thread_starts_may_fail = true;
  Throws<std::system_error>([] {
    const jobpool::Pool pool(3, 1);
    EXPECT(LivePoolThreads() == 4);
  });
  EXPECT(LivePoolThreads() == 0);
}

SCENARIO(P11WithNoWorkerJobsAreDropped, kSmall) {
  Rig rig(Lazy(1, kNoExpiry));
  CurrentRules().thread_starts_may_fail = true;
  EXPECT(rig.Push() == Status::kOk);
  rig->WaitIdle();
  EXPECT(rig.Ran() == 1 || (rig.Last().drop_reason == Status::kNoThread && rig.Errors() == 1));
  EXPECT(rig.Push() == Status::kOk);
  WaitUntil([&] { return rig.Last().destroyed; });
}

SCENARIO(P11GrowthIsTriedAgain, kLarge) {
  Latch meeting(3);
  Rig rig({.workers = 3, .min_workers = 1});
  const TimersAllowed retries;
  CurrentRules().thread_starts_may_fail = true;
  for (int i = 0; i < 3; ++i) rig.Push(meeting.Meeter());
  Sleep(1ms);
  CurrentRules().thread_starts_may_fail = false;
  rig->WaitIdle();
  EXPECT(rig.Ran() == 3);
}

SCENARIO(P11TuneCarriesOnWithTheWorkersItHas, kLarge) {
  Rig rig(1, 1);
  CurrentRules().thread_starts_may_fail = true;
  rig->Tune(3);
  for (int i = 0; i < 3; ++i) rig.Push();
  rig.Release();
  EXPECT(rig.Ran() == 3);
}

SCENARIO(P11AFailedRebootLeavesThePoolClosed, kLarge) {
  Rig rig(2, 1);
  rig.Release();
  CurrentRules().thread_starts_may_fail = true;
  const auto reboot = [&] { return Throws<std::system_error>([&] { rig->Reboot(); }); };
  bool other_failed = false;
  const Thread pusher([&] { rig.Push(); });
  Thread other([&] { other_failed = reboot(); });
  const bool failed = reboot();
  other.Join();
  EXPECT(!(failed && other_failed) || (rig->IsClosed() && LivePoolThreads() == 0));
}

}  // namespace
}  // namespace schedules
