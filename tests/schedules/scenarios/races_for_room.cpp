// Moments that are easy to miss: a batch that is empty only briefly, a window that its own jobs
// keep full, and a push that meets another whose job is still being copied.
#include "../composing.hpp"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace schedules {
namespace {

using namespace std::chrono_literals;
using jobpool::Batch;

// A job whose copying calls `on_copy`, outside the lock.
struct CallsWhenCopied {
  explicit CallsWhenCopied(const Action& action) : on_copy(&action) {}
  CallsWhenCopied(const CallsWhenCopied& other) : on_copy(other.on_copy) { (*on_copy)(); }
  void operator()() const {}

  const Action* on_copy;
};

SCENARIO(WaitAllSeesABatchThatWasEmptyForAMoment, kLarge) {
  Latch first;
  Latch second;
  MixedRig rig({.workers = 2});
  Batch<> batch(*rig);
  batch.Queue(Action(first.Waiter()));
  Thread waiter([&] { batch.WaitAll(); });
  Settle();
  first.CountDown();
  rig->WaitIdle();
  batch.Queue(Action(second.Waiter()));
  waiter.Join();
  second.CountDown();
}

SCENARIO(ABatchsOwnJobsDoNotKeepItsWindowFull, kLarge) {
  MixedRig rig;
  const Stopwatch watch;
  Batch<> batch(*rig, {.window = 1});
  bool got_in = false;
  Action again;
  again = [&] {
    Sleep(1s);
    if (!got_in && watch.Now() < 20s) batch.Queue(again);
  };
  batch.Queue(again);
  batch.Queue(Action([&] { got_in = true; }));
  EXPECT(watch.Now() < 5s);
  batch.WaitAll();
}

SCENARIO(ABatchThatIsDestroyedWhileACopyThrowsIsFreed, kLarge) {
  MixedRig rig;
  auto batch = std::make_unique<Batch<>>(*rig);
  Latch copying;
  batch->Queue(Action([&] { copying.Wait(), batch = nullptr; }));
  const Action outlast_the_batch = [&] {
    copying.CountDown();
    Settle();
    throw 1;
  };
  const CallsWhenCopied job(outlast_the_batch);
  EXPECT(Throws<int>([&] { batch->Queue(job); }));
}

SCENARIO(P2AKeyedPushFindsRoomBesideAReservationForAnotherKey, kLarge) {
  MixedRig rig({.workers = 2, .queue_capacity = 0});
  Settle();
  const Action push_another = [&] {
    EXPECT(rig->Push(Action([] {}), {.wait = 0s, .key = 2}) == Status::kOk);
  };
  const CallsWhenCopied job(push_another);
  EXPECT(rig->Push(job, {.key = 1}) == Status::kOk);
}

SCENARIO(P11AStreamSaysThatNoThreadCouldBeStarted, kLarge) {
  MixedRig rig({.workers = 4, .min_workers = 0});
  const TimersAllowed retries;
  CurrentRules().thread_starts_may_fail = true;
  int left = 6;
  const auto source = [&] { return left-- > 0 ? std::optional(0) : std::nullopt; };
  const auto pass = [](int item) { return item; };
  const Status status = jobpool::Stream(*rig, source).Map(pass).Run([](int /*item*/) {});
  EXPECT(status == Status::kOk || status == Status::kNoThread);
}

SCENARIO(P11AWaiterRunsAnInputWhoseWorkerFailedToStart, kLarge) {
  MixedRig rig({.workers = 3, .min_workers = 1});
  const TimersAllowed retries;
  rig.Inside([&] {
    CurrentRules().thread_starts_may_fail = true;
    std::vector<jobpool::Future<void>> inputs;
    inputs.push_back(Begin(*rig));
    inputs.push_back(Begin(*rig));
    EXPECT(jobpool::WhenAny(std::move(inputs)).Wait() == Status::kOk);
  });
}

}  // namespace
}  // namespace schedules
