#include "worker.hpp"

#include <os/clock.hpp>
#include <os/lock.hpp>

#include "job_end.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace jobpool::detail {

Worker::Worker(Core& core, std::size_t index)
    : core_(core), inside_(core, std::optional(index)), mailbox_(index) {
  const auto main = [](void* worker) { static_cast<Worker*>(worker)->Main(); };
  thread_.Start(core.config.threads, core.config.name, std::to_string(index), main, this);
}

void Worker::Main() {
  inside_.EnterThread();
  const os::Lock lock(core_.mutex);
  Begin();
  try {
    Serve();
  } catch (...) {
    // A job is ending this thread. The dispatcher replaces it if need be.
    core_.CallWorker();
    Acknowledge();
    throw;
  }
  Acknowledge();
}

void Worker::Begin() {
  core_.crew.Arrive();
  {
    const os::Unlocked unlocked(core_.mutex);
    core_.hooks.WorkerStart(mailbox_.index);
  }
  core_.crew.EndStart();
  if (core_.crew.starting() == 0) core_.WakeDispatcher();
}

// Returns when it is sent stop.
void Worker::Serve() {
  for (bool may_search = false;;) {
    if (core_.HasWork()) {
      JobBox job = TakeJob(core_);
      core_.CallWorkersBehind();
      RunInSlot(core_, job);
      may_search = true;
    } else if (may_search) {
      may_search = Search();
    } else if (core_.queue.Oversized()) {
      core_.ShrinkQueue();
    } else {
      const Mailbox::Message message = Rest();
      if (message == Mailbox::Message::kStop) return;
      if (message == Mailbox::Message::kSearch) {
        core_.crew.EndSearch();
      } else {
        core_.crew.Arrive();
        JobBox job = std::move(mailbox_.job);
        RunInSlot(core_, job);
      }
      may_search = true;
    }
  }
}

// Spins for a job, and returns whether one is there to take. More than a couple of spinners would
// only race each other, and the pusher, for the lock.
bool Worker::Search() {
  if (!core_.queue.Empty()) return false;
  core_.flood.RanDry(core_.crew.busy());
  if (core_.crew.searching() >= std::min<std::size_t>(core_.config.cpus / 2, 2)) return false;
  const bool flooded = core_.flood.Flooded();
  SpinBudget& budget = flooded ? core_.flood_spin : core_.worker_spin;
  const os::Duration spin = budget.Take();
  if (spin == os::Duration::zero()) return false;
  core_.crew.BeginSearch();
  core_.SetJobFlag(false);
  const bool showed = core_.mutex.SpinForFlag(core_.job_flag, {spin, flooded});
  core_.crew.EndSearch();
  const bool paid_off = showed && core_.HasWork();
  budget.Record(paid_off);
  return paid_off;
}

Mailbox::Message Worker::Rest() {
  core_.flood.EndIfStale();
  core_.GrantRoom();
  const bool expires = core_.config.IdleWorkersRetire();
  if (expires) mailbox_.free_since = os::Now();
  const bool surplus = core_.phase == Phase::kStopping || core_.crew.threads() > core_.crew.limit();
  const bool needs_timer = expires && !core_.expiry_timed && core_.crew.threads() > core_.Floor();
  if (surplus || needs_timer) core_.WakeDispatcher();
  return core_.channel.Receive(core_.mutex, mailbox_);
}

void Worker::Acknowledge() {
  {
    const os::Unlocked unlocked(core_.mutex);
    core_.hooks.WorkerStop(mailbox_.index);
  }
  core_.channel.Acknowledge(mailbox_);
  core_.WakeDispatcher();
}

}  // namespace jobpool::detail
