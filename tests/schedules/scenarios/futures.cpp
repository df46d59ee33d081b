// Futures, and jobs that are cancelled one by one.
#include <jobpool/detail/pool_access.hpp>

#include "../rig.hpp"

namespace schedules {
namespace {

using namespace std::chrono_literals;
using jobpool::os::StopSource;

SCENARIO(FutureReportsAJobThatIsGone, kSmall) {
  Rig rig(1, 1);
  auto future = rig->Submit(rig.Job());
  EXPECT(future.Get() == 42);
  EXPECT(rig.Last().destroyed && rig->Running() == 0);
}

SCENARIO(FutureCancelRacesTheStart, kSmall) {
  Rig rig(1, 1);
  auto future = rig->Submit(rig.Job());
  const bool never_starts = future.Cancel();
  EXPECT(future.Wait() == (never_starts ? Status::kCancelled : Status::kOk));
  EXPECT(rig.Ran() == (never_starts ? 0 : 1));
}

SCENARIO(FutureCancelRacesTheFinish, kSmall) {
  Latch gate;
  Rig rig(1, 1);
  auto future = rig->Submit(rig.Job([&](const std::stop_token& /*token*/) { gate.Wait(); }));
  Settle();
  gate.CountDown();
  EXPECT(!future.Cancel());
  EXPECT(future.Get() == 42);
}

SCENARIO(FutureCancelFiresTheToken, kSmall) {
  Rig rig(1, 1);
  auto future = rig->Submit(rig.Job(WaitForStop));
  future.Cancel();
  future.Wait();
}

SCENARIO(FutureCancelRacesPoolCancel, kSmall) {
  Rig rig(1, 1);
  auto future = rig->Submit(rig.Job(WaitForStop));
  const Thread canceller([&] { rig->Cancel(); });
  future.Cancel();
  future.Wait();
}

SCENARIO(FutureCancelFreesTheSlotBeforeTheJobIsDestroyed, kSmall) {
  Latch gate, pushed;
  Rig rig(1, 1);
  rig.Occupy(1, gate);
  auto future = rig->Submit(rig.Job());
  rig.Last().on_destroy = pushed.Waiter();
  Thread pusher([&] {
    EXPECT(rig.Push() == Status::kOk);
    pushed.CountDown();
  });
  EXPECT(future.Cancel());
  pusher.Join();
  gate.CountDown();
}

SCENARIO(FutureOutlivesItsPool, kSmall) {
  Rig rig(1, 1);
  auto future = rig->Submit(rig.Job());
  const Thread destroyer([&] { rig.DestroyPool(); });
  EXPECT(future.Get() == 42);
  EXPECT(!future.Cancel());
}

SCENARIO(FutureIsDroppedUnreadAsItsJobThrows, kSmall) {
  Rig rig(1, 1);
  rig->Submit(rig.Job([] { throw 1; }));
  rig->WaitIdle();
  EXPECT(rig.Errors() == 1);
}

SCENARIO(FutureIsDroppedUnreadDuringRelease, kSmall) {
  bool released = false;
  const auto on_error = [&](const std::exception_ptr& /*error*/) {
    Step();
    EXPECT(!released);
  };
  Rig rig({.workers = 1, .on_error = on_error});
  auto future = rig->Submit(rig.Job([] { throw 1; }));
  Settle();
  Thread dropper([&] { future = {}; });
  rig.Release();
  released = true;
  dropper.Join();
  EXPECT(rig.Errors() == 1);
}

SCENARIO(FutureDroppedUnreadDestroysAStoppedPool, kSmall) {
  Rig* made = nullptr;
  Rig rig({.workers = 1,
           .on_error = [&](const std::exception_ptr& /*error*/) { made->DestroyPool(); }});
  made = &rig;
  auto future = rig->Submit(rig.Job([] { throw 1; }));
  Settle();
  rig->Close();
  future = {};
  EXPECT(rig.Errors() == 1);
}

SCENARIO(FutureContinuationRacesTheEnd, kSmall) {
  Rig rig(1, 1);
  auto future = rig->Submit(rig.Job());
  int calls = 0;
  const auto count = [](void* counter) {
    ExpectNoLock();
    ++*static_cast<int*>(counter);
  };
  const jobpool::detail::Callback callback{count, &calls};
  const bool pending = jobpool::detail::PoolAccess::OnEnd(future, callback);
  rig->WaitIdle();
  EXPECT(calls == (pending ? 1 : 0));
}

int Fibonacci(Rig& rig, int n) {
  if (n < 2) return n;
  int left = 0;
  int right = 0;
  auto first = rig->Submit(rig.Job([&] { left = Fibonacci(rig, n - 1); }));
  auto second = rig->Submit(rig.Job([&] { right = Fibonacci(rig, n - 2); }));
  second.Get();
  first.Get();
  return left + right;
}

SCENARIO(P7AWorkerWaitsOnAFuture, kSmall) {
  Rig rig(2, 0);
  rig.Push([&] { EXPECT(rig->Submit(rig.Job()).Get() == 42); });
  rig->WaitIdle();
}

SCENARIO(P7FibonacciOnOneWorker, kLarge) {
  Rig rig(1, 1);
  EXPECT(Fibonacci(rig, 5) == 5);
}

SCENARIO(P7FibonacciOnTwoWorkersWithNoQueue, kLarge) {
  Rig rig(2, 0);
  EXPECT(Fibonacci(rig, 5) == 5);
}

SCENARIO(P7AWaiterRunsOnlyItsOwnJob, kSmall) {
  Latch queued;
  Rig rig(1, 2);
  bool waiting = false;
  rig.Push([&] {
    queued.Wait();
    waiting = true;
    rig->Submit(rig.Job()).Get();
    waiting = false;
  });
  rig.Push([&] { EXPECT(!waiting); });
  queued.CountDown();
  rig->WaitIdle();
}

SCENARIO(P7ANestedWaitRacesCancel, kSmall) {
  Rig rig(1, 1);
  rig.Push([&] { rig->Submit(rig.Job()).Wait(); });
  rig->Cancel();
  rig->WaitIdle();
}

SCENARIO(StopRacesThePushAndTheStart, kSmall) {
  const StopSource stop = StopSource::Make();
  Rig rig(1, 1);
  const Thread stopper([&] { stop.Request(); });
  rig.Push(WaitForStop, {.stop = stop.token()});
  rig->WaitIdle();
}

SCENARIO(StopRacesTheFinishAndThePoolsEnd, kLarge) {
  const StopSource stop = StopSource::Make();
  Rig rig(1, 2);
  rig.Push([](const std::stop_token& /*token*/) { Step(); }, {.stop = stop.token()});
  rig.Push([] {}, {.stop = stop.token()});
  const Thread stopper([&] { stop.Request(); });
  rig.DestroyPool();
}

SCENARIO(StopRacesBoxing, kSmall) {
  const StopSource stop = StopSource::Make();
  Latch gate;
  Rig rig(1, 1);
  rig.Occupy(1, gate);
  Thread stopper([&] { stop.Request(); });
  rig.Push<JobKind::kMoveMayThrow>([] {}, {.stop = stop.token()});
  stopper.Join();
  EXPECT(rig.Last().destroyed);
  gate.CountDown();
}

SCENARIO(StopEndsAWaitForRoom, kSmall) {
  const StopSource stop = StopSource::Make();
  Latch gate;
  Rig rig(1, 0);
  rig.Occupy(1, gate);
  const Thread stopper([&] { stop.Request(); });
  EXPECT(rig.Push([] {}, {.stop = stop.token()}) == Status::kCancelled);
  gate.CountDown();
}

SCENARIO(StopRacesAGrantWithAPusherBehind, kLarge) {
  const StopSource stop = StopSource::Make();
  Latch gate;
  Rig rig(1, 0);
  rig.Occupy(1, gate);
  const Thread first([&] { rig.Push([] {}, {.stop = stop.token()}); });
  Settle();
  const Thread second([&] { EXPECT(rig.Push() == Status::kOk); });
  Settle();
  gate.CountDown();
  stop.Request();
}

SCENARIO(StartByDropsALateJob, kSmall) {
  Latch gate;
  Rig rig(1, 1);
  rig.Occupy(1, gate);
  auto future = rig->Submit(rig.Job(), {.start_by = 1ms});
  Sleep(1ms);
  gate.CountDown();
  EXPECT(future.Wait() == Status::kExpired && rig.Last().drop_reason == Status::kExpired);
}

SCENARIO(FutureIsDroppedUnreadAsAnAbandonedPoolEnds, kSmall) {
  Latch submitted;
  Rig rig({.workers = 1, .on_error = [](const std::exception_ptr& /*error*/) { Step(); }});
  auto future = rig->Submit(rig.Job([] { throw 1; }));
  future.Wait();
  rig.Push([&] {
    submitted.Wait();
    rig.DestroyPool();
  });
  submitted.CountDown();
  future = {};
  EXPECT(rig.Errors() == 1);
}

}  // namespace
}  // namespace schedules
