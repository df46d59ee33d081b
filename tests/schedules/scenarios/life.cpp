// Waits, shutdown, and a pool that is called from inside (P5 to P10).
#include "../fiber.hpp"
#include "../rig.hpp"

#include <optional>
#include <stdexcept>

namespace schedules {
namespace {

using namespace std::chrono_literals;

SCENARIO(P5WaitIdleSeesTheJobGone, kSmall) {
  Rig rig(2, 1);
  rig.Push();
  rig.Last().on_destroy = [] { Step(); };
  EXPECT(rig->WaitIdle() == Status::kOk);
  EXPECT(rig.Last().destroyed && rig->Running() == 0);
}

SCENARIO(P5WaitIdleWaitsForADropOnAnotherThread, kSmall) {
  Latch gate;
  Rig rig(1, 1);
  rig.Occupy(1, gate);
  rig.Push();
  rig.Last().on_destroy = [&] {
    gate.CountDown();
    Step();
  };
  const Thread canceller([&] { rig->Cancel(); });
  EXPECT(rig->WaitIdle() == Status::kOk);
  EXPECT(rig.Last().destroyed);
}

SCENARIO(P5TheWaiterDestroysThePoolUnderAnOutsideJobDone, kSmall) {
  Rig rig(1, 1);
  rig->WaitCount(1);
  const Thread outsider([&pool = *rig] { pool.JobDone(); });
  EXPECT(rig->WaitAll() == Status::kOk);
  rig.DestroyPool();
}

SCENARIO(P5WaitAllSeesEveryJobDone, kSmall) {
  Rig rig(2, 0);
  rig->WaitCount(2);
  for (int i = 0; i < 2; ++i) rig.Push([&] { rig->JobDone(); });
  EXPECT(rig->WaitAll() == Status::kOk);
  EXPECT(rig.Ran() == 2);
}

SCENARIO(P6MakeAndDestroy, kSmall) {
  { const jobpool::Pool pool(1, 1); }
  EXPECT(LivePoolThreads() == 0);
}

SCENARIO(P6WorkersStartEagerlyAndStopOneAtATime, kLarge) {
  int started = 0;
  int stopping = 0;
  int stopped = 0;
  const auto on_stop = [&](std::size_t /*index*/) {
    EXPECT(++stopping == 1);
    Step();
    --stopping;
    ++stopped;
  };
  jobpool::Pool pool({.workers = 4,
                      .on_worker_start = [&](std::size_t /*index*/) { ++started; },
                      .on_worker_stop = on_stop});
  EXPECT(started == 4 && LivePoolThreads() == 5);
  pool.JobQueue().Push([] {});
  EXPECT(pool.Release() == Status::kOk && stopped == 4 && LivePoolThreads() == 0);
}

SCENARIO(P6ReleaseDrains, kSmall) {
  Rig rig(2, 2);
  rig.Push();
  rig.Push();
  rig.Release();
  EXPECT(rig.Ran() == 2);
}

SCENARIO(P6TwoThreadsRelease, kSmall) {
  Rig rig(1, 1);
  rig.Push();
  const Thread other([&] { rig.Release(); });
  rig.Release();
}

SCENARIO(P6ReleaseTimesOutAndIsCalledAgain, kSmall) {
  Latch gate;
  Rig rig(1, 1);
  rig.Occupy(1, gate);
  {
    const TimersAllowed deadline;
    EXPECT(rig->Release(1s) == Status::kTimeout);
  }
  gate.CountDown();
  rig.Release();
}

SCENARIO(P6CloseWakesEveryBlockedPusher, kLarge) {
  Latch gate;
  Rig rig(1, 0);
  rig.Occupy(1, gate);
  {
    const auto push = [&] { EXPECT(rig.Push() == Status::kClosed); };
    const Thread a(push), b(push), c(push);
    Step();
    rig->Close();
  }
  gate.CountDown();
}

SCENARIO(P6ThePoolIsDestroyedUnderABlockedPusher, kSmall) {
  Latch gate;
  Rig rig(1, 0);
  rig.Occupy(1, gate);
  const Thread pusher([&] { rig.Push(); });
  Settle();
  gate.CountDown();
  rig.DestroyPool();
}

SCENARIO(P6JobsFailAndCancelWhileThreeRelease, kLarge) {
  Rig rig(4, 4);
  for (int i = 0; i < 8; ++i) {
    rig.Push([&] {
      rig->Cancel();
      throw std::runtime_error("failed");
    });
  }
  const Thread a([&] { rig.Release(); }), b([&] { rig.Release(); });
  rig.Release();
  EXPECT(rig.Errors() == rig.Ran());
}

SCENARIO(P6WaitAllEndsWhenItsJobsAreDropped, kSmall) {
  Rig rig(1, 1);
  rig->WaitCount(1);
  rig.Push([&] { rig->JobDone(); });
  rig->Cancel();
  const Status status = rig->WaitAll();
  EXPECT(status == (rig.Ran() == 1 ? Status::kOk : Status::kClosed));
}

SCENARIO(P6CancelFiresRunningJobsTokens, kSmall) {
  Rig rig(1, 1);
  rig.Push(WaitForStop);
  rig->Cancel();
  rig.Release();
}

void Visit(Rig& rig, int depth) {
  for (int child = 0; child < 2 && depth > 0; ++child) {
    EXPECT(rig.Push([&rig, depth] { Visit(rig, depth - 1); }) == Status::kOk);
  }
}

SCENARIO(P7ATreeIsWalkedWhileThePoolDrains, kSmall) {
  Rig rig(1, 1);
  rig.Push([&] { Visit(rig, 2); });
  rig.Release();
  EXPECT(rig.Ran() == 7);
}

SCENARIO(P7AJobReleasesItsPool, kSmall) {
  Rig rig(1, 1);
  rig.Push([&] { EXPECT(rig->Release() == Status::kClosed); });
  rig.Release();
}

SCENARIO(P7AJobsCaptureDestroysThePool, kSmall) {
  Latch pushed;
  Rig rig(2, 2);
  rig.Push(pushed.Waiter());
  rig.Last().on_destroy = [&] { rig.DestroyPool(); };
  rig.Push();
  pushed.CountDown();
  WaitUntil([] { return LivePoolThreads() == 0; });
  EXPECT(rig.Ran() == 2);
}

SCENARIO(P7ADroppedJobDestroysThePool, kSmall) {
  Rig rig(1, 1);
  rig.Push(WaitForStop);
  Settle();
  rig.Push();
  rig.Last().on_destroy = [&] { rig.DestroyPool(); };
  rig->Cancel();
  WaitUntil([] { return LivePoolThreads() == 0; });
}

SCENARIO(P8AWorkerOutlivesItsJobsExceptions, kSmall) {
  Rig rig({.workers = 1, .on_error = [](const std::exception_ptr& /*error*/) { throw 2; }});
  rig.Push([] { throw 1; });
  rig.Push();
  rig->WaitIdle();
  EXPECT(rig.Ran() == 2 && rig.Errors() == 2);  // The hook had the job's, and stderr the hook's.
}

SCENARIO(P8AJobEndsItsThread, kSmall) {
  Rig rig(1, 1);
  rig.Push(EndThread);
  rig.Push();
  rig->WaitIdle();
  EXPECT(rig.Ran() == 2 && rig.Errors() == 1);
}

SCENARIO(P8AJobEndsItsThreadBesideASurplusWorker, kLarge) {
  Latch gate, exit;
  Rig rig(2, 1);
  rig.Occupy(1, gate);
  rig.Push([&] {
    exit.Wait();
    EndThread();
  });
  WaitUntil([&] { return rig.Ran() == 2; });
  rig->Tune(1);
  rig.Push();
  gate.CountDown();
  exit.CountDown();
  rig->WaitIdle();
}

SCENARIO(P9ADestructorPushes, kSmall) {
  Rig rig(1, 0);
  auto job = rig.Job();
  job.record().on_destroy = [&] { EXPECT(rig.Push() == Status::kOk); };
  rig->JobQueue().Push(std::move(job));
  rig.Release();
  EXPECT(rig.Ran() == 2);
}

SCENARIO(P9HooksCallThePool, kLarge) {
  Rig* made = nullptr;
  const auto call = [&](auto /*argument*/) {
    ExpectNoLock();
    if (made != nullptr && made->Ran() < 4) made->Push();
  };
  Rig rig({.workers = 2,
           .min_workers = 0,
           .queue_capacity = 0,
           .on_error = call,
           .on_worker_start = call,
           .on_worker_stop = call,
           .on_job_end = call});
  made = &rig;
  rig.Push([] { throw 1; });
  rig.Release();
}

SCENARIO(P9AStopCallbackReleasesThePool, kSmall) {
  Rig rig(1, 1);
  rig.Push([&](const std::stop_token& token) {
    const auto release = [](void* pool) {
      EXPECT(static_cast<jobpool::Pool*>(pool)->Release() == Status::kClosed);
    };
    const jobpool::os::StopCallback callback(token, release, &*rig);
    WaitForStop(token);
  });
  rig->Cancel();
  rig.Release();
}

SCENARIO(P10AnIdlePoolSetsNoTimer, kLarge) {
  Latch meeting(3);
  Rig rig(3, 1);
  EXPECT(!AnyTimerSet());
  for (int i = 0; i < 3; ++i) rig.Push(meeting.Meeter());
  rig->WaitIdle();
  for (int look = 0; look < 2; ++look) {
    Settle();
    Sleep(1ms);
  }
  Settle();
  EXPECT(!AnyTimerSet());
}

SCENARIO(GuardsRaceTheEndOfTheirPool, kSmall) {
  Rig rig(1, 1);
  rig->WaitCount(2);
  auto racing = std::make_optional(rig->DeferJobDone());
  const jobpool::JobDoneGuard outliving = rig->DeferJobDone();
  CurrentRules().searching = false;
  rig.Release();
  CurrentRules().searching = true;
  const Thread other([&] { racing.reset(); });
  rig.DestroyPool();
}

}  // namespace
}  // namespace schedules
