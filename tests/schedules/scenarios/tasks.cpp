// Jobs that return a Task. A wake-up races with the job's leaving its worker, and both race with
// cancelling and closing.
#include <jobpool/coroutine.hpp>

#include "../coroutines.hpp"

#include <chrono>
#include <utility>
#include <vector>

namespace schedules {
namespace {

using namespace std::chrono_literals;

SCENARIO(TaskRacesTheEndOfAFutureOfItsOwnPool, kLarge) {
  Checked<int> data;
  MixedRig rig({.workers = 2});
  const TaskBody task = [&]() -> Task<> {
    const Action write = [&] { data.Set(data.Get() + 1); };
    write();
    co_await Begin(*rig, write);
    write();
  };
  BeginTask(*rig, task).Get();
  EXPECT(data.Get() == 3 && rig->Stats().accepted == 2);
}

SCENARIO(TaskIsDrainedWhileItAwaitsAnotherPool, kLarge) {
  MixedRig rig;
  OtherPool other;
  auto future = BeginTask(*rig, [&] { return AwaitFuture(Begin(*other)); });
  rig.DestroyPool();
  EXPECT(future.Ready() && future.Wait() == Status::kOk);
}

SCENARIO(TaskEndsOnAThreadOfTheUsers, kSmall) {
  Baton baton;
  MixedRig rig;
  auto future = BeginTask(*rig, [&] { return AwaitBaton(baton); });
  baton.Resume();
  EXPECT(future.Wait() == Status::kOk);
}

SCENARIO(TaskEndsInAnotherPoolAsItsOwnIsCancelled, kLarge) {
  MixedRig rig;
  OtherPool other;
  auto future = BeginTask(*rig, [&]() -> Task<> { co_await jobpool::ResumeOn(*other); });
  rig->Cancel();
  rig.DestroyPool();
  EXPECT(future.Ready());
  const Status status = EndOfTask(std::move(future));
  EXPECT(status == Status::kOk || status == Status::kCancelled);
}

// Only the cancelling can end the job that the task awaits.
void RaceTaskWithCancel(bool input_is_foreign, bool cancel_the_pool) {
  Latch begun;
  MixedRig rig;
  OtherPool other;
  Future<void> input = Begin(
      input_is_foreign ? *other : *rig, [] {}, NeverDue());
  auto future = BeginTask(*rig, [&] { return begun.CountDown(), AwaitFuture(std::move(input)); });
  begun.Wait();
  cancel_the_pool ? rig->Cancel() : static_cast<void>(future.Cancel());
  EXPECT(EndOfTask(std::move(future)) == Status::kCancelled);
}

SCENARIO(TaskIsCancelledAsItAwaitsItsOwnPool, kLarge) { RaceTaskWithCancel(false, false); }
SCENARIO(TaskIsCancelledAsItAwaitsAnotherPool, kLarge) { RaceTaskWithCancel(true, false); }
SCENARIO(TasksPoolIsCancelledAsItAwaitsThatPool, kLarge) { RaceTaskWithCancel(false, true); }
SCENARIO(TasksPoolIsCancelledAsItAwaitsAnotherPool, kLarge) { RaceTaskWithCancel(true, true); }

// The cancelling may find the first input, and must still reach the second.
SCENARIO(TaskIsCancelledBetweenTwoAwaits, kLarge) {
  Latch begun;
  MixedRig rig;
  OtherPool other;
  auto future = BeginTask(*rig, [&]() -> Task<> {
    begun.CountDown();
    const auto ignore = [](const std::exception_ptr& /*error*/) {};
    try {
      co_await Begin(*other).Catch(ignore);
    } catch (const jobpool::Error& error) {
      EXPECT(error.status() == Status::kCancelled);
    }
    Future<void> never = Begin(
        *other, [] {}, NeverDue());
    co_await never;
  });
  begun.Wait();
  EXPECT(!future.Cancel());
  EXPECT(EndOfTask(std::move(future)) == Status::kCancelled);
}

SCENARIO(TaskSleepsWithoutAWorkerAndIsNeverEarly, kLarge) {
  const TimersAllowed sleeping;
  MixedRig rig;
  OtherPool other;
  const auto began = VirtualNow();
  auto future = BeginTask(*rig, [&]() -> Task<> {
    co_await SleepAt(*rig, 1s);
    EXPECT(VirtualNow() >= began + 1s);
    co_await SleepAt(*other, 1s);
    EXPECT(VirtualNow() >= began + 2s);
  });
  EXPECT(rig->Submit(rig.Job()).Get() == 42);
  EXPECT(future.Wait() == Status::kOk);
}

SCENARIO(TaskFallsAsleepAsItsPoolCloses, kSmall) {
  MixedRig rig;
  auto future = BeginTask(*rig, [&] { return SleepAt(*rig, {}); });
  rig->Close();
  EXPECT(EndOfTask(std::move(future)) == Status::kClosed);
}

SCENARIO(TaskFallsAsleepAsItIsCancelled, kSmall) {
  MixedRig rig;
  auto future = BeginTask(*rig, [&] { return SleepAt(*rig, {}); });
  future.Cancel();
  EXPECT(EndOfTask(std::move(future)) == Status::kCancelled);
}

SCENARIO(TaskIsToldOfItsLanesCloseByAWorkerOrItsWaiter, kLarge) {
  MixedRig rig;
  for (const bool inside : {false, true}) {
    jobpool::Lane lane(*rig);
    Future<void> future = lane.Submit(TaskBody([&] { return SleepAt(lane, {}); }));
    const Thread closer([&] { lane.Close(); });
    const Action wait = [&] { EXPECT(EndOfTask(std::move(future)) == Status::kClosed); };
    inside ? rig.Inside(wait) : wait();
  }
}

SCENARIO(TaskSleepsInAnotherPoolThatIsDestroyed, kLarge) {
  MixedRig rig;
  OtherPool other;
  Future<void> future;
  Prepare([&] { future = BeginTask(*rig, [&] { return SleepAt(*other, {}); }); });
  const Thread destroyer([&] { other.Destroy(); });
  future.Cancel();
  const Status status = EndOfTask(std::move(future));
  EXPECT(status == Status::kClosed || status == Status::kCancelled);
}

SCENARIO(TaskIsRunByItsWaiterWhereverItGoes, kLarge) {
  const TimersAllowed sleeping;
  MixedRig rig;
  OtherPool other;
  jobpool::Lane lane(*rig);
  const TaskBody task = [&]() -> Task<> {
    co_await Begin(*other);
    co_await jobpool::ResumeOn(*other);
    co_await jobpool::ResumeOn(lane);
    co_await SleepAt(*rig, 1s);
  };
  rig.Inside([&] { EXPECT(BeginTask(*rig, task).Wait() == Status::kOk); });
}

// The task is on the user's thread, so its waiter hears of the new input only by being told.
SCENARIO(TaskThatIsAwayGivesItsWaiterAJob, kLarge) {
  Baton baton;
  MixedRig rig;
  jobpool::Lane lane(*rig);
  const TaskBody task = [&]() -> Task<> {
    co_await AwaitBaton(baton);
    co_await jobpool::ResumeOn(lane);
  };
  const Thread user([&] { baton.Resume(); });
  rig.Inside([&] { EXPECT(BeginTask(*rig, task).Wait() == Status::kOk); });
}

SCENARIO(TaskThatIsAwayIsRefusedAndGoesOn, kLarge) {
  Baton baton;
  MixedRig rig;
  jobpool::Lane closed(*rig);
  closed.Close();
  const TaskBody task = [&]() -> Task<> {
    co_await AwaitBaton(baton);
    co_await jobpool::ResumeOn(closed);
  };
  const Thread user([&] { baton.Resume(); });
  rig.Inside([&] { EXPECT(EndOfTask(BeginTask(*rig, task)) == Status::kClosed); });
}

// The first waiter runs the task in place. Its suspension frees the lane's one place for a job that
// is left to the other worker, or to a second waiter.
void SuspendTaskInPlace(bool next_has_a_waiter) {
  Baton baton;
  Latch running, queued;
  MixedRig rig({.workers = 2});
  jobpool::Lane lane(*rig, {.workers = 1});
  const TaskBody task = [&] { return running.CountDown(), queued.Wait(), AwaitBaton(baton); };
  const Thread first([&] { rig.Inside([&] { lane.Submit(task).Get(); }); });
  const TimersAllowed while_a_worker_is_held;
  running.Wait();
  auto next = lane.Submit(rig.Job());
  const Thread second([&] {
    const Action wait = [&] { EXPECT(next.Get() == 42); };
    next_has_a_waiter ? rig.Inside(wait) : wait();
    baton.Resume();
  });
  Settle();
  queued.CountDown();
}

SCENARIO(TaskGivesItsPlaceToAWorker, kLarge) { SuspendTaskInPlace(false); }
SCENARIO(TaskGivesItsPlaceToAWaiter, kLarge) { SuspendTaskInPlace(true); }

SCENARIO(TaskIsRunByACallerThatHelps, kLarge) {
  const TimersAllowed until_the_dispatchers_look;
  MixedRig rig({.workers = 1, .callers_help = true});
  OtherPool other;
  const TaskBody task = [&]() -> Task<> {
    co_await Begin(*rig);
    co_await Begin(*other);
    co_await SleepAt(*rig, 1s);
  };
  EXPECT(BeginTask(*rig, task).Wait() == Status::kOk);
}

// The task goes on only after the wait, so the waiter must stop watching it once the WhenAny is
// won. The loser is the task itself, or a job that waits for its key.
void WinAgainstTask(bool loser_waits_for_key) {
  Baton baton;
  MixedRig rig;
  OtherPool other;
  Future<void> task;
  Prepare([&] { task = BeginTask(*rig, [&] { return AwaitBaton(baton); }, {.key = 1}); });
  rig.Inside([&] {
    std::vector<Future<void>> futures;
    futures.push_back(loser_waits_for_key ? Begin(*rig, [] {}, {.key = 1}) : std::move(task));
    futures.push_back(Begin(*other));
    auto any = jobpool::WhenAny(std::move(futures));
    EXPECT(std::move(any).Then([](jobpool::First<void> won) { return won.index; }).Get() == 1);
  });
  baton.Resume();
  rig->WaitIdle();
}

SCENARIO(TaskLosesAndItsWaiterGivesItUp, kLarge) { WinAgainstTask(false); }
SCENARIO(TaskHoldsTheKeyOfALoserThatItsWaiterGivesUp, kLarge) { WinAgainstTask(true); }

// The task awaits a continuation of a later job of its own key.
SCENARIO(TaskInACycleOfKeysFailsThoughAWorkerWaitsForIt, kLarge) {
  MixedRig rig;
  const Action nothing = [] {};
  const TaskBody task = [&] { return AwaitFuture(Begin(*rig, nothing, {.key = 1}).Then(nothing)); };
  auto future = BeginTask(*rig, task, {.key = 1});
  rig.Inside([&] { future.Wait(); });
  EXPECT(Throws<std::logic_error>([&] { future.Get(); }));
}

}  // namespace
}  // namespace schedules
