// What an event costs, in wake-ups and in work under the lock. Neither may grow with the number of
// threads that wait, or of jobs that are queued.
#include "../rig.hpp"

#include <list>
#include <optional>
#include <vector>

namespace schedules {
namespace {

using jobpool::Batch;

constexpr int kWaiters = 4;

// Counts the wake-ups of some threads.
class Sleepers {
 public:
  Sleepers() { CurrentRules().spurious_wake_ups = false; }

  void AddThisThread() { threads_.push_back(&ThisThreadState()); }
  int Size() const { return static_cast<int>(threads_.size()); }

  // Starts kWaiters threads that each call `wait`.
  std::list<Thread> Start(const std::function<void()>& wait) {
    std::list<Thread> started;
    for (int i = 0; i < kWaiters; ++i) {
      started.emplace_back([this, wait] {
        AddThisThread();
        wait();
      });
    }
    return started;
  }

  template <std::invocable Event>
  int WokenBy(Event event) const {
    Settle();
    const int before = WakeUps();
    event();
    Settle();
    return WakeUps() - before;
  }

 private:
  int WakeUps() const {
    int total = 0;
    for (const ThreadState* thread : threads_) total += thread->wake_ups;
    return total;
  }

  std::vector<const ThreadState*> threads_;
};

// Holds jobs, and lets them end one at a time.
class Turnstile {
 public:
  auto Waiter() {
    return [this] {
      WaitUntil([this] { return passes_ != 0; });
      --passes_;
    };
  }
  void LetOneThrough() { ++passes_; }

