// The jobs of one key run one at a time and in order, and each sees the writes before it (P14).
#include "../rig.hpp"

#include <stdexcept>

namespace schedules {
namespace {

using namespace std::chrono_literals;

// The body of a job that must come straight after `place` others.
JobBody InPlace(Checked<int>& ended, int place) {
  return [&ended, place] {
    EXPECT(ended.Get() == place);
    Step();
    ended.Set(place + 1);
  };
}

SCENARIO(P14JobsOfAKeyRunInOrderWhateverTheirPriorities, kLarge) {
  Checked<int> first, second;
  Rig rig(3, 2);
  for (int i = 0; i < 3; ++i) {
    rig.Send({.priority = i, .key = 1}, InPlace(first, i));
    rig.Send({.priority = -i, .key = 2}, InPlace(second, i));
  }
  rig.Release();
  EXPECT(first.Get() == 3 && second.Get() == 3);
}

SCENARIO(P14AKeyIsOneLanesOwn, kLarge) {
  Latch meeting(2);
  Rig rig(2, 2);
  jobpool::Lane lane(*rig);
  rig.Send({.key = 1}, meeting.Meeter());
  EXPECT(rig.Send(lane, {.key = 1}, meeting.Meeter()).Wait() == Status::kOk);
}

SCENARIO(P14TheNextJobRunsAfterAThrowACancelOrAnExpiry, kLarge) {
  Rig rig(1, 4);
  const Stopwatch watch;
  Sent cancelled = rig.Send({.key = 1, .start_after = 1h});
  const Sent thrower = rig.Send({.key = 1}, [] { throw 1; });
  rig.Send({.start_by = 1min, .key = 1, .start_after = 1h});
  const Sent last = rig.Send({.key = 1});
  Sleep(1s);
  EXPECT(cancelled.future.Cancel());
  EXPECT(last.Wait() == Status::kOk);
  EXPECT(watch.Saw(thrower->starts, {1s}) && watch.Saw(last->starts, {1min}));
}

SCENARIO(P14TheNextJobDoesNotWaitForADropThatBlocks, kLarge) {
  CurrentRules().early_timers = false;
  Rig rig(1, 2);
  Sent cancelled = rig.Send({.key = 1, .start_after = 1h});
  const Sent next = rig.Send({.key = 1});
  cancelled->on_destroy = [&] { WaitUntil([&] { return next->runs == 1; }); };
  EXPECT(cancelled.future.Cancel());
}

SCENARIO(P14CancelRacesTheHandingOnOfAKey, kLarge) {
  Checked<int> ended;
  Rig rig(2, 3);
  rig.Send({.key = 1}, InPlace(ended, 0));
  Sent middle = rig.Send({.key = 1});
  const Sent last = rig.Send({.key = 1}, InPlace(ended, 1));
  middle.future.Cancel();
  EXPECT(last.Wait() == Status::kOk);
}

SCENARIO(P14AWaiterFirstRunsTheJobsAheadOfItsOwn, kLarge) {
  Checked<int> ended;
  Latch begun;
  Rig rig(2, 4);
  const auto wait_for_third = [&] {
    rig.Send({.key = 1}, InPlace(ended, 0));
    rig.Send({.key = 1}, InPlace(ended, 1));
    const Sent third = rig.Send({.key = 1}, InPlace(ended, 2));
    // The other worker may take some of those, and then this, which leaves the rest to the waiter.
    rig.Send({.priority = 1}, begun.Waiter());
    EXPECT(third.Wait() == Status::kOk);
    begun.CountDown();
  };
  EXPECT(rig.Send({}, wait_for_third).Wait() == Status::kOk);
}

SCENARIO(P14AWaiterHandsTheKeyOnToAFreeWorker, kLarge) {
  Latch ran;
  Rig rig(2, 2);
  const auto push_next = [&] {
    rig.Send({.key = 1}, [&] { ran.CountDown(); });
    Sleep(1s);
  };
  const auto wait = [&] {
    rig.Send({.key = 1}, push_next).Wait();
    ran.Wait();
  };
  EXPECT(rig.Send({}, wait).Wait() == Status::kOk);
}

SCENARIO(P14WaitingBehindOnesOwnKeyThrows, kLarge) {
  Rig rig(2, 2);
  const auto wait = [&] { EXPECT(Throws<std::logic_error>([&] { rig.Send({.key = 1}).Wait(); })); };
  const Sent outer = rig.Send({.key = 1}, wait);
  EXPECT(outer.Wait() == Status::kOk);
}

SCENARIO(P13AJobThatWaitsForItsKeyUsesNoFreeWorker, kLarge) {
  Latch gate;
  Rig rig(2, 0);
  rig.Send({.key = 1}, gate.Waiter());
  Thread pusher([&] { EXPECT(rig.Send({.key = 1}).Wait() == Status::kOk); });
  WaitUntil([&] { return rig.Ran() == 1; });
  EXPECT(rig.Send({.key = 2}).Wait() == Status::kOk && rig.Ran() == 2);
  gate.CountDown();
}

// While a place is reserved, nobody can tell whether it is for a job of the same key.
void PushKeyedJobBesideAnother(const jobpool::PushOptions& other) {
  Latch gate, meeting(2);
  Rig rig(2, 0);
  rig.Occupy(2, gate);
  Thread first([&] { rig.Push<JobKind::kMoveMayThrow>(meeting.Meeter(), other); });
  Settle();
  Thread second([&] { rig.Send({.key = 1}, meeting.Meeter()); });
  Settle();
  gate.CountDown();
  meeting.Wait();
}

SCENARIO(P13AKeyedPusherGetsInAfterAPlainOne, kLarge) { PushKeyedJobBesideAnother({}); }

SCENARIO(P13AKeyedPusherGetsInAfterOneOfAnotherKey, kLarge) {
  PushKeyedJobBesideAnother({.key = 2});
}

}  // namespace
}  // namespace schedules
