// Each lease is raced with each call that has to take it back or look through it. The rig checks
// that every job ends once, and that the books and the bounds hold at each unlock.
#include "../heap.hpp"
#include "../rig.hpp"

#include <array>
#include <cstdint>
#include <new>
#include <optional>
#include <vector>

namespace schedules {
namespace {

enum class Leased {
  kRing,      // Plain jobs.
  kFutures,   // These three are in the lineup.
  kKeys,      //
  kLanes,     //
  kOutboxes,  // Each job pushes one, and submits one that it waits for.
  kWindow,    // A thread outside goes on pushing jobs with keys.
};

// Three workers that are about to go through a backlog of that kind. On 8 CPUs they are enough to
// wait for the next run of a lease.
class LeaseRace {
 public:
  static constexpr std::size_t kWorkers = 3;
  static constexpr std::size_t kBacklog = 6;

  explicit LeaseRace(Leased kind, std::size_t capacity = 16)
      : kind_(kind), rig_(kWorkers, capacity) {
    if (kind == Leased::kLanes) lane_.emplace(*rig_, jobpool::LaneOptions{.queue_capacity = 16});
    rig_.Occupy(kWorkers, gate_);
    for (std::size_t job = 0; job < kBacklog; ++job) PushOne();
  }
  ~LeaseRace() { End(); }

  void Begin() {
    gate_.CountDown();
    if (kind_ == Leased::kWindow) {
      pusher_.emplace([this] { PushOne(), PushOne(), PushOne(), PushOne(); });
    }
    const std::size_t lead = Staleness(4);
    WaitUntil([&] { return started >= lead; });
  }
  void End() {
    pusher_.reset();
    rig_->WaitIdle();
  }

  // Keys are pushed by one thread at a time, so that their order is known.
  void PushOne() {
    const std::size_t number = pushes_++;
    const bool keyed = kind_ == Leased::kKeys || kind_ == Leased::kWindow;
    const auto body = [this, number, keyed] {
      if (keyed) EXPECT(latest_[number % 3].Get() <= number);
      if (keyed) latest_[number % 3].Set(number);
      Run(kind_ == Leased::kOutboxes);
    };
    if (kind_ == Leased::kFutures) return Submit(rig_->JobQueue(), body, {});
    if (kind_ == Leased::kLanes && number % 2 == 0) return Submit(lane_->JobQueue(), body, {});
    Push(body, {.key = keyed ? std::optional<std::uint64_t>(number % 3) : std::nullopt});
  }
  void Push(const std::function<void()>& body, const jobpool::PushOptions& options = {}) {
    try {
      accepted += rig_.Push(body, options) == Status::kOk ? 1U : 0U;
    } catch (const std::bad_alloc&) {
      rig_.has_other_jobs = true;
    }
  }
  Rig& rig() { return rig_; }

  // These leave out the jobs that held the workers. Only `accepted` counts one that its waiter
  // runs.
  std::size_t accepted = 0;
  std::size_t started = 0;
  std::size_t running = 0;
  // It is called as each job that is counted starts.
  std::function<void()> on_start = [] {};

 private:
  void Run(bool pushes) {
    ++started, ++running;
    on_start();
    Step();
    if (pushes) {
      Push([this] { Run(false); });
      const jobpool::Future<int> future = rig_->Submit(rig_.Job());
      accepted += future.Wait() == Status::kOk ? 1U : 0U;
    }
    --running;
  }
  void Submit(jobpool::JobQueue& queue, const std::function<void()>& body,
              const jobpool::PushOptions& options) {
    auto job = rig_.Job(body);
    const Record& record = job.record();
    futures_.push_back(queue.Submit(std::move(job), options));
    accepted += record.accepted ? 1U : 0U;
  }