 private:
  int passes_ = 0;
};

// `push` takes the only place that there is, and its job holds that until it passes `turnstile`.
void FreeOnePlaceAtATime(Turnstile& turnstile, const std::function<Status()>& push) {
  Sleepers sleepers;
  EXPECT(push() == Status::kOk);
  const auto pushers = sleepers.Start([&] { EXPECT(push() == Status::kOk); });
  for (int i = 0; i < kWaiters; ++i) {
    EXPECT(sleepers.WokenBy([&] { turnstile.LetOneThrough(); }) == 1);
  }
  turnstile.LetOneThrough();
}

SCENARIO(OnePlaceInAWindowWakesOnePusher, kLarge) {
  Turnstile turnstile;
  Rig rig(1, 8);
  Batch<> batch(*rig, {.window = 1});
  FreeOnePlaceAtATime(turnstile, [&] { return batch.Queue(rig.Job(turnstile.Waiter())); });
}

SCENARIO(OnePlaceInThePoolWakesOnePusher, kLarge) {
  Turnstile turnstile;
  Rig rig(1, 0);
  Batch<> batch(*rig);
  bool plain = false;
  FreeOnePlaceAtATime(turnstile, [&] {
    plain = !plain;
    return plain ? rig.Push(turnstile.Waiter()) : batch.Queue(rig.Job(turnstile.Waiter()));
  });
}

SCENARIO(OneResultWakesOneReader, kLarge) {
  Sleepers sleepers;
  Rig rig(1, 1);
  Batch<int> batch(*rig);
  const auto readers = sleepers.Start([&] { EXPECT(batch.Results().begin()->Get() == 42); });
  for (int i = 0; i < kWaiters; ++i) EXPECT(sleepers.WokenBy([&] { batch.Queue(rig.Job()); }) == 1);
}

// Gives `batch` a job that holds one worker until `gate` opens. kWaiters others then call `wait`.
void StartWaitingWorkers(Rig& rig, Batch<>& batch, const Latch& gate, Sleepers& sleepers,
                         const std::function<void()>& wait) {
  batch.Queue(rig.Job(gate.Waiter()));
  WaitUntil([&] { return rig.Ran() == 1; });
  for (int i = 0; i < kWaiters; ++i) {
    rig.Push([&sleepers, wait] {
      sleepers.AddThisThread();
      wait();
    });
  }
  WaitUntil([&] { return sleepers.Size() == kWaiters; });
}

SCENARIO(OneQueuedJobWakesOneWaitingWorker, kLarge) {
  Sleepers sleepers;
  Latch gate;
  Rig rig(kWaiters + 1, 1);
  Batch<> batch(*rig);
  StartWaitingWorkers(rig, batch, gate, sleepers, [&] { batch.WaitAll(); });
  for (int i = 0; i < kWaiters; ++i) {
    EXPECT(sleepers.WokenBy([&] { batch.Queue(rig.Job(gate.Waiter())); }) == 1);
  }
  gate.CountDown();
  rig->WaitIdle();
}

// The worker that takes the place queues a job, and a second may be woken to run that.
SCENARIO(OnePlaceInAWindowDoesNotWakeEveryWaitingWorker, kLarge) {
  Sleepers sleepers;
  Latch first, rest;
  Rig rig(kWaiters + 1, 1);
  Batch<> batch(*rig, {.window = 1});
  StartWaitingWorkers(rig, batch, first, sleepers, [&] { batch.Queue(rig.Job(rest.Waiter())); });
  EXPECT(sleepers.WokenBy([&] { first.CountDown(); }) <= 2);
  rest.CountDown();
  rig->WaitIdle();
}

std::size_t MostDequeuedInOneHoldOfCancel(int backlog) {
  Latch gate;
  Rig rig(1, static_cast<std::size_t>(backlog));
  rig.Occupy(1, gate);
  Batch<> batch(*rig);
  for (int i = 0; i < backlog; ++i) batch.Queue(rig.Job());
  batch.Cancel();
  EXPECT(rig.Dropped() == backlog);
  gate.CountDown();
  return rig.MostDequeuedInOneHold();
}

SCENARIO(BatchCancelHoldsTheLockNoLongerForALongerBacklog, kLarge) {
  EXPECT(MostDequeuedInOneHoldOfCancel(32) == MostDequeuedInOneHoldOfCancel(4));
}

// Since Cancel lets go of the lock, a worker can reach the backlog before it is through.
SCENARIO(BatchCancelDropsTheJobsThatAWorkerReachesMeanwhile, kSmall) {
  Latch gate;
  Rig rig(1, 3);
  rig.Occupy(1, gate);
  Batch<> batch(*rig);
  CurrentRules().searching = false;
  for (int i = 0; i < 3; ++i) {
    batch.Queue(rig.Job());
    rig.Last().on_destroy = [canceller = ThisThread()] { EXPECT(ThisThread() == canceller); };
  }
  CurrentRules().searching = true;
  const Thread opener([&] {
    if (rig->JobQueue().Size() == 3) Settle();  // Cancel must have begun.
    gate.CountDown();
  });
  batch.Cancel();
  EXPECT(rig.Dropped() == 3);
}

// Settle fires no timer, so each result must reach the sink by a wake-up.
SCENARIO(PipelineRefillsAFreeWorkerThoughMostAreSlow, kLarge) {
  constexpr int kSlow = 3;
  constexpr int kQuick = 4;
  const TimersAllowed dispatcher_looks;
  Latch stragglers;
  Turnstile turnstile;
  Rig rig(kSlow + 1, kSlow + 1);
  rig.has_other_jobs = true;
  int sourced = 0;
  int started = 0;
  int sunk = 0;
  const auto source = [&] {
    return sourced < kSlow + kQuick ? std::optional(sourced++) : std::nullopt;
  };
  const auto work = [&](int item) {
    ++started;
    item < kSlow ? stragglers.Wait() : turnstile.Waiter()();
  };
  const Thread caller([&] {
    const jobpool::PipelineOptions options{.order = jobpool::Order::kCompletion,
                                           .window = kSlow + 1};
    const auto sink = [&] { ++sunk; };
    EXPECT(Pipeline(*rig, source, work, sink, options) == Status::kOk);
  });
  for (int quick = 1; quick <= kQuick; ++quick) {
    WaitUntil([&] { return started == kSlow + quick; });
    turnstile.LetOneThrough();
    Settle();
    EXPECT(sunk == quick);
  }
  stragglers.CountDown();
}

}  // namespace
}  // namespace schedules
