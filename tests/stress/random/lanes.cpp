// A Caller's use of lanes, keys, time, pauses and Clear.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "stress/expect.hpp"
#include "stress/random/caller.hpp"

namespace jobpool::test {

Place& Caller::AnyPlace() { return round_.places()[dice_.Below(round_.places().size())]; }

// A job that holds a key, or one of a lane's few places, makes no calls of its own. It could wait
// for a job that needs the same, which is a deadlock of the program's making.
void Caller::ChooseConditions(Terms& terms, Record& record) {
  PushOptions& options = terms.options;
  Place& place = *terms.place;
  if (dice_.OneIn(3)) options.priority = dice_.Pick({-1, 1, 2});
  if (dice_.OneIn(6)) options.start_after = ShortDeadline();
  if (dice_.OneIn(8)) options.time_limit = ShortDeadline();
  if (dice_.OneIn(8)) options.label = "a label too long for a small string";
  if (dice_.OneIn(3)) {
    const std::size_t key = dice_.Below(Place::kKeys);
    options.key = key;
    record.turns = &place.turns[key];
  }
  if (place.most_workers == 1) record.turns = place.turns.data();
  if (place.most_workers != kUnlimited) record.place = &place;
  if (record.turns != nullptr || record.place != nullptr) record.acts_on.reset();
}

// The destructor waits for a run in progress, so `runs` needs no lock and outlives every run.
void Caller::RunPeriodic() {
  if (!rules_.schedules || !rules_.loops) return;
  Record unused;
  const Terms terms = ChooseTerms(unused);
  std::uint64_t runs = 0;
  const auto job = [this, &runs](const std::stop_token&) {
    round_.BranchStarted();
    ++runs;
    round_.JobReturned();
  };
  {
    const auto period = std::chrono::microseconds(dice_.Pick({10, 100}));
    Periodic periodic = Every(*terms.place->queue, period, job, terms.options);
    std::this_thread::sleep_for(std::chrono::microseconds(dice_.Below(300)));
    if (dice_.OneIn(4)) RequestStop();
    if (dice_.OneIn(4)) periodic.Cancel();
  }
  EXPECT(runs <= pool_.Stats().succeeded);
}

// Its jobs are one strand, and have all ended once the lane is destroyed.
void Caller::UseOwnLane() {
  if (!rules_.schedules) return;
  std::vector<Record*> records(dice_.Below(5));
  int turns = 0;
  {
    Lane lane(pool_, {.workers = 1, .priority = dice_.Pick({-1, 0, 1})});
    if (dice_.OneIn(3)) lane.Pause();
    const Record* last = nullptr;
    for (Record*& record : records) {
      record = &PlanJob(true);
      record->acts_on.reset();
      record->turns = &turns;
      record->follows = std::exchange(last, record);
      PushOptions options{.key = 1};
      if (dice_.OneIn(4)) options.start_after = std::chrono::hours(1);
      record->accepted = lane.Push(SmallJob(*record), options) == Status::kOk;
    }
    if (dice_.OneIn(4)) lane.Cancel();
  }
  for (const Record* record : records) EXPECT(record->destructions == 1);
}

// Nothing that it does meanwhile can wait, so every pause ends.
void Caller::PauseBriefly() {
  if (!rules_.schedules) return;
  Lane* const lane = AnyPlace().lane;
  lane != nullptr ? lane->Pause() : pool_.Pause();
  std::this_thread::sleep_for(std::chrono::microseconds(dice_.Below(100)));
  ReadGauges();
  lane != nullptr ? lane->Resume() : pool_.Resume();
}

void Caller::Clear() {
  if (!rules_.clears || !dice_.OneIn(3)) return;
  Lane* const lane = AnyPlace().lane;
  const std::size_t cleared = lane != nullptr ? lane->Clear() : pool_.Clear();
  EXPECT(cleared <= pool_.Stats().accepted);
}

void Caller::ActOnLane() {
  const Place& place = AnyPlace();
  if (place.lane == nullptr) return;
  Lane& lane = *place.lane;
  const PoolStats stats = lane.Stats();
  EXPECT(stats.held <= stats.queued && stats.running <= place.most_workers);
  const std::size_t capacity = lane.JobQueue().Capacity();
  if (stats.overflowed == 0 && capacity != kUnlimited) {
    // The queue's bound is exact (P2).
    EXPECT(stats.queued <= capacity + rules_.most_workers);
  }

  if (place.most_workers == 2) lane.Tune(1 + dice_.Below(2));
  if (rules_.closes_lanes && dice_.OneIn(4)) dice_.OneIn(2) ? lane.Close() : lane.Cancel();
  // Only in a lane with a limit can no job be waiting for the caller's.
  if (!IsInside() || place.most_workers != kUnlimited) {
    const Status status = lane.WaitIdle(dice_.OneIn(2) ? ShortDeadline() : Deadline());
    EXPECT(status == Status::kOk || status == Status::kTimeout);
  }
}

}  // namespace jobpool::test
