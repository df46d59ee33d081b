// Batch, and Pipeline and ForEach over it.
#include "../rig.hpp"

#include <array>
#include <memory>
#include <optional>

namespace schedules {
namespace {

using jobpool::Batch;
using jobpool::Order;
using jobpool::os::StopSource;

SCENARIO(BatchWaitsOnlyForItsOwn, kSmall) {
  Latch gate;
  Rig rig(2, 1);
  rig.Occupy(1, gate);
  {
    Batch<> batch(*rig);
    batch.Queue(rig.Job());
    EXPECT(batch.WaitAll() == Status::kOk && rig.Last().destroyed);
  }
  gate.CountDown();
}

SCENARIO(BatchRethrowsAfterItsSiblingsReturn, kLarge) {
  Rig rig(2, 2);
  Batch<> batch(*rig, {.cancel_on_error = true});
  batch.Queue(rig.Job([] { throw 1; }));
  batch.Queue(rig.Job(WaitForStop));
  batch.Queue(rig.Job(WaitForStop));
  EXPECT(Throws<int>([&] { batch.WaitAll(); }));
  EXPECT(rig->Running() == 0 && rig.Errors() == 0);
}

SCENARIO(BatchIsDestroyedUnderACancel, kSmall) {
  const StopSource stop = StopSource::Make();
  Rig rig(1, 1);
  auto batch = std::make_unique<Batch<>>(*rig, jobpool::BatchOptions{.stop = stop.token()});
  CurrentRules().searching = false;
  batch->Queue(rig.Job(WaitForStop));
  CurrentRules().searching = true;
  const Thread stopper([&] { stop.Request(); });
  batch = nullptr;
}

SCENARIO(BatchIsDestroyedByItsOwnJob, kSmall) {
  Latch queued;
  Rig rig(1, 2);
  auto batch = std::make_unique<Batch<int>>(*rig);
  batch->Queue(rig.Job(queued.Waiter()));
  rig.Last().on_destroy = [&] { batch = nullptr; };
  batch->Queue(rig.Job([] { throw 1; }));
  queued.CountDown();
  rig->WaitIdle();
  EXPECT(rig.Errors() == 1);
}

SCENARIO(BatchCancelRacesQueue, kSmall) {
  Rig rig(1, 0);
  Batch<> batch(*rig);
  const Thread canceller([&] { batch.Cancel(); });
  batch.Queue(rig.Job(WaitForStop));
}

SCENARIO(BatchCancelFreesSlotsBeforeJobsAreDestroyed, kSmall) {
  Latch gate, pushed;
  Rig rig(1, 1);
  rig.Occupy(1, gate);
  Batch<> batch(*rig);
  batch.Queue(rig.Job());
  rig.Last().on_destroy = pushed.Waiter();
  const Thread pusher([&] {
    EXPECT(rig.Push() == Status::kOk);
    pushed.CountDown();
  });
  batch.Cancel();
  gate.CountDown();
}

// `end` must wake a Queue that is blocked, on the window or on the pool, with kClosed.
template <std::invocable<Rig&, Batch<>&> End>
void EndBlockedQueue(std::size_t capacity, std::size_t window, End end) {
  Latch gate;
  Rig rig(1, capacity);
  Batch<> batch(*rig, {.window = window});
  CurrentRules().searching = false;
  batch.Queue(rig.Job(gate.Waiter()));
  Settle();
  CurrentRules().searching = true;
  Thread blocked([&] { EXPECT(batch.Queue(rig.Job()) == Status::kClosed); });
  end(rig, batch);
  blocked.Join();
  CurrentRules().searching = false;
  gate.CountDown();
}

const auto kCancel = [](Rig& /*rig*/, Batch<>& batch) { batch.Cancel(); };
const auto kComplete = [](Rig& /*rig*/, Batch<>& batch) { batch.QueueComplete(); };
const auto kClose = [](Rig& rig, Batch<>& /*batch*/) { rig->Close(); };

SCENARIO(BatchCancelEndsAWaitForRoom, kSmall) { EndBlockedQueue(0, 2, kCancel); }
SCENARIO(BatchCancelEndsAWaitForTheWindow, kSmall) { EndBlockedQueue(1, 1, kCancel); }
SCENARIO(BatchCompleteEndsAWaitForRoom, kSmall) { EndBlockedQueue(0, 2, kComplete); }
SCENARIO(BatchPoolCloseEndsAWaitForTheWindow, kSmall) { EndBlockedQueue(1, 1, kClose); }

// `end` must wake a job whose Queue is blocked on the window, with kClosed.
template <std::invocable<Rig&, const Latch&> End>
void EndAJobsBlockedQueue(End end) {
  Latch refused;
  Rig rig(2, 1);
  Batch<> batch(*rig, {.window = 1});
  batch.Queue(rig.Job(refused.Waiter()));
  WaitUntil([&] { return rig.Ran() == 1; });
  rig.Push([&] {
    EXPECT(batch.Queue(rig.Job()) == Status::kClosed);
    refused.CountDown();
  });
  WaitUntil([&] { return rig.Ran() == 2; });
  end(rig, refused);
}

SCENARIO(BatchPoolCancelEndsAWorkersWaitForTheWindow, kLarge) {
  EndAJobsBlockedQueue([](Rig& rig, const Latch& /*refused*/) { rig->Cancel(); });
}

// A job may still queue while its pool drains, so Close leaves this one waiting.
SCENARIO(BatchPoolCancelEndsAJobsWaitForTheWindowAfterClose, kLarge) {
  EndAJobsBlockedQueue([](Rig& rig, const Latch& refused) {
    rig->Close();
    Settle();
    rig->Cancel();
    refused.Wait();
  });
}

SCENARIO(BatchStopEndsAWaitForTheWindow, kSmall) {
  const StopSource stop = StopSource::Make();
  Latch gate;
  Rig rig(1, 1);
  Batch<> batch(*rig, {.window = 1});
  batch.Queue(rig.Job(gate.Waiter()));
  Settle();
  const Thread stopper([&] { stop.Request(); });
  EXPECT(batch.Queue(rig.Job(), {.stop = stop.token()}) == Status::kCancelled);
  CurrentRules().searching = false;
  gate.CountDown();
}

SCENARIO(BatchWindowHoldsAgainstSeveralProducers, kLarge) {
  Latch gate;
  Rig rig(2, 0);
  rig.Occupy(2, gate);
  Batch<> batch(*rig, {.window = 1});
  int running = 0;
  const auto queue = [&] {
    EXPECT(batch.Queue(rig.Job([&] {
      EXPECT(++running == 1);
      Step();
      --running;
    })) == Status::kOk);
  };
  const Thread a(queue), b(queue), c(queue);
  gate.CountDown();
}

SCENARIO(BatchPassesOnASlotThatItsWindowForbids, kLarge) {
  Latch gate, pushed;
  Rig rig(2, 0);
  rig.Occupy(2, gate);
  Batch<> batch(*rig, {.window = 1});
  const auto queue = [&] { batch.Queue(rig.Job(pushed.Waiter())); };
  const Thread a(queue), b(queue);
  Settle();
  const Thread plain([&] {
    rig.Push();
    pushed.CountDown();
  });
  Settle();
  gate.CountDown();
}

SCENARIO(BatchAFailedCopyGivesItsPlaceBack, kSmall) {
  Rig rig(1, 1);
  Batch<> batch(*rig);
  const Thread failing([&] { EXPECT(Throws<int>([&] { batch.Queue(Uncopyable()); })); });
  EXPECT(batch.WaitAll() == Status::kOk);
}

SCENARIO(BatchResultsEndAtQueueComplete, kSmall) {
  Rig rig(1, 1);
  Batch<int> batch(*rig);
  const Thread producer([&] { batch.QueueComplete(); });
  EXPECT(batch.Results().begin() == std::default_sentinel);
}

SCENARIO(BatchResultsEndAtCancel, kSmall) {
  Rig rig(1, 1);
  Batch<int> batch(*rig);
  const Thread canceller([&] { batch.Cancel(); });
  EXPECT(batch.Results().begin() == std::default_sentinel);
}

SCENARIO(BatchResultsComeInInputOrder, kLarge) {
  Rig rig(3, 1);
  Batch<int> batch(*rig, {.order = Order::kInput, .window = 3});
  std::uint64_t accepted = 0;
  Thread producer([&] {
    for (int i = 0; i < 5; ++i) accepted += batch.Queue(rig.Job([] { Step(); })) == Status::kOk;
    if (Mishap()) batch.Cancel();
    batch.QueueComplete();
  });
  std::uint64_t seen = 0;
  for (const auto& result : batch.Results()) EXPECT(result.index() == seen++);
  producer.Join();
  EXPECT(seen == accepted);
}

SCENARIO(P7AWorkerRunsJobsQueuedWhileItWaits, kLarge) {
  Latch late;
  Rig rig(2, 1);
  Batch<> batch(*rig);
  batch.Queue(rig.Job(late.Waiter()));
  WaitUntil([&] { return rig.Ran() == 1; });
  rig.Push([&] { batch.WaitAll(); });
  WaitUntil([&] { return rig.Ran() == 2; });
  batch.Queue(rig.Job([&] { late.CountDown(); }));
  rig->WaitIdle();
}

SCENARIO(P7AWorkerQueuesPastAFullWindow, kSmall) {
  Rig rig(1, 0);
  rig.Push([&] {
    Batch<> batch(*rig, {.window = 1});
    for (int i = 0; i < 2; ++i) EXPECT(batch.Queue(rig.Job()) == Status::kOk);
  });
  rig.Release();
  EXPECT(rig.Ran() == 3);
}

void Divide(Rig& rig, int depth) {
  Batch<> halves(*rig);
  for (int i = 0; i < 2 && depth > 0; ++i) {
    halves.Queue(rig.Job([&rig, depth] { Divide(rig, depth - 1); }));
  }
  EXPECT(halves.WaitAll() == Status::kOk);
}

SCENARIO(P7EveryWorkerWaitsOnAnInnerBatch, kLarge) {
  Rig rig(2, 0);
  Divide(rig, 3);
  EXPECT(rig.Ran() == 14);
}

// Runs 0 to 5 through a pipeline, and checks that the sink gets the start of them in order.
template <std::invocable<int> Work>
Status RunSix(Rig& rig, Work work, const std::stop_token& stop = {}) {
  rig.has_other_jobs = true;
  int sourced = 0;
  int sunk = 0;
  const auto source = [&] {
    EXPECT(sourced - sunk < 3);
    return sourced < 6 ? std::optional(sourced++) : std::nullopt;
  };
  const auto sink = [&](int item) { EXPECT(item == sunk++); };
  const Status status = Pipeline(*rig, source, work, sink, {.window = 3, .stop = stop});
  EXPECT(status != Status::kOk || sunk == 6);
  return status;
}

int Pass(int item) {
  Step();
  return item;
}

SCENARIO(PipelineKeepsOrderAndItsWindow, kLarge) {
  Rig rig(2, 1);
  EXPECT(RunSix(rig, Pass) == Status::kOk);
}

SCENARIO(PipelineRethrowsOnceNothingRuns, kLarge) {
  Rig rig(2, 1);
  EXPECT(
      Throws<int>([&] { RunSix(rig, [](int item) { return item == 2 ? throw 1 : Pass(item); }); }));
  EXPECT(rig->Running() == 0 && rig.Errors() == 0);
}

SCENARIO(PipelineRacesStopAndCancel, kLarge) {
  const StopSource stop = StopSource::Make();
  Rig rig(2, 1);
  const Thread stopper([&] { stop.Request(); }), canceller([&] { rig->Cancel(); });
  RunSix(rig, Pass, stop.token());
}

SCENARIO(P7APipelineRunsInsideAJob, kLarge) {
  Rig rig(2, 0);
  for (int i = 0; i < 2; ++i) rig.Push([&] { EXPECT(RunSix(rig, Pass) == Status::kOk); });
  rig.Release();
}

SCENARIO(ForEachSaysOkOnlyIfItVisitedAll, kLarge) {
  Rig rig(3, 0);
  rig.has_other_jobs = true;
  std::array<int, 5> visits{};
  const Thread canceller([&] { rig->Cancel(); });
  const Status status = ForEach(*rig, visits, [](int& count) { EXPECT(++count == 1); });
  EXPECT((status == Status::kOk) == (visits == std::array{1, 1, 1, 1, 1}));
}

SCENARIO(ForEachDoesNotWaitForJobsThatItNoLongerNeeds, kLarge) {
  Latch gate;
  Rig rig(2, 4);
  rig.has_other_jobs = true;
  rig.Occupy(1, gate);
  std::array<int, 2> visits{};
  const Thread other([&] { rig.Push(gate.Waiter()); });
  const Thread looper([&] { ForEach(*rig, visits, [](int& count) { ++count; }); });
  Settle();
  Sleep(std::chrono::milliseconds(1));
  Settle();
  EXPECT(visits.back() == 0 || rig->Stats().queued == 0);
  gate.CountDown();
}

}  // namespace
}  // namespace schedules