  const Leased kind_;
  Latch gate_;
  std::size_t pushes_ = 0;
  std::array<Checked<std::size_t>, 3> latest_;
  Rig rig_;
  std::optional<jobpool::Lane> lane_;
  std::vector<jobpool::Future<int>> futures_;
  std::optional<Thread> pusher_;
};

// A worker that had taken a job already may yet start it.
void ExpectNoMoreStartsThanWorkers(LeaseRace& race) {
  const std::size_t most = race.started - race.running + LeaseRace::kWorkers;
  race.on_start = [&race, most] { EXPECT(race.started <= most); };
}

void RaceWithCancel(Leased kind) {
  LeaseRace race(kind);
  race.Begin();
  race.rig()->Cancel();
  ExpectNoMoreStartsThanWorkers(race);
}

void RaceWithClear(Leased kind) {
  LeaseRace race(kind);
  race.Begin();
  const std::size_t cleared = race.rig()->Clear();
  if (kind != Leased::kOutboxes && kind != Leased::kWindow) ExpectNoMoreStartsThanWorkers(race);
  race.End();
  EXPECT(static_cast<std::size_t>(race.rig().Dropped()) == cleared);
}

void RaceWithPause(Leased kind) {
  LeaseRace race(kind);
  race.Begin();
  race.rig()->Pause();
  ExpectNoMoreStartsThanWorkers(race);
  Settle();
  const jobpool::PoolStats stats = race.rig()->Stats();
  EXPECT(stats.running == race.running && stats.held == stats.queued);
  race.on_start = [] {};
  race.rig()->Resume();
  race.End();
  EXPECT(race.rig()->Stats().succeeded == race.accepted + LeaseRace::kWorkers);
}

// Each worker may start the job that it had taken. Any later job runs alone.
void RaceWithTune(Leased kind) {
  LeaseRace race(kind);
  race.Begin();
  race.rig()->Tune(1);
  race.on_start = [&race, taken = race.started - race.running + LeaseRace::kWorkers] {
    EXPECT(race.started <= taken || race.running == 1);
  };
}

void RaceWithStats(Leased kind) {
  LeaseRace race(kind);
  race.Begin();
  for (int look = 0; look < 3; ++look) {
    const std::size_t accepted = race.accepted + LeaseRace::kWorkers;
    const auto started = static_cast<std::uint64_t>(race.rig().Ran());
    DeliverStores();
    const jobpool::PoolStats stats = race.rig()->Stats();
    const std::uint64_t under_way = stats.accepted - stats.succeeded - stats.queued;
    EXPECT(stats.accepted >= accepted && stats.accepted - stats.queued >= started);
    EXPECT(stats.succeeded + race.running <= static_cast<std::uint64_t>(race.rig().Ran()));
    EXPECT(under_way >= stats.running);
    EXPECT(under_way <= stats.running * (kind == Leased::kOutboxes ? 2 : 1));
  }
}

// The queue is full, so the scheduler reports a hang unless the pusher hears of the room.
void RaceWithABlockedPusher(Leased kind) {
  LeaseRace race(kind, LeaseRace::kBacklog);
  const TimersAllowed patience;
  const Thread pusher([&] {
    for (int job = 0; job < 4; ++job) race.Push([] {});
  });
  Settle();
  race.Begin();
}

void RaceWithAFailedAllocation(Leased kind) {
  LeaseRace race(kind);
  const MemoryShortage shortage;
  race.Begin();
  race.End();
  EXPECT(race.rig()->Stats().succeeded == race.accepted + LeaseRace::kWorkers);
}

#define RACES(kind)                                                                        \
  SCENARIO(Lease##kind##RacesCancel, kLarge) { RaceWithCancel(Leased::k##kind); }          \
  SCENARIO(Lease##kind##RacesClear, kLarge) { RaceWithClear(Leased::k##kind); }            \
  SCENARIO(Lease##kind##RacesPause, kLarge) { RaceWithPause(Leased::k##kind); }            \
  SCENARIO(Lease##kind##RacesTune, kLarge) { RaceWithTune(Leased::k##kind); }              \
  SCENARIO(Lease##kind##RacesStats, kLarge) { RaceWithStats(Leased::k##kind); }            \
  SCENARIO(Lease##kind##RacesAPusher, kLarge) { RaceWithABlockedPusher(Leased::k##kind); } \
  SCENARIO(Lease##kind##RacesAShortage, kLarge) { RaceWithAFailedAllocation(Leased::k##kind); }

RACES(Ring)
RACES(Futures)
RACES(Keys)
RACES(Lanes)
RACES(Outboxes)
RACES(Window)

}  // namespace
}  // namespace schedules
