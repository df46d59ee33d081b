#include "core.hpp"

#include <os/lock.hpp>

namespace jobpool::detail {
namespace {

using namespace std::chrono_literals;

// Long enough for a pusher that was itself spinning to come back with its next job.
constexpr os::Duration kWorkerSpin = 5us;
constexpr os::Duration kPusherSpin = 10us;
// Longer than a sleeping worker takes to wake. With less, a waiter and a worker that have both
// slept once each miss the other's spin, and go on sleeping for every job.
constexpr os::Duration kWaiterSpin = 50us;

SpinBudget BudgetOf(os::Duration length, const Config& config) {
  return SpinBudget(config.cpus > 1 ? length : os::Duration::zero());
}

}  // namespace

Core::Core(Options& options)
    : config(options),
      hooks(options, config.name),
      limit(options.workers),
      worker_spin(BudgetOf(kWorkerSpin, config)),
      pusher_spin(BudgetOf(kPusherSpin, config)),
      waiter_spin(BudgetOf(kWaiterSpin, config)) {}

PoolStats Core::Stats() const {
  if (Forked()) return {};
  const os::Lock lock(mutex);
  return Snapshot();
}

PoolStats Core::Snapshot() const {
  return {.limit = limit,
          .threads = threads,
          .running = busy,
          .queued = queue.Size(),
          .waiting = pushers.Size(),
          .accepted = counters.accepted,
          .refused = counters.refused,
          .succeeded = counters.succeeded,
          .failed = counters.failed,
          .dropped = counters.dropped,
          .overflowed = counters.overflowed,
          .dispatched = counters.dispatched};
}

void Core::CallWorkerOrDispatcher() {
  if (!channel.Empty() && busy < config.cpus) {
    ++searching;
    channel.SendSearch(mutex);
    return;
  }
  // The workers that are not busy are starting or stopping, and the job waits for that.
  if (channel.Empty() && threads >= limit) return;
  if (!watched || NeedsNewWorkerNow()) {
    watched = true;
    WakeDispatcher();
  }
}

void Core::NoteIdle() {
  idle_waiters.Notify(mutex);
  if (phase == Phase::kOpen) return;
  WakeDispatcher();
  phase_waiters.Notify(mutex);
}

void Core::NoteRefusals() {
  pushers.DismissRefused(mutex);
  window_waiters.Notify(mutex);
}

void Core::Close() {
  if (phase != Phase::kOpen) return;
  phase = Phase::kDraining;
  pushers.DismissAll(mutex);
  window_waiters.Notify(mutex);
  WakeDispatcher();
}

}  // namespace jobpool::detail
