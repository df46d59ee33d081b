// jobpool on the loads that need lanes, priorities, keys or rates.
#include <jobpool/jobpool.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <deque>
#include <stdexcept>
#include <vector>

#include "harness/lane_loads.hpp"
#include "pools/jobpool/adapters.hpp"

namespace bench {
namespace {

class OrderingPool : public FixedPool {
 public:
  using FixedPool::FixedPool;

  void PushWithPriority(std::invocable auto job, int priority) {
    pool().JobQueue().Push(job, {.priority = priority});
  }

  void PushWithKey(std::invocable auto job, std::size_t key) {
    pool().JobQueue().Push(job, {.key = key});
  }
};

// Each priority stands for a lane. The lanes themselves are equal in priority and in weight.
class ThreeLanePool : public FixedPool {
 public:
  explicit ThreeLanePool(const Load& load) : FixedPool(load) {
    const jobpool::LaneOptions options{.queue_capacity = load.queue};
    for (int level = 0; level < kPriorityLevels; ++level) lanes_.emplace_back(pool(), options);
  }

  void PushWithPriority(std::invocable auto job, int priority) {
    lanes_[static_cast<std::size_t>(priority - kLowPriority)].Push(job);
  }

 private:
  std::deque<jobpool::Lane> lanes_;
};

// A lane that stays backed up until `end`, because each of its jobs pushes another.
class BusyLane {
 public:
  BusyLane(jobpool::Pool& pool, unsigned weight, std::size_t spin, Clock::time_point end)
      : spin_(spin),
        end_(end),
        lane_(pool, {.queue_capacity = jobpool::kUnlimited, .weight = weight}) {}

  void Push() {
    lane_.Push([this] { Run(); });
  }

  // In `used`, a job has its worker until that worker's next job starts, so the pool's own time is
  // included. `inside` leaves that out.
  Clock::duration used() const { return Clock::duration(used_); }
  Clock::duration inside() const { return Clock::duration(inside_); }

 private:
  void Run() {
    thread_local BusyLane* last_lane = nullptr;
    thread_local Clock::time_point last_start;
    const Clock::time_point now = Clock::now();
    if (last_lane != nullptr) last_lane->used_ += (now - last_start).count();
    last_lane = now < end_ ? this : nullptr;
    if (last_lane == nullptr) return;
    last_start = now;
    Push();
    Spin(spin_);
    inside_ += (Clock::now() - now).count();
  }

  std::size_t spin_;
  Clock::time_point end_;
  std::atomic<Clock::rep> used_{0};
  std::atomic<Clock::rep> inside_{0};
  jobpool::Lane lane_;
};

Figures Weights(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  const auto length = std::chrono::duration<double>(load.seconds);
  const Clock::time_point end = Clock::now() + std::chrono::ceil<Clock::duration>(length);
  BusyLane heavy(pool, 3, load.work.spin, end);
  BusyLane light(pool, 1, load.work.spin * load.size / load.work.ns, end);
  WithWorkersHeld(pool, [&] {
    for (std::size_t job = 0; job < 32 * load.workers; ++job) {
      heavy.Push();
      light.Push();
    }
  });
  const jobpool::PoolStats stats = pool.Stats();
  Require(stats.succeeded == stats.accepted, "the number of jobs that ran");
  return {{"heavy_ms", Milliseconds(heavy.used())},
          {"light_ms", Milliseconds(light.used())},
          {"heavy_inside_ms", Milliseconds(heavy.inside())},
          {"light_inside_ms", Milliseconds(light.inside())}};
}

// Queues every job before any may start, so that all `size` places have jobs at once, and then runs
// them. `push(job, place)` gets the places in a scattered order.
Figures TimeScattered(const Load& load, jobpool::Pool& pool, auto push) {
  if (load.jobs > load.queue) throw std::invalid_argument("the backlog must fit in the queue");
  constexpr std::size_t kPrimeStride = 7919;
  return WarmThenTime(load, [&](Slots& slots, std::size_t jobs) {
    WithWorkersHeld(pool, [&] {
      for (std::size_t job = 0; job < jobs; ++job) {
        push(EmptyJob{slots.At(job)}, job * kPrimeStride % load.size);
      }
    });
  });
}

Figures ManyLanes(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  const jobpool::LaneOptions options{.queue_capacity = load.queue};
  std::deque<jobpool::Lane> lanes;
  while (lanes.size() < load.size) lanes.emplace_back(pool, options);
  return TimeScattered(load, pool, [&](EmptyJob job, std::size_t lane) { lanes[lane].Push(job); });
}

Figures ManyPriorities(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  return TimeScattered(load, pool, [&](EmptyJob job, std::size_t priority) {
    pool.JobQueue().Push(job, {.priority = 1 + static_cast<int>(priority)});
  });
}

// The resident memory of a lane that has run a job. Only a few jobs are queued at a time, so that
// their own memory does not count.
Figures IdleLanes(const Load& load) {
  constexpr std::size_t kJobsAtOnce = 64;
  jobpool::Pool pool(FixedOptions(load));
  Slots slots(load.jobs);
  std::deque<jobpool::Lane> lanes;
  const double kib_before = ProcStatus("RssAnon");
  for (std::size_t job = 0; job < load.jobs; ++job) {
    lanes.emplace_back(pool).Push(EmptyJob{slots.At(job)});
    if (job % kJobsAtOnce == 0) pool.WaitIdle();
  }
  pool.WaitIdle();
  slots.Check();
  return {{"bytes", (ProcStatus("RssAnon") - kib_before) * 1024 / static_cast<double>(load.jobs)}};
}

// "excess" is the most by which the starts so far ever passed rate * time + burst. The time counts
// from before the lane is made: a job reads the clock some time after it was allowed to start, so
// the gap between two jobs' readings proves nothing.
Figures RatedLane(const Load& load) {
  if (load.jobs < 2) throw std::invalid_argument("a rate needs at least two starts");
  const jobpool::Rate rate{.per_second = static_cast<double>(load.size)};
  jobpool::Pool pool(FixedOptions(load));
  Slots slots(load.jobs);
  std::vector<double> seconds(load.jobs);
  const Clock::time_point start = Clock::now();
  jobpool::Lane lane(pool, {.queue_capacity = load.queue, .rate = rate});
  for (std::size_t job = 0; job < load.jobs; ++job) {
    lane.Push([&, job] {
      seconds[job] = Nanoseconds(Clock::now() - start) / 1e9;
      ++*slots.At(job);
    });
  }
  lane.WaitIdle();
  slots.Check();

  std::sort(seconds.begin(), seconds.end());
  double excess = 0;
  for (std::size_t job = 0; job < load.jobs; ++job) {
    const double allowed = rate.per_second * seconds[job] + static_cast<double>(rate.burst);
    excess = std::max(excess, static_cast<double>(job + 1) - allowed);
  }
  return {{"per_second", static_cast<double>(load.jobs - 1) / (seconds.back() - seconds.front())},
          {"excess", excess}};
}

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  return {{"",
           {{kPriorities, Priorities<OrderingPool>},
            {kThreeLanes, Priorities<ThreeLanePool>},
            {kKeys, Keys<OrderingPool>},
            {kUrgent, Urgent<OrderingPool>},
            {kWeights, Weights},
            {kManyLanes, ManyLanes},
            {kManyPriorities, ManyPriorities},
            {kIdleLanes, IdleLanes},
            {kRate, RatedLane}}}};
}

}  // namespace bench
