// An event in a batch wakes only the first of its waiters, which must pass the turn on.
#include "../rig.hpp"

#include <chrono>

namespace schedules {
namespace {

using jobpool::Batch;
using jobpool::os::StopSource;
using namespace std::chrono_literals;

// A thread that has blocked by the time that this is made, so that waiters line up in a known
// order. An exhaustive search skips that part.
class Blocked {
 public:
  explicit Blocked(std::function<void()> main) : thread_(std::move(main)) {
    CurrentRules().searching = false;
    Settle();
    CurrentRules().searching = true;
  }

 private:
  Thread thread_;
};

// Queues a job that holds a worker until `gate` opens, and returns once it does.
template <class T>
void Occupy(Rig& rig, Batch<T>& batch, const Latch& gate) {
  CurrentRules().searching = false;
  const int goal = rig.Ran() + 1;
  EXPECT(batch.Queue(rig.Job(gate.Waiter())) == Status::kOk);
  WaitUntil([&] { return rig.Ran() == goal; });
  Settle();
  CurrentRules().searching = true;
}

void ReadOne(Batch<int>& batch) { EXPECT(batch.Results().begin()->Get() == 42); }

SCENARIO(TurnPassesToTheReaderOfTheNextResult, kSmall) {
  Latch gate, open(0);
  Rig rig(2, 1);
  Batch<int> batch(*rig, {.order = jobpool::Order::kInput});
  Occupy(rig, batch, gate);
  Occupy(rig, batch, open);
  const Blocked first([&] { ReadOne(batch); }), second([&] { ReadOne(batch); });
  gate.CountDown();  // This makes both results ready at once.
}

SCENARIO(TurnPassesToEveryReaderAtTheEnd, kSmall) {
  Rig rig(1, 1);
  Batch<int> batch(*rig);
  const auto read = [&] { EXPECT(batch.Results().begin() == std::default_sentinel); };
  const Blocked first(read), second(read), third(read);
  batch.QueueComplete();
}

// A place in the window comes free, and `first` may be woken for it and then not take it.
template <std::invocable<Rig&, Batch<>&> First, std::invocable Meanwhile = void (*)()>
void PassUpAPlace(
    First first, Meanwhile meanwhile = [] {}) {
  Latch gate;
  Rig rig(1, 1);
  Batch<> batch(*rig, {.window = 1});
  Occupy(rig, batch, gate);
  const Blocked ahead([&] { first(rig, batch); });
  const Blocked behind([&] { EXPECT(batch.Queue(rig.Job()) == Status::kOk); });
  gate.CountDown();
  meanwhile();
}

SCENARIO(TurnPassesFromAPusherThatIsStopped, kSmall) {
  const StopSource stop = StopSource::Make();
  PassUpAPlace([&](Rig& rig, Batch<>& batch) { batch.Queue(rig.Job(), {.stop = stop.token()}); },
               [&] { stop.Request(); });
}

SCENARIO(TurnPassesFromAPusherWhoseCopyThrows, kSmall) {
  PassUpAPlace([](Rig& /*rig*/, Batch<>& batch) {
    EXPECT(Throws<int>([&] { batch.Queue(Uncopyable()); }));
  });
}

SCENARIO(TurnPassesFromAPusherThatTimesOutWaitingForRoom, kLarge) {
  const TimersAllowed time_out;
  Latch gate, gave_up;
  Rig rig(1, 0);
  Batch<> batch(*rig, {.window = 1});
  Occupy(rig, batch, gate);
  const Blocked takes_the_room([&] { rig.Push(gave_up.Waiter()); });
  const Blocked ahead([&] {
    EXPECT(batch.Queue(rig.Job(), {.wait = 1s}) == Status::kFull);
    gave_up.CountDown();
  });
  const Blocked behind([&] { EXPECT(batch.Queue(rig.Job()) == Status::kOk); });
  gate.CountDown();
}

SCENARIO(TurnOfAWorkerIsNotBehindAPusherThatWaitsForRoom, kLarge) {
  Latch gate, lined_up, queued;
  Rig rig(2, 0);
  Batch<> batch(*rig, {.window = 1});
  Occupy(rig, batch, gate);
  rig.Push([&] {
    lined_up.Wait();
    EXPECT(batch.Queue(rig.Job()) == Status::kOk);
    queued.CountDown();
  });
  WaitUntil([&] { return rig.Ran() == 2; });
  const Blocked takes_the_room([&] { rig.Push(queued.Waiter()); });
  const Blocked outside([&] { EXPECT(batch.Queue(rig.Job()) == Status::kOk); });
  lined_up.CountDown();
  Settle();
  gate.CountDown();
}

SCENARIO(TurnPassesFromAReaderThatIsRunningAJob, kLarge) {
  Latch gate, read;
  Rig rig(2, 1);
  Batch<int> batch(*rig);
  Occupy(rig, batch, gate);
  rig.Push([&] { ReadOne(batch); });
  WaitUntil([&] { return rig.Ran() == 2; });
  Settle();
  const Blocked behind([&] {
    ReadOne(batch);
    read.CountDown();
  });
  Occupy(rig, batch, read);  // Only the worker that is reading can run this.
  gate.CountDown();
  rig->WaitIdle();
}

SCENARIO(TurnPassesToTheWorkerThatCanRunTheNextJob, kLarge) {
  Latch all_three(3);
  Rig rig(3, 2);
  Batch<> batch(*rig);
  batch.Queue(rig.Job(all_three.Meeter()));
  WaitUntil([&] { return rig.Ran() == 1; });
  for (int i = 0; i < 2; ++i) rig.Push([&] { batch.WaitAll(); });
  WaitUntil([&] { return rig.Ran() == 3; });
  Settle();
  for (int i = 0; i < 2; ++i) batch.Queue(rig.Job(all_three.Meeter()));
  rig->WaitIdle();
}

}  // namespace
}  // namespace schedules
