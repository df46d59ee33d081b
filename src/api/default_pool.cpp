#include <jobpool/detail/pool_access.hpp>
#include <jobpool/pool.hpp>
#include <os/atomic.hpp>

#include "engine/engine.hpp"

#include <algorithm>
#include <memory>

namespace jobpool {

// No once-guard, which a fork could leave locked: threads that race each make a pool, and one wins.
// It is never destroyed, so that exit waits for no job.
Pool& DefaultPool() {
  static constinit os::Atomic<Pool*> shared;
  Pool* found = shared.Load();
  if (found != nullptr && !detail::PoolAccess::EngineOf(*found).Inherited()) return *found;
  auto made = std::make_unique<Pool>(Options{.workers = std::max<std::size_t>(256, AvailableCpus()),
                                             .min_workers = 0,
                                             .queue_capacity = 65536,
                                             .block_signals = true});
  return shared.Replace(found, made.get()) ? *made.release() : *found;
}

}  // namespace jobpool
