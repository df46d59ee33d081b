// The memory orders of the lineup's entries and of the outboxes, each by itself. As in
// orders_of_parts.cpp, the main thread stands for the holder of the lock.
#include <jobpool/detail/offer.hpp>

#include "../checked.hpp"
#include "../scenario.hpp"
#include "queue/lineup_entry.hpp"
#include "state/admission.hpp"
#include "state/backlog.hpp"
#include "state/outboxes.hpp"

namespace schedules {
namespace {

using jobpool::detail::LineupEntry;

// An entry numbered 1, with a job that is ready, and the next, with a job of the same key.
struct TwoEntries {
  TwoEntries() { first.Fill({1, 0}, nullptr); }

  void FillSecond() { second.Fill({2, LineupEntry::kBlocked}, nullptr); }
  // Does as a worker with the first job. Returns whether it has got the second too.
  bool RunFirst() {
    LineupEntry::Claim claim;
    EXPECT(first.Draw(claim));
    first_wrote.Set(1);
    EXPECT(first.End(claim, {}));
    return claim.state.successor() != 0 && second.Unblock(2, claim);
  }

  LineupEntry first;
  LineupEntry second;
  Checked<int> first_wrote;
};

// A worker counts itself in the lease before it draws the entry, and whoever runs the job must
// bring that count to the lock.
SCENARIO(OrderEntryOneWorkerRunsTheNextOfAKeyAndSeesWhatCameBefore, kSmall) {
  TwoEntries entries;
  Checked<int> counted;
  int runs = 0;
  entries.FillSecond();
  EXPECT(entries.first.Link(1));
  const auto run_second = [&] { EXPECT(entries.first_wrote.Get() + counted.Get() == 2), ++runs; };
  Thread one([&] {
    if (entries.RunFirst()) run_second();
  });
  counted.Set(1);
  if (LineupEntry::Claim claim; entries.second.Draw(claim)) run_second();
  one.Join();
  EXPECT(runs == 1);
}

SCENARIO(OrderEntryALinkCarriesTheNextJobOrFindsTheEnd, kSmall) {
  TwoEntries entries;
  Checked<int> second_job;
  const Thread worker([&] {
    LineupEntry::Claim claim;
    EXPECT(entries.first.Draw(claim));
    entries.first_wrote.Set(1);
    EXPECT(entries.first.End(claim, {}));
    if (claim.state.successor() != 0) EXPECT(second_job.Get() == 1);
  });
  second_job.Set(1);
  if (!entries.first.Link(1)) EXPECT(entries.first_wrote.Get() == 1);
}

SCENARIO(OrderEntryAJobHasEndedWhenItIsTooLateToRecall, kSmall) {
  LineupEntry entry;
  Checked<int> data;
  entry.Fill({1, 0}, nullptr);
  bool ended = false;
  Thread worker([&] {
    LineupEntry::Claim claim;
    EXPECT(entry.Draw(claim));
    data.Set(1);
    ended = entry.End(claim, {});
  });
  const bool recalled = entry.Recall();
  if (!recalled) EXPECT(data.Get() == 1);
  worker.Join();
  EXPECT(ended != recalled);
}

// The entry is used again and discarded while its first job, which was recalled, is still running.
SCENARIO(OrderEntryALateEndLeavesItsClaimAsItWas, kSmall) {
  LineupEntry entry;
  LineupEntry::Claim claim;
  entry.Fill({0, LineupEntry::kPlain}, &entry);
  EXPECT(entry.Draw(claim) && entry.Recall());
  entry.Discard();
  EXPECT(!entry.End(claim, {}) && claim.ticket() == nullptr);
}

// A worker's outbox, open on an empty backlog.
class OneOutbox {
 public:
  OneOutbox() {
    SetLeases(kUsualLeases);
    worker_.pool = reinterpret_cast<const jobpool::detail::PoolIdentity*>(this);
    outboxes.Open(worker_, {});
  }
  ~OneOutbox() {
    outboxes.Collect(0, true);
    for (jobpool::detail::TakenJob job; backlog.WithdrawOldest(job);) job.box.DestroyJob();
  }

  // Moving the job into its box writes there, and moving it out reads.
  bool Post() {
    auto job = [state = Checked<int>()] {};
    const auto offer = jobpool::detail::OfferAt<void, decltype(job)>(&job);
    return outboxes.Of(worker_)->Post(worker_, {offer, {}, nullptr, true});
  }

  jobpool::detail::Effects effects;
  jobpool::detail::Backlog backlog{effects, 4, 2};
  jobpool::detail::Admission admission{effects, backlog.schedule(), 2};
  jobpool::detail::Outboxes outboxes{backlog, admission, 2};

 private:
  jobpool::detail::ThreadState worker_;
};

SCENARIO(OrderOutboxAPostIsFoundOnceItsStampIsSeen, kSmall) {
  OneOutbox one;
  const Thread worker([&] { EXPECT(one.Post()); });
  if (!one.outboxes.HasNewPosts()) return;
  one.outboxes.Collect(0, false);
  EXPECT(one.backlog.Queued() == 1);
}

SCENARIO(OrderOutboxAPostThatIsNotFoundSeesWhatWasPublished, kSmall) {
  OneOutbox one;
  Checked<int> flag;
  bool may_read = false;
  Thread worker([&] {
    EXPECT(one.Post());
    if (may_read) EXPECT(flag.Get() == 1);
  });
  flag.Set(1);
  may_read = !one.outboxes.HasNewPostsAndPublish();
  worker.Join();
}

SCENARIO(OrderOutboxABoxIsEmptiedBeforeItIsUsedAgain, kLarge) {
  OneOutbox one;
  while (one.Post()) {
  }
  bool collected = false;
  const Thread worker([&] { WaitUntil([&] { return collected; }), EXPECT(one.Post()); });
  one.outboxes.Collect(0, false);
  collected = true;
}

}  // namespace
}  // namespace schedules
