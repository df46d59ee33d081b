#include "core.hpp"

#include <os/lock.hpp>

#include "inside.hpp"

#include <utility>

namespace jobpool::detail {
namespace {

using namespace std::chrono_literals;

// Long enough for a pusher that was itself spinning to come back with its next job.
constexpr os::Duration kShortSpin = 5us;
// Longer than a sleeping thread takes to wake, which measured 50 µs in a virtual machine. With
// less, two threads that have both slept once each miss the other's spin, and go on sleeping at
// every turn.
constexpr os::Duration kLongSpin = 60us;

// Few enough to be woken after unlocking. Each passes on the room that is left.
constexpr std::size_t kGrantsPerLock = 8;

SpinBudget BudgetOf(os::Duration length, const Config& config) {
  return SpinBudget(config.cpus > 1 ? length : os::Duration::zero());
}

}  // namespace

Core::Core(Options& options)
    : config(options),
      hooks(options, config.name),
      crew(options.workers),
      worker_spin(BudgetOf(kShortSpin, config)),
      flood_spin(BudgetOf(kLongSpin, config)),
      pusher_spin(BudgetOf(kLongSpin, config)),
      waiter_spin(BudgetOf(kLongSpin, config)) {}

PoolStats Core::Stats() const {
  if (Forked()) return {};
  const os::Lock lock(mutex);
  return Snapshot();
}

PoolStats Core::Snapshot() const {
  return {.limit = crew.limit(),
          .threads = crew.threads(),
          .running = crew.busy(),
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

bool Core::CanUseNewWorker() const {
  return HasWork() && channel.Empty() && crew.MayGrow() && queue.Size() > crew.starting() &&
         !(start_failed && crew.threads() > 0);
}

bool Core::NeedsNewWorkerNow() const {
  return crew.searching() == 0 && crew.busy() + crew.starting() < UsefulWorkers() &&
         CanUseNewWorker();
}

void Core::SendSearcher() {
  crew.BeginSearch();
  channel.SendSearch(mutex);
}

void Core::CallWorkerOrDispatcher() {
  if (!channel.Empty() && crew.busy() < UsefulWorkers()) return SendSearcher();
  // The workers that are not busy are starting or stopping, and the job waits for that.
  if (channel.Empty() && !crew.MayGrow()) return;
  if (!watched || NeedsNewWorkerNow()) {
    watched = true;
    WakeDispatcher();
  }
}

// Waking a pusher for each freed slot would cost a thread switch for each job, so it waits for half
// the queue or until it is overdue. In a flood one pusher is enough to refill the queue.
void Core::OfferRoom() {
  const std::size_t room = Room();
  const bool plenty = room >= config.queue_capacity / 2;
  const bool for_all = plenty && !flood.Flooded();
  if (for_all || pushers.OldestIsOverdue()) {
    reserved += pushers.Grant(mutex, std::min(room, kGrantsPerLock), for_all);
  } else if (plenty && pushers.NewestIsFresh()) {
    ++reserved;
    pushers.GrantNewest(mutex);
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
  held_pushes.Notify(mutex);
}

void Core::ShrinkQueue() {
  QueuedJobs::StoragePtr spare = queue.Shrink();
  const os::Unlocked unlocked(mutex);
  spare = nullptr;
}

void Core::Close() {
  if (phase != Phase::kOpen) return;
  phase = Phase::kDraining;
  pushers.DismissAll(mutex);
  held_pushes.Notify(mutex);
  WakeDispatcher();
}

void Core::Report(std::exception_ptr error) {
  const Ref<Core> keep(*this);  // The hook may destroy the Pool.
  if (!Forked()) {
    const os::Lock lock(mutex);
    if (phase != Phase::kOpening && phase < Phase::kJoining) {
      ++ending;
      {
        const os::Unlocked unlocked(mutex);
        const Inside inside(*this);
        hooks.Error(std::exchange(error, nullptr));
      }
      --ending;
      NoteProgress();
      return;
    }
  }
  PrintError(config.name, error);
}

}  // namespace jobpool::detail
