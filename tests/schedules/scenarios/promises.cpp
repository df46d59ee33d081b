// Promises and semaphores: the races between setting, attaching, cancelling and closing.
#include "../composing.hpp"

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace schedules {
namespace {

using jobpool::Future;
using jobpool::Promise;
using jobpool::Semaphore;

std::vector<Future<void>> FuturesOf(Promise<>& first, Promise<>& second) {
  std::vector<Future<void>> both;
  both.push_back(first.GetFuture());
  both.push_back(second.GetFuture());
  return both;
}

SCENARIO(APromiseIsSetWhileItsFutureIsCancelled, kSmall) {
  MixedRig rig;
  Promise<> promise(*rig);
  Future<void> future = promise.GetFuture();
  bool was_set = false;
  Thread setter([&] { was_set = promise.Set(); });
  const bool was_cancelled = future.Cancel();
  const Status outcome = future.Wait();
  setter.Join();
  EXPECT(was_set != was_cancelled && outcome == (was_set ? Status::kOk : Status::kCancelled));
  EXPECT(promise.Token().stop_requested() == was_cancelled);
}

SCENARIO(APromiseIsSetWhileItIsContinuedAndShowsItsWrites, kSmall) {
  Checked<int> written;
  MixedRig rig;
  Promise<> promise(*rig);
  Future<void> future = promise.GetFuture();
  const Thread setter([&] { written.Set(1), promise.Set(); });
  std::move(future).Then(Action([&] { EXPECT(written.Get() == 1); })).Get();
}

SCENARIO(APromiseIsDestroyedByItsWaiterWhileSetReturns, kSmall) {
  MixedRig rig;
  auto promise = std::make_unique<Promise<>>(*rig);
  Future<void> future = promise->GetFuture();
  const Thread setter([set = promise.get()] { set->Set(); });
  future.Get();
  promise = nullptr;
  future = {};
  rig.DestroyPool();
}

SCENARIO(P6APromiseIsSetWhileItsPoolIsDestroyed, kLarge) {
  MixedRig rig;
  Promise<> promise(*rig);
  const Future<int> next = promise.GetFuture().Then(rig.Job());
  bool was_set = false;
  Thread setter([&] { was_set = promise.Set(); });
  rig.DestroyPool();
  EXPECT(next.Ready());
  setter.Join();
  EXPECT(next.Wait() == (was_set ? Status::kOk : Status::kClosed));
}

SCENARIO(P6APromiseIsMadeWhileItsPoolIsReleased, kLarge) {
  MixedRig rig;
  const Thread closer([&] { rig.Release(); });
  Promise<> promise(*rig);
  EXPECT(promise.GetFuture().Wait() == Status::kClosed && promise.Token().stop_requested());
}

SCENARIO(P6CancellingAPoolEndsItsPromisesBeforeItReturns, kLarge) {
  MixedRig rig;
  Promise<> promise(*rig);
  const Future<void> future = promise.GetFuture();
  rig->Cancel();
  EXPECT(future.Ready() && future.Wait() == Status::kCancelled);
}

SCENARIO(P16ReleaseWaitsForAFollowedPromiseUntilItsDeadline, kLarge) {
  using std::chrono::seconds;
  MixedRig rig;
  OtherPool other;
  Promise<> early(*rig);
  Promise<> never(*rig);
  const Future<void> after_early = early.GetFuture().Then(*other, Action([] {}));
  const Future<void> after_never = never.GetFuture().Then(*other, Action([] {}));
  const Stopwatch watch;
  const Thread setter([&] { Sleep(seconds(1)), EXPECT(early.Set()); });
  rig.Inside([&] { rig->Release(seconds(2)); });
  EXPECT(after_early.Wait() == Status::kOk && after_never.Wait() == Status::kClosed);
  EXPECT(watch.Now() == seconds(2));
}

// No timer may be waited for here, so the pool must see by itself that nothing follows the promise.
SCENARIO(P16ADrainDoesNotWaitForAPromiseThatNothingFollows, kLarge) {
  MixedRig rig;
  std::optional<Promise<>> promise;
  rig.Inside([&] { rig->Release(std::chrono::hours(1)), promise.emplace(*rig); });
  rig.Release();
  EXPECT(promise->Token().stop_requested());
}

// The only worker is waiting, so it is a chore thread that cancels the loser.
SCENARIO(P7TwoPromisesRaceWhileTheOnlyWorkerWaits, kLarge) {
  MixedRig rig;
  Promise<> first(*rig);
  Promise<> second(*rig);
  auto any = jobpool::WhenAny(FuturesOf(first, second));
  const Thread one([&] { first.Set(); });
  const Thread two([&] { second.Set(); });
  rig.Inside([&] { any.Get(); });
}

SCENARIO(P8TwoPromisesFailAWhenAllThatCancels, kLarge) {
  MixedRig rig;
  OtherPool other;
  Promise<> here(*rig);
  Promise<> there(*other);
  const Thread one([&] { here.Fail(std::make_exception_ptr(1)); });
  const Thread two([&] { there.Set(); });
  auto all = jobpool::WhenAll(FuturesOf(here, there), {.cancel_on_error = true});
  EXPECT(Throws<int>([&] { all.Get(); }) && rig.Errors() == 0);
}

SCENARIO(APermitIsGivenBackWhileItsNextAcquireIsCancelled, kSmall) {
  MixedRig rig;
  Semaphore semaphore(*rig, 1);
  Semaphore::Permit held = semaphore.Acquire().Get();
  Future<Semaphore::Permit> cancelled = semaphore.Acquire();
  const Future<Semaphore::Permit> behind = semaphore.Acquire();
  const Thread giver([&] { held = {}; });
  cancelled.Cancel();
  cancelled = {};
  EXPECT(behind.Wait() == Status::kOk);
}

SCENARIO(ACancelledAcquireLetsASmallerOneGoOn, kSmall) {
  MixedRig rig;
  Semaphore semaphore(*rig, 2);
  const Semaphore::Permit held = semaphore.Acquire().Get();
  Future<Semaphore::Permit> large = semaphore.Acquire(2);
  const Future<Semaphore::Permit> small = semaphore.Acquire();
  const Thread canceller([&] { large.Cancel(); });
  EXPECT(small.Wait() == Status::kOk);
}

// The setter may not cancel the loser. The second round finds the first one's chore thread idle.
SCENARIO(AnIdleChoreThreadHearsOfAPromisesChore, kLarge) {
  MixedRig rig;
  for (int round = 0; round < 2; ++round) {
    Promise<> winner(*rig);
    Promise<> loser(*rig);
    const auto race = WhenAny(FuturesOf(winner, loser));
    winner.Set();
    EXPECT(race.Wait() == Status::kOk);
    Settle();
  }
}

SCENARIO(APermitOrdersTheWritesOfItsHolders, kLarge) {
  Checked<int> count;
  MixedRig rig;
  Semaphore semaphore(*rig, 1);
  const Action add = [&] {
    const Semaphore::Permit permit = semaphore.Acquire().Get();
    count.Set(count.Get() + 1);
  };
  {
    const Thread first(add);
    const Thread second(add);
    add();
  }
  EXPECT(count.Get() == 3 && semaphore.Available() == 1);
}

SCENARIO(ASemaphoreIsDestroyedWhileItsPoolClosesAndAPermitComesBack, kLarge) {
  MixedRig rig;
  std::optional<Semaphore> semaphore(std::in_place, *rig, 1);
  Semaphore::Permit held = semaphore->Acquire().Get();
  const Future<Semaphore::Permit> first = semaphore->Acquire();
  const Future<Semaphore::Permit> second = semaphore->Acquire();
  const Thread giver([&] { held = {}; });
  const Thread closer([&] { rig.DestroyPool(); });
  semaphore.reset();
  first.Wait();
  EXPECT(second.Wait() != Status::kOk);
}

}  // namespace
}  // namespace schedules
