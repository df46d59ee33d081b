#include "state/backlog.hpp"

#include "fixtures.hpp"

#include <limits>
#include <string_view>
#include <vector>

namespace jobpool::detail {
namespace {

using Tickets = std::vector<const Ticket*>;

struct WithJobs : WithBacklog {
  void QueuePlain() {
    auto job = [] {};
    backlog.Add(OfferAt<void, decltype(job)>(&job), {});
  }
  // Takes and ends up to `most` jobs. A plain job is shown as null.
  Tickets RunJobs(std::size_t most = SIZE_MAX) {
    Tickets ran;
    while (ran.size() < most) {
      TakenJob job;
      if (!backlog.Take(job)) break;
      ran.push_back(job.ticket.get());
      End(job);
    }
    return ran;
  }
  Status NextVerdict() {
    TakenJob job;
    REQUIRE(backlog.Take(job));
    End(job);
    return job.verdict;
  }
};

TEST_CASE_FIXTURE(WithJobs, "A queued job is work, and is counted at each step") {
  QueuePlain();
  CHECK(Recorded() == Effects::kWork);
  LaneState& lane = NewLane();
  Queue(lane);
  CHECK(RecordedAll(Effects::kWork | Effects::kSchedule));
  CHECK(backlog.Waiting() == 2);
  CHECK(RunJobs().size() == 2);
  CHECK(backlog.Queued() == 0);
  const Counters totals = backlog.Totals();
  CHECK((totals.accepted == 2 && totals.taken == 2 && totals.succeeded == 2));
  CHECK((lane.counters().accepted == 1 && lane.counters().succeeded == 1));
  CHECK(backlog.TakenFrom(lane) == 1);
}

TEST_CASE_FIXTURE(WithJobs, "Jobs of one priority go as accepted, wherever they wait") {
  Tickets accepted;
  for (const char kind : std::string_view("sptspptstsp")) {
    if (kind == 'p') QueuePlain();
    accepted.push_back(kind == 'p' ? nullptr : kind == 't' ? &Queue() : &Queue(own));
  }
  CHECK(RunJobs() == accepted);
}

TEST_CASE_FIXTURE(WithJobs, "Priority comes before age, and the job queue has priority 0") {
  const Ticket& low = Queue(own, {.priority = -1});
  CHECK(backlog.Urgency() == -1);
  const Ticket& usual = Queue();
  CHECK(backlog.Urgency() == 0);
  const Ticket& high = Queue(own, {.priority = 1});
  const Ticket& highest = Queue(NewLane({.priority = 2}));
  CHECK(backlog.Outranks(1));
  CHECK_FALSE(backlog.Outranks(2));
  CHECK(RunJobs() == Tickets{&highest, &high, &usual, &low});
}

TEST_CASE_FIXTURE(WithJobs, "A job that is held for its time or its key is not waiting") {
  const Ticket& delayed = Queue(own, {.key = 1, .due = Second(1)});
  CHECK(RecordedAll(Effects::kTimer));
  const Ticket& behind = Queue(own, {.priority = 5, .key = 1});
  CHECK(backlog.Queued() == 2);
  CHECK(backlog.Waiting() == 0);
  CHECK_FALSE(schedule.ReleaseOneDue(Second(0)));
  CHECK(RunJobs().empty());
  CHECK(schedule.ReleaseOneDue(Second(1)));
  CHECK(RunJobs() == Tickets{&delayed, &behind});
}

TEST_CASE_FIXTURE(WithJobs, "A lane at its limit starts no job until a turn ends") {
  LaneState& lane = NewLane({.workers = 1});
  Listener waiter(lane.idle_waiters());
  Queue(lane);
  const Ticket& second = Queue(lane);
  TakenJob first;
  REQUIRE(backlog.Take(first));
  CHECK(backlog.Waiting() == 0);
  CHECK(RunJobs().empty());
  effects.Clear();
  End(first);
  CHECK(RecordedAll(Effects::kWork | Effects::kRoom));
  CHECK_FALSE(waiter.Heard(*this));
  CHECK(RunJobs() == Tickets{&second});
  CHECK(waiter.Heard(*this));
}

TEST_CASE_FIXTURE(WithJobs, "A paused pool has no waiting job, and no ring") {
  const Ticket& ticket = Queue();
  schedule.SetPaused(true);
  CHECK(RecordedAll(Effects::kSchedule | Effects::kNoMoreRoom | Effects::kTimer));
  CHECK(backlog.Waiting() == 0);
  CHECK_FALSE(backlog.AllowsRing());
  CHECK(RunJobs().empty());
  schedule.SetPaused(false);
  CHECK(RecordedAll(Effects::kWork | Effects::kRoom));
  CHECK(backlog.AllowsRing());
  CHECK(RunJobs() == Tickets{&ticket});
}

TEST_CASE_FIXTURE(WithJobs, "Withdrawing a job makes room, and passes on its key at once") {
  Ticket& queued = Queue();
  Ticket& holder = Queue(own, {.key = 1});
  const Ticket& behind = Queue(own, {.key = 1});
  effects.Clear();
  Drop(queued);
  CHECK(Recorded() == Effects::kRoom);
  TakenJob withdrawn;
  backlog.Withdraw(holder, withdrawn);
  CHECK(RecordedAll(Effects::kRoom | Effects::kWork));
  CHECK(RunJobs() == Tickets{&behind});
  End(withdrawn);
}

TEST_CASE_FIXTURE(WithJobs, "A retry keeps its key, and goes behind the jobs accepted meanwhile") {
  const Ticket& retried = Queue(own, {.key = 1, .due = Second(0)});
  const Ticket& behind = Queue(own, {.key = 1});
  schedule.ReleaseOneDue(Second(0));
  TakenJob attempt;
  REQUIRE(backlog.Take(attempt));
  const Ticket& meanwhile = Queue();
  schedule.EndTurn(attempt.turn, {});
  backlog.Requeue(std::move(attempt.ticket), Second(1));
  schedule.ReleaseOneDue(Second(1));
  CHECK(backlog.Totals().retried == 1);
  CHECK(RunJobs(2) == Tickets{&meanwhile, &retried});
  CHECK(RunJobs() == Tickets{&behind});
}

TEST_CASE_FIXTURE(WithJobs, "Clearing closes the ring, so that no worker takes a cleared job") {
  QueuePlain();
  backlog.OpenRing(SIZE_MAX, false);
  REQUIRE(backlog.queue().RingIsOpen());
  backlog.BeginClear(nullptr);
  CHECK_FALSE(backlog.queue().RingIsOpen());
  CHECK(backlog.OldestIsCleared());
}

TEST_CASE_FIXTURE(WithJobs, "Clearing marks only the earlier jobs, and counts those taken") {
  Listener waiter(backlog.clear_waiters());
  QueuePlain();
  const Ticket& queued = Queue();
  const Ticket& scheduled = Queue(own);
  backlog.BeginClear(nullptr);
  CHECK(waiter.Heard(*this));
  CHECK_FALSE(backlog.AllowsRing());
  CHECK((backlog.IsCleared(queued) && backlog.IsCleared(scheduled)));
  CHECK_FALSE(backlog.IsCleared(Queue()));
  CHECK_FALSE(backlog.IsCleared(Queue(own)));
  for (int job = 0; job < 5; ++job) {
    CHECK(NextVerdict() == (job < 3 ? Status::kCancelled : Status::kOk));
  }
  CHECK(backlog.EndClear(nullptr) == 3);
  CHECK(backlog.AllowsRing());
}

TEST_CASE_FIXTURE(WithJobs, "A lane's cleared jobs are found, the delayed ones first") {
  LaneState& lane = NewLane();
  const Ticket& elsewhere = Queue(NewLane());
  const Ticket& lowest = Queue(lane, {.priority = std::numeric_limits<int>::min()});
  const Ticket& holder = Queue(lane, {.key = 1});
  const Ticket& delayed = Queue(lane, {.due = Second(1)});
  const Ticket& behind = Queue(lane, {.key = 1});
  backlog.BeginClear(&lane);
  const Ticket& later = Queue(lane, {.priority = 1});
  Tickets found;
  Backlog::ClearCursor cursor;
  while (Ticket* const cleared = backlog.NextCleared(lane, cursor)) {
    found.push_back(cleared);
    Drop(*cleared);
  }
  CHECK(found == Tickets{&delayed, &holder, &lowest, &behind});
  CHECK(backlog.EndClear(&lane) == 0);
  CHECK_FALSE(backlog.IsCleared(elsewhere));
  CHECK(RunJobs() == Tickets{&later, &elsewhere});
}

TEST_CASE_FIXTURE(WithJobs, "Cancelling clears later jobs too, and gives workers none") {
  Listener waiter(backlog.clear_waiters());
  backlog.BeginCancel();
  CHECK(waiter.Heard(*this));
  CHECK(backlog.IsCleared(Queue()));
  CHECK(backlog.Waiting() == 0);
  CHECK(RunJobs().empty());
  backlog.EndCancel();
  CHECK(backlog.Waiting() == 1);
}

TEST_CASE_FIXTURE(WithJobs, "A job is starved if it is passed over from one look to the next") {
  const Ticket& low = Queue(own, {.priority = -1});
  for (int job = 0; job < 2; ++job) Queue(own, {.priority = 1});
  CHECK_FALSE(backlog.HasStarvedJob());
  RunJobs(1);
  CHECK_FALSE(backlog.HasStarvedJob());
  RunJobs(1);
  CHECK(backlog.HasStarvedJob());
  CHECK(RunJobs() == Tickets{&low});
  CHECK_FALSE(backlog.HasStarvedJob());
}

TEST_CASE_FIXTURE(WithJobs, "A job that was passed over and then dropped is not starved") {
  Ticket& low = Queue(NewLane({.priority = -1}));
  for (int job = 0; job < 2; ++job) Queue();
  RunJobs(1);
  CHECK_FALSE(backlog.HasStarvedJob());
  CHECK(backlog.HasStarvedJob());
  Drop(low);
  CHECK_FALSE(backlog.HasStarvedJob());
}

}  // namespace
}  // namespace jobpool::detail
