#include "state/workers.hpp"

#include "fixtures.hpp"

#include <deque>

namespace jobpool::detail {
namespace {

struct WithWorkers : Recording {
  using Message = Mailbox::Message;

  explicit WithWorkers(const Workers::Settings& settings = {.limit = 8, .cpus = 4})
      : workers(effects, settings) {}

  Mailbox& Start() {
    Mailbox& mailbox = mailboxes.emplace_back(mailboxes.size(), std::size_t{1});
    workers.BeginStart(mailboxes.size() - 1);
    workers.Arrive(mailbox);
    workers.FinishStart();
    effects.Clear();
    return mailbox;
  }
  // Starts workers that find nothing to do, and fall asleep.
  void StartFree(int count) {
    for (; count != 0; --count) {
      Mailbox& mailbox = Start();
      workers.Register(mailbox, false, false);
      mailbox.sleeper.asleep = true;
    }
    effects.Clear();
  }

  std::deque<Mailbox> mailboxes;
  Workers workers;
  const WorkerCounts& counts = workers.counts();
};

TEST_CASE("Only a worker's slot counts against the limit, but any keeps the pool from idling") {
  WithWorkers pool({.limit = 1});
  Slot inline_slot = pool.workers.AcquireInline();
  CHECK(pool.workers.BelowLimit());
  CHECK(pool.Recorded() == 0);
  Slot worker_slot = pool.workers.Acquire();
  CHECK_FALSE(pool.workers.BelowLimit());
  CHECK(pool.Recorded() == (Effects::kWork | Effects::kWorkerBusy));
  pool.workers.Release(std::move(worker_slot));
  CHECK(pool.Recorded() == Effects::kRoom);
  CHECK_FALSE(pool.workers.NoSlotIsOut());
  pool.workers.Release(std::move(inline_slot));
  CHECK(pool.Recorded() == Effects::kRoom);
  CHECK(pool.workers.NoSlotIsOut());
}

TEST_CASE_FIXTURE(WithWorkers, "Thieves give back their slots together") {
  for (int thief = 0; thief < 3; ++thief) static_cast<void>(workers.Acquire());
  effects.Clear();
  workers.ReleaseThieves(0);
  CHECK(Recorded() == 0);
  workers.ReleaseThieves(2);
  CHECK(Recorded() == Effects::kRoom);
  CHECK(counts.busy == 1);
}

TEST_CASE_FIXTURE(WithWorkers, "Work wakes the newest free worker, and no other while it looks") {
  StartFree(3);
  workers.SendFor(0);
  CHECK(Woken().empty());
  workers.SendFor(5);
  CHECK(Woken() == Sleepers{&mailboxes[2].sleeper});
  workers.SendFor(5);
  CHECK(Woken().empty());
  CHECK(counts.free == 2);
  CHECK(counts.searching == 1);
  CHECK(workers.Receive(mailboxes[2]) == Message::kSearch);
  CHECK(counts.searching == 0);
}

TEST_CASE_FIXTURE(WithWorkers, "A worker that takes a job wakes several for those behind it") {
  StartFree(4);
  static_cast<void>(workers.Acquire());
  workers.SendFor(10);
  CHECK(Woken().size() == tuning::kWakeFanOut);
}

TEST_CASE_FIXTURE(WithWorkers, "With every CPU busy, the dispatcher is told of a backlog once") {
  StartFree(1);
  for (int cpu = 0; cpu < 4; ++cpu) static_cast<void>(workers.Acquire());
  effects.Clear();
  CHECK(workers.MayNeedAnother());
  workers.SendFor(1);
  CHECK(Recorded() == Effects::kDispatcher);
  CHECK_FALSE(workers.MayNeedAnother());
  workers.SendFor(1);
  CHECK(Recorded() == 0);
  workers.SetDispatcherTimers(false, false);
  CHECK(workers.MayNeedAnother());
}

TEST_CASE_FIXTURE(WithWorkers, "A job goes to the newest worker, and stop to the oldest") {
  StartFree(3);
  TakenJob job;
  job.slot = workers.Acquire();
  workers.Pair(std::move(job));
  CHECK(&workers.SendStopToOldest() == &mailboxes[0]);
  CHECK(Woken() == Sleepers{&mailboxes[2].sleeper, &mailboxes[0].sleeper});
  CHECK(counts.free == 1);
  CHECK(counts.arriving == 1);
  CHECK(workers.Receive(mailboxes[2]) == Message::kRun);
  CHECK(mailboxes[2].job.slot.on_worker());
  CHECK(counts.arriving == 0);

  CHECK(workers.Receive(mailboxes[0]) == Message::kStop);
  effects.Clear();
  workers.AcknowledgeStop(mailboxes[0]);
  CHECK(Recorded() == Effects::kDispatcher);
  CHECK(workers.TakeAcknowledgement() == &mailboxes[0]);
  CHECK(workers.live().Front() == &mailboxes[1].state);
}

TEST_CASE_FIXTURE(WithWorkers, "The dispatcher hears when the last start has finished") {
  workers.BeginStart(0);
  workers.BeginStart(5);
  CHECK(workers.index_bound() == 6);
  workers.FinishStart();
  CHECK(Recorded() == 0);
  workers.FinishStart();
  CHECK(Recorded() == Effects::kDispatcher);
}

TEST_CASE_FIXTURE(WithWorkers, "After a failed start no worker is to spare, until a new limit") {
  workers.BeginStart(0);
  workers.FailStart();
  CHECK(counts.threads + counts.starting + counts.arriving == 0);
  CHECK_FALSE(workers.AnyToSpare());
  workers.SetLimit(2);
  CHECK(workers.AnyToSpare());
  CHECK(
      RecordedAll(Effects::kRoom | Effects::kNoMoreRoom | Effects::kLease | Effects::kDispatcher));
}

TEST_CASE_FIXTURE(WithWorkers, "A worker that becomes free tells the dispatcher if it must stop") {
  constexpr Effects::Set kAlways = Effects::kWork | Effects::kNoMoreRoom;
  workers.Register(Start(), false, false);
  CHECK(Recorded() == kAlways);
  workers.Register(Start(), false, true);
  CHECK(Recorded() == (kAlways | Effects::kDispatcher));
  Mailbox& surplus = Start();
  workers.SetLimit(2);
  effects.Clear();
  workers.Register(surplus, false, false);
  CHECK(Recorded() == (kAlways | Effects::kDispatcher));
}

TEST_CASE("The first free worker above the floor has the dispatcher time its retirement") {
  WithWorkers pool({.limit = 4, .floor = 1, .idle_ones_retire = true});
  for (const bool tells : {false, true, false}) {
    pool.workers.Register(pool.Start(), false, false);
    CHECK(pool.RecordedAll(Effects::kDispatcher) == tells);
  }
}

TEST_CASE_FIXTURE(WithWorkers, "A caller borrows a free worker, or else one that is searching") {
  StartFree(2);
  workers.SendToSearch();
  CHECK(workers.Lend() == &mailboxes[0]);
  CHECK(workers.Lend() == &mailboxes[1]);
  CHECK(counts.free + counts.searching == 0);
  CHECK(mailboxes[1].message == Message::kNone);
  CHECK(workers.Lend() == nullptr);
}

TEST_CASE_FIXTURE(WithWorkers, "A CPU is left for a caller only while that is expected") {
  workers.ExpectCaller(true);
  CHECK(workers.DemandFor(1).useful_workers == 3);
  CHECK(Recorded() == 0);
  workers.ExpectCaller(false);
  CHECK(workers.DemandFor(1).useful_workers == 4);
  CHECK(Recorded() == Effects::kWork);
}

}  // namespace
}  // namespace jobpool::detail
