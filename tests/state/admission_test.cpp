#include "state/admission.hpp"

#include "fixtures.hpp"

#include <deque>

namespace jobpool::detail {
namespace {

struct WithAdmission : WithBacklog {
  using State = Pusher::State;

  static constexpr std::size_t kPlaces = 16;
  static constexpr Load kFull{.job_queue = kPlaces};

  WithAdmission() : WithBacklog(kPlaces) {}

  // Each pusher blocks a second after the last.
  Pusher& Block(LaneState& lane, int priority = 0) {
    Pusher& pusher = pushers.emplace_back(lane);
    pusher.priority = priority;
    pusher.sleeper.asleep = true;
    const os::Time now = Second(static_cast<int>(pushers.size()));
    patience = admission.Block(pusher, kFull, 0, now) - now;
    return pusher;
  }
  Pusher& BlockImpatient(LaneState& lane, int priority = 0) {
    Pusher& pusher = Block(lane, priority);
    admission.EndPatience(pusher);
    return pusher;
  }
  Sleepers Grant(const Load& load, const Rivals& rivals = {}) {
    admission.Grant(load, rivals);
    return Woken();
  }

  Admission admission{effects, schedule, 2};
  std::deque<Pusher> pushers;
  // That of the last pusher to block.
  os::Duration patience{};
};

TEST_CASE_FIXTURE(WithAdmission, "A lane's room is its places and the workers that it may use") {
  LaneState& lane = NewLane({.workers = 2, .queue_capacity = 3});
  CHECK(admission.Room(own, {.unused_workers = 4, .job_queue = 5}) == kPlaces - 1);
  CHECK(admission.PlainRoom(4, 5) == kPlaces - 1);
  CHECK(admission.Room(lane, {.unused_workers = 4}) == 5);
  CHECK(admission.Room(lane, {.unused_workers = 4, .job_queue = 3}) == 4);
  CHECK(admission.Room(lane, {.unused_workers = 4, .startable = 4}) == 3);
  schedule.SetPaused(lane, true);
  CHECK(admission.Room(lane, {.unused_workers = 4}) == 3);
}

TEST_CASE_FIXTURE(WithAdmission, "A job that would be held cannot use a worker's place") {
  LaneState& lane = NewLane({.queue_capacity = 1});
  Queue(lane, {.key = 1, .due = Second(1)});
  const Load load{.unused_workers = 1};
  CHECK_FALSE(admission.HasRoomForHeldJob(lane, load));
  Pusher pusher(lane);
  pusher.key = 2;
  CHECK(admission.HasRoomFor(pusher, load));
  pusher.key = 1;
  CHECK_FALSE(admission.HasRoomFor(pusher, load));
  pusher.key.reset();
  pusher.awaits_input = true;
  CHECK_FALSE(admission.HasRoomFor(pusher, load));
}

TEST_CASE_FIXTURE(WithAdmission, "A permit keeps one place until it is destroyed") {
  {
    Pusher pusher(own);
    Admission::Permit first = admission.Reserve(pusher);
    const Admission::Permit moved = std::move(first);
    CHECK(moved.valid());
    CHECK_FALSE(first.valid());
    CHECK(admission.Room(own, {}) == kPlaces - 1);
    CHECK(admission.PlainRoom(0, 0) == kPlaces - 1);
    CHECK(Recorded() == 0);
  }
  CHECK(Recorded() == Effects::kRoom);
  CHECK(admission.Room(own, {}) == kPlaces);
  CHECK(admission.reserved() == 0);
}

TEST_CASE_FIXTURE(WithAdmission, "Room goes to pushers by priority and then by age") {
  for (const int priority : {0, 1, -1, 1, 0}) BlockImpatient(own, priority);
  CHECK(Grant(kFull).empty());
  CHECK(Grant({.job_queue = kPlaces - 4}) == Sleepers{&pushers[1].sleeper, &pushers[3].sleeper,
                                                      &pushers[0].sleeper, &pushers[4].sleeper});
  CHECK(pushers[1].state == State::kGranted);
  CHECK(admission.reserved() == 4);
  CHECK(admission.blocked() == 1);

  // The permit is not used, so its place goes to the last pusher.
  CHECK(admission.Unblock(pushers[1]).valid());
  CHECK(Grant({.job_queue = kPlaces - 4}) == Sleepers{&pushers[2].sleeper});
}

TEST_CASE_FIXTURE(WithAdmission, "One grant wakes only a few pushers") {
  for (std::size_t count = 0; count <= tuning::kWakesPerLock; ++count) BlockImpatient(own);
  CHECK(Grant({}).size() == tuning::kWakesPerLock);
  CHECK(Grant({}).size() == 1);
}

TEST_CASE_FIXTURE(WithAdmission, "A patient pusher waits for half of the queue") {
  const Pusher& pusher = Block(own);
  CHECK(Recorded() == Effects::kLease);
  CHECK(patience == tuning::kPusherPatience);
  CHECK_FALSE(admission.WantsNextWorker());
  CHECK(admission.JobsUntilGrant(own, {.job_queue = kPlaces - 1}) == kPlaces / 2 - 1);
  CHECK(Grant({.job_queue = kPlaces / 2 + 1}).empty());
  CHECK(Grant({.job_queue = kPlaces / 2}) == Sleepers{&pusher.sleeper});
}

TEST_CASE_FIXTURE(WithAdmission, "Once patience has ended, pushers take any room") {
  LaneState& lane = NewLane({.queue_capacity = kPlaces});
  for (std::size_t job = 1; job < kPlaces; ++job) Queue(lane);
  Block(lane);
  Block(own);
  const Load load{.job_queue = kPlaces - 1, .startable = kPlaces - 1};
  admission.Review(lane);
  CHECK(Grant(load).empty());
  effects.Clear();
  admission.EndAllPatience();
  CHECK(Recorded() == Effects::kRoom);
  CHECK(admission.WantsNextWorker());
  CHECK(Grant(load) == Sleepers{&pushers[0].sleeper, &pushers[1].sleeper});
  CHECK_FALSE(admission.WantsNextWorker());
}

TEST_CASE_FIXTURE(WithAdmission, "A pusher that outranks a queued job has no patience") {
  Block(own, 1);
  CHECK(patience == os::Duration::zero());
  LaneState& lane = NewLane({.queue_capacity = kPlaces});
  Queue(lane, {.priority = -2});
  Block(lane, -2);
  CHECK(patience == tuning::kPusherPatience);
  Block(lane, -1);
  CHECK(patience == os::Duration::zero());
}

TEST_CASE_FIXTURE(WithAdmission, "A new push leaves the last place to a more urgent pusher") {
  const Pusher& patient = Block(own);
  const Load one_place{.job_queue = kPlaces - 1};
  Pusher newcomer(own);
  CHECK(admission.HasRoomFor(newcomer, one_place));
  newcomer.priority = -1;
  CHECK_FALSE(admission.HasRoomFor(newcomer, one_place));
  CHECK(Grant(one_place) == Sleepers{&patient.sleeper});
}

TEST_CASE_FIXTURE(WithAdmission, "A pusher that gives up or is dismissed gets no permit") {
  Pusher& leaver = BlockImpatient(own);
  Pusher& dismissed = Block(own);
  const Pusher& elsewhere = Block(NewLane());
  effects.Clear();
  CHECK_FALSE(admission.Unblock(leaver).valid());
  CHECK(Recorded() == Effects::kRoom);
  CHECK_FALSE(admission.WantsNextWorker());
  admission.Dismiss(own);
  CHECK(Woken() == Sleepers{&dismissed.sleeper});
  CHECK(dismissed.state == State::kDismissed);
  CHECK_FALSE(admission.Unblock(dismissed).valid());
  CHECK(elsewhere.state == State::kBlocked);
  CHECK(admission.blocked() == 1);
}

TEST_CASE_FIXTURE(WithAdmission, "Lanes that lack only a worker get one by priority and age") {
  for (const int priority : {0, 1, 0}) BlockImpatient(NewLane({.queue_capacity = 0}), priority);
  CHECK(Grant({}).empty());
  CHECK(admission.WantsNextWorker());
  CHECK(Grant({.unused_workers = 1}) == Sleepers{&pushers[1].sleeper});
  CHECK(Grant({.unused_workers = 2}) == Sleepers{&pushers[0].sleeper});
  CHECK(Grant({.unused_workers = 3}) == Sleepers{&pushers[2].sleeper});
}

TEST_CASE_FIXTURE(WithAdmission, "A worker that may steal a fork adds no place") {
  const Pusher& pusher = BlockImpatient(NewLane({.queue_capacity = 0}));
  CHECK(Grant({.unused_workers = 1}, {.deques = 1}).empty());
  CHECK(Grant({.unused_workers = 2}, {.deques = 1}) == Sleepers{&pusher.sleeper});
}

TEST_CASE_FIXTURE(WithAdmission, "A lane with no queue is starved only by more urgent jobs") {
  const Pusher& pusher = BlockImpatient(NewLane({.queue_capacity = 0}));
  const Load between_jobs{.unused_workers = 1, .job_queue = 5};
  CHECK(Grant(between_jobs, {.urgency = 1}).empty());
  CHECK(Grant(between_jobs, {.urgency = 0}) == Sleepers{&pusher.sleeper});
  CHECK(pusher.state == State::kGrantedPastBound);
}

// Admission is not told that the lanes are resumed, so a lane gets room only if it is looked at.
TEST_CASE_FIXTURE(WithAdmission, "A thousand paused lanes are not looked at until they change") {
  for (int count = 0; count < 1000; ++count) {
    LaneState& lane = NewLane({.queue_capacity = 0});
    schedule.SetPaused(lane, true);
    BlockImpatient(lane);
  }
  const Load idle{.unused_workers = 4};
  CHECK(Grant(idle).empty());
  CHECK_FALSE(admission.WantsNextWorker());
  for (const Pusher& pusher : pushers) schedule.SetPaused(pusher.lane, false);
  CHECK(Grant(idle).empty());
  admission.Review(pushers[500].lane);
  CHECK(Grant(idle) == Sleepers{&pushers[500].sleeper});
}

TEST_CASE_FIXTURE(WithAdmission, "One pusher passes the bound for each turnover of a full queue") {
  Block(own);
  Block(own);
  for (std::size_t turnover = 1; turnover <= 2; ++turnover) {
    admission.NoteOverflow(own, kFull, turnover * kPlaces - 1, true);
    CHECK(Grant(kFull).empty());
    effects.Clear();
    admission.NoteOverflow(own, kFull, turnover * kPlaces, true);
    CHECK(Recorded() == Effects::kRoom);
    CHECK(Grant(kFull) == Sleepers{&pushers[turnover - 1].sleeper});
    CHECK(pushers[turnover - 1].state == State::kGrantedPastBound);
  }
}

}  // namespace
}  // namespace jobpool::detail
