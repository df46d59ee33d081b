// What goes into the queue, and that it comes out (P1 to P4).
#include "../rig.hpp"

#include <algorithm>
#include <vector>

namespace schedules {
namespace {

using namespace std::chrono_literals;

SCENARIO(P1PushRacesRelease, kSmall) {
  Rig rig(1, 1);
  Thread pusher([&] { rig.Push(); });
  rig.Release();
  pusher.Join();
  EXPECT(rig.Dropped() == 0);
}

SCENARIO(P1PushRacesCancel, kSmall) {
  Rig rig(1, 1);
  Thread pusher([&] {
    rig.Push();
    rig.Push();
  });
  rig->Cancel();
}

SCENARIO(P1BoxingRacesRelease, kSmall) {
  Rig rig(1, 1);
  Thread pusher([&] { rig.Push<JobKind::kMoveMayThrow>(); });
  rig.Release();
}

SCENARIO(P1BoxingRacesCancel, kSmall) {
  Rig rig(1, 1);
  Thread pusher([&] { rig.Push<JobKind::kMoveMayThrow>(); });
  rig->Cancel();
}

SCENARIO(P1AFailedCopyGivesItsSlotBack, kSmall) {
  Rig rig(1, 0);
  const Thread failing([&] { Throws<int>([&] { rig->JobQueue().Push(Uncopyable()); }); });
  EXPECT(rig.Push() == Status::kOk);
}

SCENARIO(P1FourPushWhileAFifthEndsThePool, kLarge) {
  Rig rig(3, 2);
  const auto push = [&] {
    rig.Push();
    rig.TryPush();
    rig.Push<JobKind::kMoveMayThrow>();
  };
  const Thread a(push), b(push), c(push), d(push);
  Step();
  if (Mishap()) rig->Cancel();
  rig.Release();
}

SCENARIO(P1PushManyRacesClose, kSmall) {
  Rig rig(1, 1);
  rig.has_other_jobs = true;
  std::vector<int> ran;
  const auto job = [&](int number) { return [&ran, number] { ran.push_back(number); }; };
  const std::vector jobs = {job(0), job(1), job(2)};
  const Thread closer([&] { rig->Close(); });
  const jobpool::PushManyResult result = rig->JobQueue().PushMany(jobs);
  EXPECT(result.status == (result.accepted == 3 ? Status::kOk : Status::kClosed));
  rig->WaitIdle();
  EXPECT(ran.size() == result.accepted && std::is_sorted(ran.begin(), ran.end()));
}

SCENARIO(P2ExactlyTheCapacityIsAccepted, kSmall) {
  Latch gate;
  Rig rig(2, 1);
  for (int i = 0; i < 3; ++i) EXPECT(rig.Push(gate.Waiter(), {.wait = 0s}) == Status::kOk);
  EXPECT(rig.TryPush() == Status::kFull);
  gate.CountDown();
}

SCENARIO(P2HandOffWakesEachBlockedPusher, kSmall) {
  Latch gate;
  Rig rig(1, 0);
  rig.Occupy(1, gate);
  const Thread other([&] { EXPECT(rig.Push() == Status::kOk); });
  gate.CountDown();
  EXPECT(rig.Push() == Status::kOk);
}

SCENARIO(P2APusherThatGivesUpLosesNoRoom, kSmall) {
  Latch gate;
  Rig rig(1, 0);
  rig.Occupy(1, gate);
  const Thread timed([&] { rig.Push([] {}, {.wait = 1ms}); });
  Settle();
  gate.CountDown();
  EXPECT(rig.Push() == Status::kOk);
}

SCENARIO(P2MaxWaitingRefusesOneMore, kLarge) {
  Latch gate;
  Rig rig({.workers = 1, .queue_capacity = 0, .max_waiting = 1});
  rig.Occupy(1, gate);
  int full = 0;
  const auto push = [&] { full += rig.Push() == Status::kFull ? 1 : 0; };
  const Thread a(push), b(push);
  Settle();
  EXPECT(full == 1 && rig->Waiting() == 1);
  gate.CountDown();
}

// One worker is stuck on `first`, the next job will be on `second`, and the long queue is full.
void FillLongQueue(Rig& rig, const Latch& first, const Latch& second, int quick_jobs) {
  rig.Occupy(1, first);
  for (int i = 0; i < 16; ++i) {
    EXPECT((i == quick_jobs ? rig.Push(second.Waiter()) : rig.Push()) == Status::kOk);
  }
}

SCENARIO(P2HalfTheRoomWakesAPusherWithNoTimer, kLarge) {
  Latch first, second;
  Rig rig(1, 16);
  FillLongQueue(rig, first, second, 7);
  bool pushed = false;
  const Thread pusher([&] { pushed = rig.Push() == Status::kOk; });
  Settle();
  first.CountDown();
  PassPatienceOnOneCpu();
  Settle();
  EXPECT(pushed);
  second.CountDown();
}

// On one CPU no amount of room is plenty, so this is all that ends a pusher's patience early.
SCENARIO(P2AWorkerThatRunsOutOfJobsWakesAPatientPusher, kLarge) {
  Latch gate;
  Rig rig(1, 16);
  rig.Occupy(1, gate);
  for (int job = 0; job < 16; ++job) rig.Push();
  const Stopwatch watch;
  const Thread pusher([&] { EXPECT(rig.Push() == Status::kOk && watch.Now() == 0s); });
  Settle();
  gate.CountDown();
}

SCENARIO(P2AnyRoomWakesEachPusherInTheEnd, kLarge) {
  Latch first, second;
  Rig rig(1, 16);
  FillLongQueue(rig, first, second, 1);
  {
    const TimersAllowed patience;
    const auto push = [&] { EXPECT(rig.Push() == Status::kOk); };
    const Thread a(push);
    Sleep(500us);
    const Thread b(push);
    first.CountDown();
  }
  second.CountDown();
}

SCENARIO(P2RoomIsKeptForAnOverduePusher, kLarge) {
  Latch first, second;
  Rig rig(1, 16);
  FillLongQueue(rig, first, second, 0);
  const Thread oldest([&] { EXPECT(rig.Push() == Status::kOk); });
  Settle();
  Sleep(2ms);
  Settle();
  first.CountDown();
  for (int i = 0; i < 3; ++i) EXPECT(rig.TryPush() == Status::kFull);
  Settle();
  EXPECT(rig->Waiting() == 0);
  second.CountDown();
}

SCENARIO(P3JobsAreTakenInTheOrderAccepted, kSmall) {
  std::vector<int> accepted, ran;
  Rig rig(1, 4);
  // Nothing comes between the unlock that accepts a job and the return of its push.
  const auto push = [&](int number) {
    rig.Push([&ran, number] { ran.push_back(number); });
    accepted.push_back(number);
  };
  Thread other([&] { push(1); });
  push(2);
  push(3);
  other.Join();
  rig->WaitIdle();
  EXPECT(ran == accepted);
}

SCENARIO(P4APushRacesAWorkerGoingToSleep, kSmall) {
  Rig rig(2, 1);
  for (int i = 1; i <= 3; ++i) {
    rig.Push();
    WaitUntil([&] { return rig.Ran() == i; });
  }
}

void Meet(int workers) {
  Latch meeting(workers);
  Rig rig(static_cast<std::size_t>(workers), 0);
  for (int i = 0; i < workers; ++i) rig.Push(meeting.Meeter());
  meeting.Wait();
}

SCENARIO(P4TwoJobsMeet, kSmall) { Meet(2); }
SCENARIO(P4ThreeJobsMeet, kSmall) { Meet(3); }
SCENARIO(P4TwelveJobsMeet, kLarge) { Meet(12); }

SCENARIO(P4JobsMeetAmongQuickOnes, kLarge) {
  Latch meeting(4);
  Rig rig(4, 2);
  const auto push = [&] {
    for (int i = 0; i < 2; ++i) {
      rig.Push();
      rig.Push(meeting.Meeter());
    }
  };
  const Thread a(push), b(push);
  meeting.Wait();
}

SCENARIO(P4TheDispatcherPairsWhenEveryCpuIsTaken, kLarge) {
  Latch gate;
  const int cpus = static_cast<int>(CurrentRules().cpus);
  Rig rig(CurrentRules().cpus + 1, 0);
  rig.Occupy(cpus, gate);
  rig.Occupy(1, gate);
  EXPECT(rig->Stats().dispatched == 1);
  gate.CountDown();
}

SCENARIO(P4CancelledJobsDoNotHideABacklog, kLarge) {
  Latch gate;
  Rig rig(CurrentRules().cpus + 1, 1);
  rig.Occupy(static_cast<int>(CurrentRules().cpus), gate);
  rig.Push();
  const Record& waiting = rig.Last();
  for (int look = 0; look < 3 && waiting.runs == 0; ++look) {
    for (int i = 0; i < 100 && waiting.runs == 0; ++i) rig->Submit(rig.Job()).Cancel();
    Sleep(100us);
    Settle();
  }
  EXPECT(waiting.runs == 1);
  gate.CountDown();
}

// More jobs than the front ring has cells.
void Flood(Rig& rig) {
  const TimersAllowed looks;
  for (int i = 0; i < 130; ++i) rig.Push();
}

SCENARIO(P4JobsMeetAfterAFlood, kLarge) {
  Latch meeting(3);
  Rig rig(3, 16);
  const TimersAllowed looks;
  Flood(rig);
  for (int i = 0; i < 3; ++i) rig.Push(meeting.Meeter());
  meeting.Wait();
}

SCENARIO(P2AFloodLeavesNoPusherBesideAFreeWorker, kLarge) {
  Latch first, second;
  Rig rig(1, 16);
  Flood(rig);
  rig->WaitIdle();
  FillLongQueue(rig, first, second, 7);
  int pushed = 0;
  const auto push = [&] { pushed += rig.Push() == Status::kOk ? 1 : 0; };
  const Thread a(push), b(push);
  Settle();
  first.CountDown();
  PassPatienceOnOneCpu();
  Settle();
  EXPECT(pushed >= 1);
  second.CountDown();
  Settle();
  EXPECT(pushed == 2);
}

SCENARIO(P4AJobAfterAFloodGetsTheWorkerBesideALongJob, kLarge) {
  Latch gate;
  Rig rig(2, 16);
  rig.Occupy(1, gate);
  Flood(rig);
  Settle();
  rig.Push();
  WaitUntil([&] { return rig.Last().destroyed; });
  gate.CountDown();
}

SCENARIO(P4EachWorkerWakesTwoMore, kLarge) {
  Latch meeting(4);
  Rig rig(4, 0);
  rig.has_other_jobs = true;
  const TimersAllowed looks;
  const auto job = [&] {
    EXPECT(rig.Awake() >= std::min<std::size_t>(CurrentRules().cpus, 3));
    meeting.Meeter()();
  };
  EXPECT(rig->JobQueue().PushMany(std::vector(4, job)).accepted == 4);
  rig->WaitIdle();
}

}  // namespace
}  // namespace schedules
