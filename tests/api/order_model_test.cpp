// Compares the order in which one worker starts jobs with a sequential model, for seeded random
// calls. Each job waits for leave to end, so between two jobs the test alone changes the pool,
// though it may have the running job push for it.
//
// Lanes of equal priority share by time, which the model does not know. So it names the jobs that
// may be next, one for each such lane, and follows the pool's choice.
#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "api/fixtures.hpp"
#include "stress/dice.hpp"

namespace jobpool::test {
namespace {

// Lane 0 is the pool's own queue.
constexpr std::size_t kModelLanes = 4;

struct ModelJob {
  int id = 0;
  std::size_t lane = 0;
  int priority = 0;
  std::optional<std::uint64_t> key{};
  bool delayed = false;  // by an hour
  std::size_t cost = 0;
};

struct OrderModel {
  bool MayStart(const ModelJob& job) const {
    const auto is_ahead = [&](const ModelJob& other) {
      return job.key && other.key == job.key && other.lane == job.lane && other.id < job.id;
    };
    return !pool_paused && !paused.at(job.lane) && !job.delayed &&
           !(running && is_ahead(*running)) && std::ranges::none_of(queued, is_ahead);
  }

  // Each lane offers the oldest of its most urgent jobs that may start. These are the most urgent
  // offers.
  Ints Candidates() const {
    std::map<std::size_t, ModelJob> offers;
    for (const ModelJob& job : queued) {
      if (!MayStart(job)) continue;
      ModelJob& offer = offers.try_emplace(job.lane, job).first->second;
      if (job.priority > offer.priority) offer = job;
    }
    std::map<int, Ints> by_urgency;
    for (const auto& [lane, job] : offers) {
      const LaneOptions& options = lanes.at(lane);
      by_urgency[options.local_priorities ? options.priority : job.priority].push_back(job.id);
    }
    return by_urgency.empty() ? Ints() : by_urgency.rbegin()->second;
  }

  std::size_t Sum(const std::function<std::size_t(const ModelJob&)>& of_job) const {
    std::size_t sum = running ? of_job(*running) : 0;
    for (const ModelJob& job : queued) sum += of_job(job);
    return sum;
  }
  std::size_t Cost() const { return Sum(&ModelJob::cost); }

  // The cost_capacity of lane 0 is the whole pool's.
  bool Fits(const ModelJob& job) const {
    const LaneOptions& options = lanes.at(job.lane);
    const auto in_lane = [&](const ModelJob& other) {
      return other.lane == job.lane ? other.cost : 0;
    };
    const auto in_key = [&](const ModelJob& other) {
      return other.lane == job.lane && other.key == job.key ? 1U : 0U;
    };
    return Cost() + job.cost <= lanes[0].cost_capacity &&
           Sum(in_lane) + job.cost <= options.cost_capacity &&
           (!job.key || Sum(in_key) < options.max_per_key);
  }

  std::size_t Drop(const std::function<bool(const ModelJob&)>& which) {
    const std::size_t count = std::erase_if(queued, which);
    dropped += count;
    return count;
  }

  std::array<LaneOptions, kModelLanes> lanes;
  std::vector<ModelJob> queued;  // in the order accepted
  std::optional<ModelJob> running;
  std::array<bool, kModelLanes> paused{};
  bool pool_paused = false;
  std::size_t dropped = 0;
};

// Makes each call on both the pool and the model.
class ModelledPool {
 public:
  explicit ModelledPool(std::uint64_t seed)
      : dice_(seed),
        model_(DrawModel()),
        pool_({.workers = 1,
               .cost_capacity = model_.lanes[0].cost_capacity,
               .max_per_key = model_.lanes[0].max_per_key}) {
    for (std::size_t lane = 1; lane < kModelLanes; ++lane)
      lanes_.emplace_back(pool_, model_.lanes.at(lane));
  }
  // After a failure, jobs may be left.
  ~ModelledPool() {
    pool_.Cancel();
    turns_.FreeAll();
  }

  void Play() {
    for (int step = 0; step < 150; ++step) {
      Act();
      FollowStart();
      CheckGauges();
    }
    model_.Drop([](const ModelJob& job) { return job.delayed; });
    model_.paused = {};
    model_.pool_paused = false;
    // An idle worker could start a job while Close is still dropping those ahead of better ones.
    if (!model_.running) return;
    pool_.Close();
    while (model_.running) {
      EndRunningJob();
      FollowStart();
    }
    CHECK(pool_.Release() == Status::kOk);
    CHECK(model_.queued.empty());
    CheckGauges();
  }

 private:
  // Lets the test learn of each start, and choose when each job ends.
  class Turns {
   public:
    void Run(int id) {
      std::unique_lock lock(mutex_);
      started_ = id;
      changed_.notify_all();
      for (;;) {
        changed_.wait(lock, [&] { return started_ != id || free_ || errand_; });
        if (!errand_) return;
        std::exchange(errand_, nullptr)();
        changed_.notify_all();
      }
    }
    // Has the running job call `errand`, and waits for that.
    void CallInside(std::function<void()> errand) {
      std::unique_lock lock(mutex_);
      errand_ = std::move(errand);
      changed_.notify_all();
      changed_.wait(lock, [&] { return !errand_; });
    }
    int AwaitStart() {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, 60s, [&] { return started_ != kNone; });
      return started_;
    }
    void End() {
      const std::lock_guard lock(mutex_);
      started_ = kNone;
      changed_.notify_all();
    }
    void FreeAll() {
      const std::lock_guard lock(mutex_);
      free_ = true;
      changed_.notify_all();
    }

   private:
    static constexpr int kNone = -1;

