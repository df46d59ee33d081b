// Plain jobs that workers take from the front of the queue without the lock.
//
// A worker opens the front when it takes a job with others behind it. So each scenario queues its
// jobs while the workers are held.
#include "../branch.hpp"
#include "../rig.hpp"

#include <vector>

namespace schedules {
namespace {

void PushSome(
    Rig& rig, int count, const Body& body = [] {}) {
  for (int i = 0; i < count; ++i) EXPECT(rig.Push(body) == Status::kOk);
}

// Leaves `workers` workers in jobs that wait for `gate`, with the front open on what `queue`
// pushes. An exhaustive search skips this.
void OpenRing(Rig& rig, int workers, const Latch& gate, const Body& queue) {
  Latch held;
  rig.Occupy(workers, held);
  CurrentRules().searching = false;
  PushSome(rig, workers, gate.Waiter());
  queue();
  held.CountDown();
  Settle();
  CurrentRules().searching = true;
}

SCENARIO(P1TwoWorkersRaceForTheFront, kSmall) {
  Latch gate;
  Rig rig(2, 8);
  OpenRing(rig, 2, gate, [&] { PushSome(rig, 2); });
  gate.CountDown();
  rig->WaitIdle();
  EXPECT(rig.Ran() == 6);
}

SCENARIO(P1PushesExtendTheFrontWhileItIsTaken, kLarge) {
  Latch gate;
  Rig rig(3, 8);
  OpenRing(rig, 3, gate, [&] { PushSome(rig, 3); });
  gate.CountDown();
  PushSome(rig, 6);
  rig->WaitIdle();
  EXPECT(rig.Ran() == 15);
}

SCENARIO(P1CancelRacesTheFront, kSmall) {
  Latch gate;
  Rig rig(1, 8);
  OpenRing(rig, 1, gate, [&] { PushSome(rig, 3); });
  gate.CountDown();
  rig->Cancel();
  rig->WaitIdle();
  EXPECT(rig.Ran() + rig.Dropped() == 5);
}

// The token ends the running job while the canceller has dropped nothing yet.
SCENARIO(P6NoJobIsTakenFromTheFrontAfterCancel, kSmall) {
  Latch gate;
  Rig rig(1, 8);
  OpenRing(rig, 1, gate, [&] { rig.Push(WaitForStop), PushSome(rig, 2); });
  gate.CountDown();
  WaitUntil([&] { return rig.Ran() == 3; });
  rig->Cancel();
  rig->WaitIdle();
  EXPECT(rig.Dropped() == 2);
}

SCENARIO(P2NoSurplusWorkerTakesFromTheFrontAfterTuneDown, kLarge) {
  Latch gate;
  Rig rig(2, 8);
  int running = 0;
  OpenRing(rig, 2, gate,
           [&] { PushSome(rig, 4, [&] { EXPECT(++running == 1), Step(), --running; }); });
  rig->Tune(1);
  gate.CountDown();
  rig->WaitIdle();
}

SCENARIO(P2TuneDownRacesTheFront, kLarge) {
  Latch gate, last;
  Rig rig(2, 8);
  OpenRing(rig, 2, gate, [&] { PushSome(rig, 2), PushSome(rig, 3, last.Waiter()); });
  gate.CountDown();
  rig->Tune(1);
  Settle();
  EXPECT(rig->Stats().queued + rig->Running() == 3);
  last.CountDown();
  rig->WaitIdle();
}

SCENARIO(P3TicketsKeepTheirTurnAmongPlainJobs, kSmall) {
  Latch gate;
  Rig rig(1, 8);
  std::vector<int> order;
  const auto note = [&](int number) { return Body([&order, number] { order.push_back(number); }); };
  jobpool::Future<int> cancelled;
  OpenRing(rig, 1, gate, [&] {
    rig.Push(note(1));
    cancelled = rig->Submit(rig.Job());
    rig.Push(note(2));
    rig->Submit(rig.Job(note(3)));
    rig.Push(note(4));
  });
  gate.CountDown();
  cancelled.Cancel();
  rig->Submit(rig.Job(note(5)));
  rig.Push(note(6));
  rig->WaitIdle();
  EXPECT(order == std::vector{1, 2, 3, 4, 5, 6});
}

SCENARIO(P2TryPushFindsRoomThatWasMadeWithoutTheLock, kLarge) {
  Latch gate, last;
  Rig rig(1, 3);
  OpenRing(rig, 1, gate, [&] { PushSome(rig, 1), PushSome(rig, 1, last.Waiter()); });
  gate.CountDown();
  Settle();
  for (int i = 0; i < 3; ++i) EXPECT(rig.TryPush() == Status::kOk);
  EXPECT(rig.TryPush() == Status::kFull);
  last.CountDown();
}

SCENARIO(P2AnOverduePusherHearsOfEachPlace, kSmall) {
  Latch gate, last;
  Rig rig(1, 4);
  OpenRing(rig, 1, gate, [&] { PushSome(rig, 3, last.Waiter()); });
  PushSome(rig, 1);
  gate.CountDown();
  PushSome(rig, 1);
  CurrentRules().searching = false;
  last.CountDown();
}

SCENARIO(P2APatientPusherHearsOfPlentyWithNoTimer, kLarge) {
  Latch gate, last;
  Rig rig(1, 16);
  OpenRing(rig, 1, gate, [&] { PushSome(rig, 7), PushSome(rig, 8, last.Waiter()); });
  PushSome(rig, 1);
  bool pushed = false;
  const Thread pusher([&] { PushSome(rig, 1), pushed = true; });
  Settle();
  gate.CountDown();
  PassPatienceOnOneCpu();
  Settle();
  EXPECT(pushed);
  last.CountDown();
}

SCENARIO(P8AJobFromTheFrontThrows, kSmall) {
  Latch gate;
  Rig rig(1, 8);
  OpenRing(rig, 1, gate, [&] { PushSome(rig, 1, [] { throw 1; }), PushSome(rig, 2); });
  gate.CountDown();
  rig->WaitIdle();
  const jobpool::PoolStats stats = rig->Stats();
  EXPECT(stats.failed == 1 && stats.succeeded == 4 && rig.Errors() == 1);
}

SCENARIO(P5StatsCountEachJobOnceWhileTheFrontIsTaken, kSmall) {
  Latch gate;
  Rig rig(1, 8);
  OpenRing(rig, 1, gate, [&] { PushSome(rig, 3, [] { Step(); }); });
  gate.CountDown();
  for (int i = 0; i < 2; ++i) {
    const auto begun = static_cast<std::uint64_t>(rig.Ran());
    DeliverStores();  // A program could learn of those jobs only by synchronising with them.
    const jobpool::PoolStats stats = rig->Stats();
    EXPECT(stats.queued + stats.running + stats.succeeded == 5);
    EXPECT(stats.running + stats.succeeded >= begun);
    EXPECT(stats.succeeded <= static_cast<std::uint64_t>(rig.Ran()));
  }
}

// A worker that loses its CPU while it moves this job out of its cell.
struct SlowToMove {
  SlowToMove(const Latch& given, int& given_runs) : moved(&given), runs(&given_runs) {}
  SlowToMove(SlowToMove&& other) noexcept : moved(other.moved), runs(other.runs) {
    if (ThisThreadState().locks_held == 0) moved->Wait();
  }
  void operator()() const { ++*runs; }

  const Latch* moved;
  int* runs;
};

SCENARIO(P1P3JobsGoPastACellThatAStalledWorkerHolds, kLarge) {
  SetLeases(kUsualLeases);
  constexpr int kMoreThanTheRingHolds = 140;
  Latch gate, other, moved;
  Rig rig(2, kMoreThanTheRingHolds);
  rig.has_other_jobs = true;
  int slow_runs = 0;
  rig.Occupy(1, other);
  OpenRing(rig, 1, gate, [&] { rig->Push(SlowToMove(moved, slow_runs)); });
  gate.CountDown();
  Settle();
  int next = 0;
  for (int i = 0; i < kMoreThanTheRingHolds; ++i) rig->Push([&next, i] { EXPECT(next++ == i); });
  other.CountDown();
  Settle();
  EXPECT(next == kMoreThanTheRingHolds && slow_runs == 0);
  moved.CountDown();
  rig->WaitIdle();
  EXPECT(slow_runs == 1);
}

}  // namespace
}  // namespace schedules
