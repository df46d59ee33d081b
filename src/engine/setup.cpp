// How an engine and its lanes get their settings, at first and through Tune and Pause.
#include "engine/engine.hpp"
#include "engine/shedder.hpp"

#include <memory>

namespace jobpool::detail {

Engine::Engine(Options& options, DispatcherMain main)
    : config_(options),
      identity_(*this),
      dispatcher_main_(main),
      test_time_(options.clock != nullptr ? Ref<TestTime>(TestTime::Of(*options.clock))
                                          : Ref<TestTime>()),
      hooks_(options, config_.name),
      recent_limit_(options.workers),
      ticket_memory_(config_.shards),
      sharded_refs_(*this, config_.shards),
      workers_(effects_, {.limit = options.workers,
                          .cpus = config_.cpus,
                          .floor = config_.min_workers.value_or(SIZE_MAX),
                          .idle_ones_retire = config_.IdleWorkersRetire()}),
      fork_board_(effects_),
      backlog_(effects_, options.queue_capacity, config_.cpus,
               test_time() != nullptr ? test_time_->pool_clock() : PoolClock()),
      lifecycle_(effects_),
      admission_(effects_, backlog_.schedule(), config_.cpus, options.cost_capacity),
      leases_({effects_, lifecycle_, workers_, backlog_, admission_, fork_board_}, mutex_,
              identity_, config_.cpus),
      timers_(effects_) {
  SetUp(LaneOrOwn(nullptr),
        {.max_per_key = options.max_per_key, .target_wait = options.target_wait});
}

void Engine::SetUp(LaneState& lane, const LaneOptions& options) {
  const bool sheds = options.target_wait.count() != 0;
  lane.needs_extras = sheds || pool_clock().IsForTests();
  if (!sheds && options.cost_capacity == kUnlimited && options.max_per_key == kUnlimited) return;
  lane.limits =
      std::make_unique<LaneLimits>(LaneLimits{{options.cost_capacity},
                                              options.max_per_key,
                                              Shedder::Make(*this, lane, options.target_wait)});
}

void Engine::Tune(std::size_t workers) {
  workers_.SetLimit(workers);
  recent_limit_.Store<os::kRelaxed>(workers);
  schedule().watches().Fire(Subject::Pool());
  // The limit is a part of each lane's bound on tasks.
  for (LaneState* lane = schedule().FirstLane(); lane != nullptr && admission_.blocked() != 0;
       lane = Schedule::LaneAfter(*lane)) {
    admission_.Review(*lane);
  }
}

void Engine::SetPaused(bool paused) {
  if (lifecycle_.IsOpen()) schedule().SetPaused(paused);
}

void Engine::SetPaused(LaneState& lane, bool paused) {
  if (!lifecycle_.IsClosed(lane)) schedule().SetPaused(lane, paused);
}

}  // namespace jobpool::detail
