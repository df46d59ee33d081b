#include "engine/engine.hpp"

#include <os/lock.hpp>

#include "engine/door.hpp"
#include "engine/waking.hpp"
#include "job/inside.hpp"
#include "policy/tuning.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

Engine::Engine(Options& options, DispatcherMain dispatcher_main)
    : config_(options),
      dispatcher_main_(dispatcher_main),
      hooks_(options, config_.name),
      recent_limit_(options.workers),
      queue_(config_.cpus),
      workers_{.limit = options.workers},
      worker_spin_(tuning::kSpin, config_.cpus),
      pusher_spin_(tuning::kSpin, config_.cpus),
      waiter_spin_(tuning::kSpin, config_.cpus) {}

void Engine::Report(std::exception_ptr error) {
  const Ref<Engine> keep(*this);  // The hook may destroy the Pool.
  {
    const Door door(*this);
    if (!door.InForkedChild() && phase_ != Phase::kOpening && phase_ < Phase::kJoining) {
      ++in_place_;
      {
        const os::Unlocked unlocked(mutex_);
        const Inside inside(identity_);
        hooks_.Error(std::exchange(error, nullptr));
      }
      --in_place_;
      AnnounceProgress();
      return;
    }
  }
  PrintError(config_.name, error);
}

PoolStats Engine::Stats() const {
  return {.limit = workers_.limit,
          .threads = workers_.threads,
          .running = workers_.busy,
          .queued = queue_.Size(),
          .waiting = pushers_.Size(),
          .accepted = counters_.accepted,
          .refused = counters_.refused,
          .succeeded = counters_.succeeded + queue_.TakenWithoutLock(),
          .failed = counters_.failed,
          .dropped = counters_.dropped,
          .overflowed = counters_.overflowed,
          .dispatched = counters_.dispatched};
}

std::size_t Engine::Floor() const {
  return std::min(config_.min_workers.value_or(SIZE_MAX), workers_.limit);
}

}  // namespace jobpool::detail