    std::mutex mutex_;
    std::condition_variable changed_;
    int started_ = kNone;
    bool free_ = false;
    std::function<void()> errand_;
  };

  OrderModel DrawModel() {
    OrderModel model;
    for (std::size_t lane = 0; lane < kModelLanes; ++lane) {
      LaneOptions& options = model.lanes.at(lane);
      if (is_bounded_) options.cost_capacity = dice_.Pick<std::size_t>({10, 30, kUnlimited});
      if (is_bounded_) options.max_per_key = dice_.Pick<std::size_t>({1, 2, kUnlimited});
      if (lane == 0) continue;
      options.priority = dice_.Pick({-1, 0, 0, 1});
      options.weight = dice_.Pick({1U, 5U});
      options.local_priorities = dice_.OneIn(3);
    }
    return model;
  }

  void Act() {
    const std::size_t lane = dice_.Below(kModelLanes);
    const std::size_t choice = dice_.Below(40);
    if (choice < 4 && model_.running) return PushFromBothSides();
    if (choice < 20) return Push(dice_.OneIn(3) ? 0 : lane);
    if (choice < 31) return EndRunningJob();
    if (choice < 36) return SetPaused(lane, dice_.OneIn(3));
    if (choice < 39) return CancelOne();
    Clear(lane);
  }

  // Nothing looks at the pool between these, so the running job's may stay in its outbox.
  void PushFromBothSides() {
    for (std::size_t left = 2 + dice_.Below(5); left != 0; --left) {
      const auto push = [this] { dice_.OneIn(6) ? Push(0) : Push(0, {}); };
      dice_.OneIn(4) ? push() : turns_.CallInside(push);
    }
  }

  void Push(std::size_t lane) {
    if (is_plain_) return Push(0, {});
    PushOptions options{.priority = dice_.Pick({-1, 0, 0, 0, 1, 2})};
    if (dice_.OneIn(2)) options.key = dice_.Below(2);
    if (dice_.OneIn(20)) options.start_after = kDistant;
    if (dice_.OneIn(2)) options.cost = dice_.Below(12);
    if (is_bounded_) options.wait = 0s;
    Push(lane, options);
  }

  void Push(std::size_t lane, const PushOptions& options) {
    const int id = next_id_++;
    const ModelJob modelled{id,
                            lane,
                            model_.lanes.at(lane).priority + options.priority,
                            options.key,
                            options.start_after.has_value(),
                            options.cost};
    const bool fits = model_.Fits(modelled);
    if (fits) model_.queued.push_back(modelled);
    JobQueue& queue = lane == 0 ? pool_.JobQueue() : lanes_[lane - 1].JobQueue();
    const auto job = [this, id] { turns_.Run(id); };
    if (fits && dice_.OneIn(2)) {
      futures_[id] = queue.Submit(job, options);
    } else {
      CHECK(queue.Push(job, options) == (fits ? Status::kOk : Status::kFull));
    }
  }

  void EndRunningJob() {
    if (!model_.running) return;
    model_.running.reset();
    turns_.End();
    ++ended_;
    while (pool_.Stats().succeeded != ended_) std::this_thread::yield();
  }

  void SetPaused(std::size_t lane, bool paused) {
    (lane == 0 ? model_.pool_paused : model_.paused.at(lane)) = paused;
    if (lane == 0) return paused ? pool_.Pause() : pool_.Resume();
    paused ? lanes_[lane - 1].Pause() : lanes_[lane - 1].Resume();
  }

  void CancelOne() {
    if (model_.queued.empty()) return;
    const int id = model_.queued[dice_.Below(model_.queued.size())].id;
    if (!futures_.contains(id)) return;
    CHECK(futures_[id].Cancel());
    model_.Drop([id](const ModelJob& job) { return job.id == id; });
  }

  void Clear(std::size_t lane) {
    const std::size_t expected =
        model_.Drop([lane](const ModelJob& job) { return lane == 0 || job.lane == lane; });
    CHECK((lane == 0 ? pool_.Clear() : lanes_[lane - 1].Clear()) == expected);
  }

  void FollowStart() {
    if (model_.running) return;
    const Ints candidates = model_.Candidates();
    if (candidates.empty()) return;
    const int started = turns_.AwaitStart();
    CAPTURE(started);
    CAPTURE(candidates.front());
    REQUIRE(std::ranges::count(candidates, started) == 1);
    const auto job = std::ranges::find(model_.queued, started, &ModelJob::id);
    model_.running = *job;
    model_.queued.erase(job);
  }

  void CheckGauges() const {
    const auto is_held = [this](const ModelJob& job) { return !model_.MayStart(job); };
    const PoolStats stats = pool_.Stats();
    REQUIRE(stats.queued == model_.queued.size());
    REQUIRE(stats.held == std::ranges::count_if(model_.queued, is_held));
    REQUIRE(stats.cost == model_.Cost());
    REQUIRE(stats.dropped == model_.dropped);
  }

  Dice dice_;
  // No job has options, as in most programs. An outbox then stays open for longer.
  const bool is_plain_ = dice_.OneIn(4);
  const bool is_bounded_ = dice_.OneIn(2);
  OrderModel model_;
  Turns turns_;
  std::map<int, Future<void>> futures_;
  int next_id_ = 0;
  std::uint64_t ended_ = 0;
  Pool pool_;
  std::deque<Lane> lanes_;
};

TEST_CASE("P2, P13, P14, P15: one worker accepts and starts jobs as a sequential model does") {
  for (const int seed : Iota(Rounds(150))) {
    CAPTURE(seed);
    ModelledPool(static_cast<std::uint64_t>(seed)).Play();
  }
}

}  // namespace
}  // namespace jobpool::test
