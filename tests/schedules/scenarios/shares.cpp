// The most urgent job goes next, and lanes of equal priority share the workers' time (P15).
#include "../rig.hpp"

#include <algorithm>
#include <string>

namespace schedules {
namespace {

using namespace std::chrono_literals;
using jobpool::Lane;

// The order in which jobs ran, with a letter for each.
class RunOrder {
 public:
  JobBody Job(char letter, std::chrono::nanoseconds length = {}) {
    return [this, letter, length] {
      letters += letter;
      PassTime(length);
    };
  }
  // How often `letter` comes among the `count` from `first` on.
  std::ptrdiff_t Count(char letter, std::size_t first, std::size_t count) const {
    return std::ranges::count(letters.substr(first, count), letter);
  }

  std::string letters;
};

SCENARIO(P15EqualPrioritiesKeepTheirOrderAmongOthers, kLarge) {
  RunOrder order;
  Latch gate;
  Rig rig(1, 8);
  rig.Occupy(1, gate);
  rig.Send({.priority = -1}, order.Job('g'));
  rig.Push([&] { order.letters += 'c'; });
  rig.Send({.priority = 1}, order.Job('a'));
  rig.Send({.key = 1}, order.Job('d'));
  rig.Send({}, order.Job('e'));
  rig.Send({.priority = 1}, order.Job('b'));
  rig.Send({.key = 2}, order.Job('f'));
  gate.CountDown();
  rig.Release();
  EXPECT(order.letters == "abcdefg");
}

// The worker takes plain jobs without the lock, and may have one in hand when the push returns.
SCENARIO(P15AnUrgentJobStopsARunOfPlainOnes, kLarge) {
  Rig rig(1, 8);
  for (int i = 0; i < 6; ++i) rig.Push();
  int ran_before = 0;
  const Sent urgent = rig.Send({.priority = 1}, [&] { ran_before = rig.Ran() - 1; });
  const int ran_at_push = rig.Ran();
  EXPECT(urgent.Wait() == Status::kOk && ran_before <= ran_at_push + 1);
}

SCENARIO(P15AnUrgentPushGetsTheNextPlaceAndWorker, kLarge) {
  RunOrder order;
  Latch gate, pushed;
  Rig rig(1, 2);
  rig.Occupy(1, gate);
  const auto bulk = [&] { rig.Send({}, order.Job('b')); };
  rig.Send({}, pushed.Waiter());
  bulk();
  const Thread first(bulk), second(bulk);
  Settle();
  const Thread urgent([&] {
    rig.Send({.priority = 1}, order.Job('u'));
    pushed.CountDown();
  });
  Settle();
  gate.CountDown();
  WaitUntil([&] { return order.letters.size() == 4; });
  EXPECT(order.letters == "ubbb");
}

// A pusher of a long queue sleeps for a while though there is room. `later` must not take that.
void PushPastAPatientUrgentPusher(const std::function<void(Rig&)>& later) {
  CurrentRules().spurious_wake_ups = false;
  Latch gate;
  Rig rig(1, 16);
  rig.Occupy(1, gate);
  const Stopwatch watch;
  Sent first = rig.Send({.priority = 1});
  for (int i = 1; i < 16; ++i) rig.Send({.priority = 1});
  bool accepted = false;
  Thread urgent([&] { accepted = rig.Send({.priority = 1})->accepted; });
  Settle();
  first.future.Cancel();
  later(rig);
  Settle();
  EXPECT(accepted);
  rig->Cancel();
  gate.CountDown();
}

SCENARIO(P15APlainPushDoesNotPassAPatientUrgentOne, kLarge) {
  PushPastAPatientUrgentPusher([](Rig& rig) { EXPECT(rig.TryPush() == Status::kFull); });
}

SCENARIO(P15AKeyedPushDoesNotPassAPatientUrgentOne, kLarge) {
  PushPastAPatientUrgentPusher(
      [](Rig& rig) { EXPECT(rig->TryPush(rig.Job(), {.key = 1}) == Status::kFull); });
}

SCENARIO(P15APusherWhosePatienceEndsDoesNotPassAnUrgentOne, kLarge) {
  CurrentRules().spurious_wake_ups = false;
  Latch gate;
  Rig rig(1, 16);
  rig.Occupy(1, gate);
  const Stopwatch watch;
  Sent first = rig.Send({.priority = 1});
  for (int i = 1; i < 16; ++i) rig.Send({.priority = 1});
  Thread bulk([&] { EXPECT(!rig.Send()->accepted); });
  Sleep(500us);
  Thread urgent([&] { EXPECT(rig.Send({.priority = 1})->accepted); });
  Settle();
  first.future.Cancel();
  urgent.Join();
  rig->Cancel();
  gate.CountDown();
}

SCENARIO(P15UrgentJobsThatMayNotStartDelayNoOther, kLarge) {
  Latch gate;
  Rig rig(2, 1);
  Lane limited(*rig, {.workers = 1, .priority = 9});
  Lane paused(*rig, {.priority = 9});
  paused.Pause();
  rig.Send(paused);
  rig.Send(limited, {}, gate.Waiter());
  rig.Send(limited);
  EXPECT(rig.Send({.priority = -1}).Wait() == Status::kOk && rig->Stats().held == 2);
  gate.CountDown();
}

SCENARIO(P15EqualWeightsShareTimeAndNotCounts, kLarge) {
  RunOrder order;
  Rig rig(1, 1);
  Lane slow(*rig), quick(*rig);
  rig->Pause();
  for (int i = 0; i < 4; ++i) rig.Send(slow, {}, order.Job('s', 10s));
  for (int i = 0; i < 20; ++i) rig.Send(quick, {}, order.Job('q', 1s));
  rig.Release();
  EXPECT(order.Count('s', 0, 11) == 1 && order.Count('s', 11, 11) == 1);
}

SCENARIO(P15WeightsOfThreeToOneShareTimeSo, kLarge) {
  RunOrder order;
  Rig rig(1, 8);
  Lane heavy(*rig, {.weight = 3});
  rig->Pause();
  for (int i = 0; i < 5; ++i) rig.Push([job = order.Job('l', 1s)] { job.call({}); });
  for (int i = 0; i < 12; ++i) rig.Send(heavy, {}, order.Job('h', 1s));
  rig.Release();
  EXPECT(order.Count('l', 0, 8) == 2 && order.Count('l', 0, 12) == 3);
}

SCENARIO(P15AnIdleLaneBanksNoCredit, kLarge) {
  RunOrder order;
  Rig rig(1, 1);
  Lane first(*rig), second(*rig), late(*rig);
  rig->Pause();
  for (Lane* lane : {&first, &second}) {
    for (int i = 0; i < 3; ++i) rig.Send(*lane, {}, order.Job('b', 1s));
  }
  rig.Send(first, {}, [&] {
    for (int i = 0; i < 4; ++i) rig.Send(late, {}, order.Job('l', 1s));
  });
  for (Lane* lane : {&first, &second}) {
    for (int i = 0; i < 3; ++i) rig.Send(*lane, {}, order.Job('b', 1s));
  }
  rig->Resume();
  rig->WaitIdle();
  EXPECT(order.letters.find("lll") == std::string::npos);
  EXPECT(order.letters.find('l') <= 8);
}

SCENARIO(P15ALaneWithNoQueueIsNotStarved, kLarge) {
  bool ran = false;
  Rig rig(1, 2);
  Lane lane(*rig, {.queue_capacity = 0});
  Latch gate;
  int left = 4;
  const std::function<void()> again = [&] {
    gate.Wait();
    if (!ran && --left != 0) rig.Send({}, again);
    Sleep(1s);
  };
  const Stopwatch watch;
  rig.Send({}, again);
  Thread pusher([&] { rig.Send(lane, {}, [&] { ran = true; }); });
  Settle();
  gate.CountDown();
  pusher.Join();
  rig->WaitIdle();
  EXPECT(ran && left != 0);
}

}  // namespace
}  // namespace schedules
