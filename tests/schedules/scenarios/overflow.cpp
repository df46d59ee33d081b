// Jobs that push jobs keep the queue full, and blocked pushers are granted places past the bound.
#include "../rig.hpp"

#include <chrono>
#include <list>

namespace schedules {
namespace {

using jobpool::os::StopSource;
using namespace std::chrono_literals;

// A pool of one worker, full of jobs that each push themselves again, so that it never has room.
// They do so only as often as the scenario allows.
class Carousel {
 public:
  explicit Carousel(int capacity)
      : capacity_(capacity), rig_(1, static_cast<std::size_t>(capacity)) {
    CurrentRules().searching = false;
    for (int i = 0; i <= capacity; ++i) EXPECT(PushRider() == Status::kOk);
    Settle();
  }
  ~Carousel() { stopped_ = true; }

  Rig& rig() { return rig_; }

  // Lets that many more jobs push themselves. An exhaustive search begins here.
  void Advance(int jobs) {
    CurrentRules().searching = true;
    allowed_ += jobs;
  }
  // Enough for the running job and then every queued one.
  void TurnOver() { Advance(capacity_ + 1); }

  // Lets the jobs end, and checks that the pool then has its places: no more, and no fewer.
  void StopAndCountPlaces() {
    CurrentRules().searching = false;
    stopped_ = true;
    rig_->WaitIdle();
    rig_->Reboot();
    rig_.Occupy(1, counted_);
    CurrentRules().searching = false;
    for (int i = 0; i < capacity_; ++i) EXPECT(rig_.TryPush() == Status::kOk);
    EXPECT(rig_.TryPush() == Status::kFull);
    counted_.CountDown();
  }

 private:
  Status PushRider() {
    return rig_.Push(std::function<void()>([this] { Ride(); }));
  }

  void Ride() {
    WaitUntil([this] { return allowed_ != 0 || stopped_; });
    if (stopped_) return;
    --allowed_;
    PushRider();
  }

  const int capacity_;
  int allowed_ = 0;
  bool stopped_ = false;
  Latch counted_;
  Rig rig_;
};

SCENARIO(OverflowLetsABlockedPusherIn, kSmall) {
  Carousel carousel(1);
  Rig& rig = carousel.rig();
  Thread pusher([&] { EXPECT(rig.Push() == Status::kOk); });
  Settle();
  carousel.TurnOver();
  pusher.Join();
  Settle();
  EXPECT(rig->Stats().overflowed == 3);  // Two jobs' pushes, and the pusher's.
  carousel.StopAndCountPlaces();
}

SCENARIO(OverflowLetsOnePusherInForEachTurnOfTheQueueOldestFirst, kLarge) {
  constexpr int kCapacity = 4;
  constexpr int kPushers = 3;
  Carousel carousel(kCapacity);
  Rig& rig = carousel.rig();
  int got_in = 0;
  std::list<Thread> pushers;
  for (int i = 0; i < kPushers; ++i) {
    pushers.emplace_back([&, i] { EXPECT(rig.Push() == Status::kOk && got_in++ == i); });
    Settle();
  }
  for (int turn = 1; turn <= kPushers; ++turn) {
    int jobs = 0;
    while (got_in < turn) {
      EXPECT(++jobs <= kCapacity + 2);
      carousel.Advance(1);
      Settle();
    }
    EXPECT(got_in == turn && jobs >= kCapacity);
  }
  carousel.StopAndCountPlaces();
}

SCENARIO(OverflowNeverLetsTryPushIn, kLarge) {
  Carousel carousel(1);
  Rig& rig = carousel.rig();
  Thread pusher([&] { EXPECT(rig.Push() == Status::kOk); });
  Settle();
  carousel.TurnOver();
  for (int i = 0; i < 4; ++i) EXPECT(rig.TryPush() == Status::kFull);
  pusher.Join();
  carousel.TurnOver();  // With no pusher blocked, a turn is nobody's.
  for (int i = 0; i < 4; ++i) EXPECT(rig.TryPush() == Status::kFull);
  Settle();
  EXPECT(rig.TryPush() == Status::kFull);
  carousel.StopAndCountPlaces();
}

// `push` is granted a place past the bound, but `meanwhile` may make it give that up.
template <std::invocable<Rig&> Push, std::invocable<Rig&> Meanwhile>
void RaceTheGrant(Push push, Meanwhile meanwhile) {
  Carousel carousel(1);
  Thread pusher([&] { push(carousel.rig()); });
  Settle();
  carousel.TurnOver();
  meanwhile(carousel.rig());
  pusher.Join();
  carousel.StopAndCountPlaces();
}

const auto kPush = [](Rig& rig) { rig.Push(); };
const auto kNothing = [](Rig& /*rig*/) {};

SCENARIO(OverflowGrantRacesClose, kSmall) {
  RaceTheGrant(kPush, [](Rig& rig) { rig->Close(); });
}

SCENARIO(OverflowGrantRacesCancel, kSmall) {
  RaceTheGrant(kPush, [](Rig& rig) { rig->Cancel(); });
}

SCENARIO(OverflowGrantRacesAStop, kSmall) {
  const StopSource stop = StopSource::Make();
  RaceTheGrant([&](Rig& rig) { rig.Push([] {}, {.stop = stop.token()}); },
               [&](Rig& /*rig*/) { stop.Request(); });
}

SCENARIO(OverflowGrantRacesADeadline, kSmall) {
  RaceTheGrant([](Rig& rig) { rig.Push([] {}, {.wait = 1s}); }, kNothing);
}

SCENARIO(OverflowGrantIsKeptWhileTheJobIsBoxed, kSmall) {
  RaceTheGrant([](Rig& rig) { EXPECT(rig.Push<JobKind::kMoveMayThrow>() == Status::kOk); },
               kNothing);
}

SCENARIO(OverflowGrantIsGivenBackByAFailedCopy, kSmall) {
  RaceTheGrant([](Rig& rig) { EXPECT(Throws<int>([&] { rig->JobQueue().Push(Uncopyable()); })); },
               kNothing);
}

SCENARIO(OverflowLetsABatchsPusherIn, kLarge) {
  Carousel carousel(1);
  Rig& rig = carousel.rig();
  jobpool::Batch<> batch(*rig, {.window = 1});
  Thread pusher([&] { EXPECT(batch.Queue(rig.Job()) == Status::kOk); });
  Settle();
  carousel.TurnOver();
  pusher.Join();
  carousel.StopAndCountPlaces();
}

}  // namespace
}  // namespace schedules
