// The lock-free parts of the engine, each by itself. In a whole pool the lock orders so much that
// few schedules depend on their memory orders alone.
#include <jobpool/detail/offer.hpp>

#include "../checked.hpp"
#include "../scenario.hpp"
#include "base/ref.hpp"
#include "base/sharded_refs.hpp"
#include "engine/wait_group.hpp"
#include "job/job_box.hpp"
#include "job/ticket_memory.hpp"
#include "queue/front_ring.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <utility>
#include <vector>

namespace schedules {
namespace {

using jobpool::detail::Draw;
using jobpool::detail::FrontRing;
using jobpool::detail::JobBox;

// Moving it into a cell writes there, and moving it out reads and writes.
struct CheckedJob {
  void operator()() const {}

  Checked<int> state;
};

void Put(FrontRing& ring) {
  CheckedJob job;
  ring.Put(jobpool::detail::OfferAt<void, CheckedJob>(&job), {});
}

void OpenAll(FrontRing& ring, bool continues = false) {
  ring.lease().OpenUpTo(ring.tail(), ring.tail(), continues);
}

// Does as a worker between two jobs. Returns whether it got one.
bool TakeUnlocked(FrontRing& ring) {
  JobBox job;
  if (!Draw::IsCell(ring.shared().TryTake(job, false))) return false;
  job.DestroyJob();
  return true;
}

// Takes what the worker has left, and checks that each job was taken once.
void ExpectTheRest(FrontRing& ring, std::uint64_t taken_unlocked) {
  ring.lease().Close();
  EXPECT(ring.lease().drawn() == taken_unlocked);
  for (JobBox job; ring.head() != ring.tail(); job.DestroyJob()) EXPECT(ring.Take(job));
}

// In these, the main thread is the holder of the lock.
SCENARIO(OrderRingAJobIsWholeWhenARunIsOpenedOrLengthened, kSmall) {
  FrontRing ring(2);
  std::uint64_t taken = 0;
  Thread worker([&] {
    while (TakeUnlocked(ring)) ++taken;
  });
  for (int i = 0; i < 2; ++i) Put(ring), OpenAll(ring);
  worker.Join();
  ExpectTheRest(ring, taken);
}

// A worker's taking of a job is what counts its last one as ended. `look` learns of that.
void ExpectACountedJobToHaveEnded(void (*look)(FrontRing&)) {
  FrontRing ring(2);
  Checked<int> data;
  bool took = false;
  Put(ring), OpenAll(ring);
  Thread worker([&] { data.Set(1), took = TakeUnlocked(ring); });
  look(ring);
  if (ring.lease().drawn() == 1) EXPECT(data.Get() == 1);
  worker.Join();
  ExpectTheRest(ring, took ? 1 : 0);
}

SCENARIO(OrderRingAJobHasEndedWhenCatchUpCountsIt, kSmall) {
  ExpectACountedJobToHaveEnded([](FrontRing& ring) { ring.lease().CatchUp(); });
}

SCENARIO(OrderRingAJobHasEndedWhenCloseCountsIt, kSmall) {
  ExpectACountedJobToHaveEnded([](FrontRing& ring) { ring.lease().Close(); });
}

SCENARIO(OrderRingAJobHasEndedWhenTakeCountsIt, kSmall) {
  ExpectACountedJobToHaveEnded([](FrontRing& ring) {
    if (JobBox job; ring.Take(job)) job.DestroyJob();
  });
}

// The first to find the run empty is sent to the lock. The second waits for the next run.
SCENARIO(OrderRingAWorkerThatWaitsForTheNextRunGetsItWholeAndIsCounted, kSmall) {
  const TimersAllowed spinning;
  FrontRing ring(2);
  Checked<int> data;
  bool took = false;
  OpenAll(ring, true);
  EXPECT(!TakeUnlocked(ring));
  Thread worker([&] { data.Set(1), took = TakeUnlocked(ring); });
  Put(ring), OpenAll(ring, true);
  ring.lease().CatchUp();
  if (ring.lease().drawn() == 1) EXPECT(data.Get() == 1);
  worker.Join();
  ExpectTheRest(ring, took ? 1 : 0);
}

SCENARIO(OrderRingARunThatContinuesIsLengthenedWhileItIsTaken, kSmall) {
  const TimersAllowed spinning;
  FrontRing ring(2);
  Checked<int> data;
  std::uint64_t taken = 0;
  Put(ring), OpenAll(ring, true);
  Thread worker([&] {
    data.Set(1);
    while (taken < 2 && TakeUnlocked(ring)) ++taken;
  });
  Put(ring), OpenAll(ring, true);
  if (ring.lease().drawn() != 0) EXPECT(data.Get() == 1);
  worker.Join();
  ExpectTheRest(ring, taken);
}

void ExpectACellWithSpaceToBeEmpty(bool (*has_space)(const FrontRing&)) {
  FrontRing ring(1);
  Put(ring), OpenAll(ring);
  Thread worker([&] { EXPECT(TakeUnlocked(ring)); });
  ring.lease().CatchUp();
  if (has_space(ring)) Put(ring);
  worker.Join();
  ExpectTheRest(ring, 1);
}

SCENARIO(OrderRingACellIsEmptiedBeforeAPushFillsIt, kSmall) {
  ExpectACellWithSpaceToBeEmpty([](const FrontRing& ring) { return ring.HasSpace(); });
}

SCENARIO(OrderRingACellIsEmptiedBeforeARefillFillsIt, kSmall) {
  ExpectACellWithSpaceToBeEmpty([](const FrontRing& ring) { return ring.Space(1) == 1; });
}

// One thread takes both returned blocks and uses one. The other block reaches the second thread
// through the shelf.
void ExpectABlockToBeFreeBeforeItIsUsedAgain(std::size_t other_shard) {
  using jobpool::detail::TicketMemory;
  TicketMemory memory(2);
  const auto make = [&](int value, std::size_t shard = 0) {
    const TicketMemory::Allocation block = memory.Allocate(512, shard);
    ::new (block.memory) Checked<int>(value);
    return block;
  };
  const auto free = [](TicketMemory::Allocation block, int value) {
    auto* const ticket = static_cast<Checked<int>*>(block.memory);
    EXPECT(ticket->Get() == value);
    std::destroy_at(ticket);
    TicketMemory::Free(block);
  };
  CurrentRules().searching = false;
  const std::array old{make(1), make(2)};
  std::vector<TicketMemory::Allocation> rest{make(0)};
  while (rest.back().shelved) rest.push_back(make(0));
  const Thread freer([&] { free(old[0], 1), free(old[1], 2); });
  Settle();
  CurrentRules().searching = true;
  TicketMemory::Allocation theirs{};
  Thread other([&] { theirs = make(3, other_shard); });
  const TicketMemory::Allocation mine = make(4);
  other.Join();
  CurrentRules().searching = false;
  free(theirs, 3), free(mine, 4);
  for (const TicketMemory::Allocation& block : rest) free(block, 0);
}

SCENARIO(OrderMemoryABlockIsFreedBeforeAnyThreadUsesItAgain, kSmall) {
  ExpectABlockToBeFreeBeforeItIsUsedAgain(0);
}

SCENARIO(OrderMemoryABlockIsFreedBeforeAnotherShardBorrowsIt, kSmall) {
  ExpectABlockToBeFreeBeforeItIsUsedAgain(1);
}

SCENARIO(OrderRefEachOwnerHasLeftBeforeTheLastDeletes, kSmall) {
  using jobpool::detail::Ref;
  struct Shared : jobpool::detail::RefCounted {
    Checked<int> data{1};
  };
  auto mine = Ref<Shared>::Adopt(new Shared);
  Ref<Shared> theirs(*mine);
  const auto leave = [](Ref<Shared> owner) { EXPECT(owner->data.Get() == 1); };
  const Thread other([&] { leave(std::move(theirs)); });
  leave(std::move(mine));
}

SCENARIO(OrderRefEachOwnerInAShardHasLeftBeforeTheLastDeletes, kSmall) {
  struct Shared : jobpool::detail::RefCounted {
    Checked<int> data{1};
    jobpool::detail::ShardedRefs refs{*this, 1};
  };
  auto* const shared = new Shared;
  shared->refs.Add(0), shared->refs.Add(0), shared->DropRef();
  const auto leave = [shared] { EXPECT(shared->data.Get() == 1), shared->refs.Drop(0); };
  const Thread other(leave);
  leave();
}

// A guard of the new round must not take the old round's word to mean that its own is over. Nothing
// was added to the new round, so its JobDone is an error.
SCENARIO(OrderWaitGroupWhoeverSeesANewRoundSeesItsCount, kSmall) {
  jobpool::detail::WaitGroup group;
  const Thread rebooter([&] { group.Open(); });
  if (group.Round() == 1) EXPECT(Throws<std::logic_error>([&] { group.TryAdd(-1, 1); }));
}

}  // namespace
}  // namespace schedules
