// What must still be seen, or must still go first, while jobs are in the lineup or in an outbox.
#include "../branch.hpp"
#include "../heap.hpp"
#include "../rig.hpp"

#include <new>
#include <optional>
#include <vector>

namespace schedules {
namespace {

using namespace std::chrono_literals;
using StartOrder = std::vector<int>;

// The worker's first push opens its outbox, and the second is posted there.
SCENARIO(LeaseAPostedJobGoesBeforeALaterPushFromOutside, kLarge) {
  Latch posted, gate;
  StartOrder order;
  Rig rig(1, 8);
  const auto note = [&](int number) { return [&order, number] { order.push_back(number); }; };
  rig.Push([&] {
    for (int number = 1; number <= 3; ++number) rig->Submit(rig.Job(note(number)));
    posted.CountDown(), gate.Wait();
  });
  posted.Wait();
  rig.Push(note(4), {.key = Staleness(1) == 0 ? std::nullopt : std::optional(1)});
  gate.CountDown();
  rig->WaitIdle();
  EXPECT(order == StartOrder{1, 2, 3, 4});
}

SCENARIO(LeaseThePostsOfTwoWorkersKeepTheirOrder, kLarge) {
  Latch gate, posted(2), leave;
  std::array<Latch, 6> turns;
  StartOrder order;
  Rig rig(2, 8);
  const auto post_from = [&](std::size_t first) {
    gate.Wait();
    for (std::size_t turn = first; turn < turns.size(); turn += 2) {
      if (turn != 0) turns[turn - 1].Wait();
      rig.Push([&order, turn] { order.push_back(static_cast<int>(turn)); });
      turns[turn].CountDown();
    }
    posted.CountDown(), posted.Wait();
    if (first == 1) leave.Wait();
  };
  rig.Push([&] { post_from(0); }), rig.Push([&] { post_from(1); });
  gate.CountDown();
  WaitUntil([&] { return order.size() == turns.size(); });
  leave.CountDown();
  EXPECT(order == StartOrder{0, 1, 2, 3, 4, 5});
  rig->WaitIdle();
}

SCENARIO(LeaseARetryGoesBehindTheJobsThatWerePosted, kLarge) {
  Latch gate;
  StartOrder order;
  Rig rig(1, 8);
  const auto note = [&](int number) { return [&order, number] { order.push_back(number); }; };
  const auto body = [&] {
    order.push_back(0);
    if (order.size() > 1) return;
    for (int number = 1; number <= 3; ++number) rig->Submit(rig.Job(note(number)));
    throw 1;
  };
  const TimersAllowed timers;
  rig.Send({}, body, {.attempts = 2, .first_delay = 0s, .jitter = 0}).Wait();
  rig->WaitIdle();
  EXPECT(order == StartOrder{0, 1, 2, 3, 0});
}

// The poster stays in its job, so only a worker that is told of the posts can run them.
SCENARIO(LeaseAWorkerThatFallsIdleFindsWhatWasPosted, kLarge) {
  Latch other, ran(3);
  Rig rig(2, 8);
  rig.Occupy(1, other);
  rig.Push([&] {
    for (int job = 0; job < 3; ++job) rig.Push([&] { ran.CountDown(); });
    ran.Wait();
  });
  other.CountDown();
  rig->WaitIdle();
}

// The ring is full, and there is no memory for the queue behind it.
SCENARIO(LeasePostedJobsThatFindNoMemoryRunInOrder, kLarge) {
  Latch gate, held;
  int ran = 0;
  int pushed = 0;
  Rig rig(2, jobpool::kUnlimited);
  rig.has_other_jobs = true;
  const auto try_push = [&] {
    try {
      rig->Push([&ran, number = pushed] { EXPECT(ran++ == number); });
      return ++pushed, true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  };
  rig.Occupy(1, held);
  StartJob(rig, gate, [&] {
    try_push(), try_push();
    const MemoryShortage shortage;
    while (try_push()) {
    }
    EXPECT(rig->Stats().queued == static_cast<std::size_t>(pushed));
  });
  gate.CountDown();
  WaitUntil([&] { return pushed != 0 && ran == pushed; });
  held.CountDown();
  rig->WaitIdle();
}

// The owner takes the job back from its outbox, while another thread comes to wait for it.
SCENARIO(LeaseAFutureThatIsTakenBackIsSeenToEndFromOutside, kLarge) {
  Latch shared, done;
  Checked<int> data;
  std::optional<jobpool::Future<int>> future;
  Rig rig(1, 8);
  rig.Push([&] {
    rig->Submit(rig.Job()).Wait();
    future = rig->Submit(rig.Job([&] { data.Set(1); }));
    shared.CountDown();
    future->Wait();
    done.Wait();
  });
  shared.Wait();
  if (Staleness(1) == 0 || future->Ready())
    EXPECT(future->Wait() == Status::kOk && data.Get() == 1);
  done.CountDown();
  rig->WaitIdle();
}

// Once Cancel has returned, the batch accepts no job, though its owner posts without the lock.
SCENARIO(LeaseABatchIsCancelledWhileItsOwnerPosts, kLarge) {
  Latch made, cancelled;
  std::optional<jobpool::Batch<>> batch;
  Rig rig(1, 8);
  rig.has_other_jobs = true;
  rig.Push([&] {
    rig->Submit([] {}).Wait();
    batch.emplace(*rig);
    made.CountDown();
    for (int job = 0; job < 3; ++job) batch->Queue([] { Fail("a cancelled batch's job has run"); });
    cancelled.Wait();
    EXPECT(rig->Stats().queued == 0);
    batch.reset();
  });
  made.Wait();
  batch->Cancel();
  cancelled.CountDown();
  rig->WaitIdle();
}

// The second job has started, so the first has ended, whether or not that has been replayed.
SCENARIO(LeaseAJobThatHasEndedInTheLineupIsReady, kLarge) {
  Latch gate, second, last;
  Rig rig(1, 8);
  rig.Occupy(1, gate);
  const jobpool::Future<int> first = rig->Submit(rig.Job());
  rig->Submit(rig.Job([&] { second.CountDown(), last.Wait(); }));
  gate.CountDown();
  second.Wait();
  const Thread replayer([&] { rig->Stats(); });
  EXPECT(first.Ready());
  last.CountDown();
  rig->WaitIdle();
}

// A waiter that is not told of an end in the lineup would wait for the job that waits for it.
template <std::invocable<Rig&, const Body&> Waiter>
void WaitForAnEndInTheLineup(std::size_t workers, Waiter wait_for_jobs) {
  Latch gate, last;
  Rig rig(workers, 16);
  rig.has_other_jobs = true;
  rig.Occupy(static_cast<int>(workers), gate);
  wait_for_jobs(rig, [&] {
    for (std::size_t job = 0; job < workers; ++job) rig->Submit(last.Waiter());
    gate.CountDown();
  });
  last.CountDown();
  rig->WaitIdle();
}

SCENARIO(LeaseAFuturesWaiterHearsOfItsEndInTheLineup, kLarge) {
  WaitForAnEndInTheLineup(1 + Staleness(2), [](Rig& rig, const Body& begin) {
    const std::array futures{rig->Submit([] { Step(); }), rig->Submit([] { Step(); })};
    begin();
    futures[1].Wait(), futures[0].Wait();
  });
}

SCENARIO(LeaseABatchsWaiterHearsOfItsEndsInTheLineup, kLarge) {
  WaitForAnEndInTheLineup(1 + Staleness(2), [](Rig& rig, const Body& begin) {
    jobpool::Batch<> batch(*rig);
    for (int job = 0; job < 3; ++job) batch.Queue([] { Step(); });
    begin();
    batch.WaitAll();
  });
}

SCENARIO(LeaseTwoReadersOfABatchHearOfItsEndsInTheLineup, kLarge) {
  WaitForAnEndInTheLineup(1 + Staleness(2), [](Rig& rig, const Body& begin) {
    jobpool::Batch<int> batch(*rig);
    for (int job = 0; job < 2; ++job) batch.Queue([] { return Step(), 1; });
    const auto read_one = [&] { EXPECT((*batch.Results().begin()).Get() == 1); };
    const Thread other(read_one);
    begin();
    read_one();
  });
}

SCENARIO(LeaseALanesWaiterHearsOfItsEndsInTheLineup, kLarge) {
  WaitForAnEndInTheLineup(1 + Staleness(2), [](Rig& rig, const Body& begin) {
    jobpool::Lane lane(*rig, {.priority = 1});
    for (int job = 0; job < 3; ++job) lane.JobQueue().Push([] { Step(); });
    begin();
    lane.WaitIdle();
  });
}

// The first job ends only once the third has started, and so after the second.
SCENARIO(LeaseResultsComeInTheOrderOfTheirEndsInTheLineup, kLarge) {
  Latch gate, third, last;
  Rig rig(2, 8);
  rig.has_other_jobs = true;
  rig.Occupy(2, gate);
  jobpool::Batch<int> batch(*rig, {.order = jobpool::Order::kCompletion});
  batch.Queue([&] { return third.Wait(), 1; });
  batch.Queue([] { return 2; });
  batch.Queue([&] { return third.CountDown(), last.Wait(), 3; });
  batch.QueueComplete();
  gate.CountDown();
  third.Wait(), Settle(), last.CountDown();
  StartOrder order;
  for (auto&& result : batch.Results()) order.push_back(result.Get());
  EXPECT(order == StartOrder{2, 1, 3});
}

// A thread outside has a window, and then a worker fills the queue.
SCENARIO(LeaseTryPushKeepsTheBoundBesideAWorkersPosts, kLarge) {
  Latch gate, fill, filled, last;
  Rig rig(1, 8);
  rig.Occupy(1, gate);
  rig.Push(
      [&] {
        fill.Wait();
        for (int job = 0; job < 8; ++job) rig.Push();
        filled.CountDown(), last.Wait();
      },
      {.key = 0});
  rig.Push([] {}, {.key = 1});
  gate.CountDown();
  Settle();
  rig.Push([] {}, {.key = 2});
  fill.CountDown(), filled.Wait();
  EXPECT(rig.TryPush() == Status::kFull);
  last.CountDown();
  rig->WaitIdle();
}

// The second job waits for the pusher, who is due the place that the first has left.
SCENARIO(LeaseAnEndInTheLineupLetsInABlockedPusher, kLarge) {
  const Stopwatch watch;
  Latch gate, pushed;
  std::array<Latch, 16> ends;
  Rig rig(1, ends.size());
  rig.Occupy(1, gate);
  for (const Latch& end : ends) rig->Submit(rig.Job(end.Waiter()));
  gate.CountDown(), Settle(), rig.Push();
  const Thread pusher([&] { rig.Push(), pushed.CountDown(); });
  Settle();
  for (std::size_t job = 0; job < ends.size() / 2; ++job) ends[job].CountDown();
  pushed.Wait();
  EXPECT(watch.Now() == 0s || CurrentRules().cpus == 1);
  for (Latch& end : ends) end.CountDown();
  rig->WaitIdle();
}

// The blocked pusher waits for half the queue to be free. It is, but for a window, until a fork
// closes that.
SCENARIO(LeaseThePlacesOfAClosedWindowGoToABlockedPusher, kLarge) {
  const Stopwatch watch;
  Latch other, fork, pushed;
  std::array<Latch, 17> ends;
  Rig rig(2, 4);
  jobpool::Lane lane(*rig, {.queue_capacity = 16});
  rig.Occupy(1, other);
  for (std::size_t job = 0; job < ends.size(); ++job) {
    lane.Push(rig.Job([&, job] {
      if (job == 9) fork.Wait(), Fork(*rig, pushed.Waiter());
      ends[job].Wait();
    }));
    Settle();
  }
  const Thread pusher([&] { lane.Push(rig.Job()), pushed.CountDown(); });
  for (std::size_t job = 0; job < 9; ++job) {
    Settle();
    if (job == 7) lane.Stats(), lane.Push(rig.Job());
    ends[job].CountDown();
  }
  Settle(), lane.Stats(), fork.CountDown();
  pushed.Wait();
  EXPECT(watch.Now() == 0s || CurrentRules().cpus == 1);
  for (Latch& end : ends) end.CountDown();
  other.CountDown();
  rig->WaitIdle();
}

// The batch's last job must dispose of it, which cannot be done in a replay.
SCENARIO(LeaseABatchThatItsOwnJobDestroyedEndsUnderTheLock, kLarge) {
  Latch gate;
  Rig rig(1, 8);
  rig.has_other_jobs = true;
  rig.Occupy(1, gate);
  std::optional<jobpool::Batch<>> batch(std::in_place, *rig);
  batch->Queue([&] { batch.reset(); });
  for (int job = 0; job < 3; ++job) batch->Queue([] {});
  gate.CountDown();
  rig->WaitIdle();
}

// The urgent job is held by its lane's limit. The end of the job before it must not go unseen.
SCENARIO(LeaseAnUrgentJobThatAnEndSetsFreeGoesNext, kLarge) {
  Latch gate, in_lane, pushed;
  StartOrder order;
  Rig rig(1, 8);
  jobpool::Lane lane(*rig, {.workers = 1});
  const auto note = [&](int number) { return [&order, number] { order.push_back(number); }; };
  rig.Occupy(1, gate);
  rig.Send(lane, {}, [&] { in_lane.CountDown(), pushed.Wait(); });
  rig.Send(lane, {.priority = -1}, note(4));
  gate.CountDown();
  in_lane.Wait();
  rig.Send({}, note(2)), rig.Send({}, note(3));
  rig.Send(lane, {.priority = 1}, note(1));
  pushed.CountDown();
  rig->WaitIdle();
  EXPECT(order == StartOrder{1, 2, 3, 4});
}

// A caller that runs a job itself must count the workers that have taken the lane's in the lineup.
SCENARIO(LeaseAHelperKeepsToALimitThatTheLineupUses, kLarge) {
  Latch gate;
  int running = 0;
  Rig rig({.workers = 2, .queue_capacity = 8, .callers_help = true});
  jobpool::Lane lane(*rig, {.workers = 1});
  const auto body = [&] { EXPECT(++running == 1), Step(), --running; };
  rig.Occupy(1, gate);
  for (int job = 0; job < 3; ++job) rig.Send(lane, {}, body);
  gate.CountDown();
  rig.Send(lane, {}, body).Wait();
  rig->WaitIdle();
}

}  // namespace
}  // namespace schedules
