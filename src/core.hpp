// What pushers, workers and the dispatcher share, and the rules that say who must be woken when it
// changes. README.md in this folder has the invariants.
#pragma once

#include <jobpool/options.hpp>
#include <os/annotations.hpp>
#include <os/mutex.hpp>
#include <os/process.hpp>
#include <os/stop.hpp>

#include "blocked_pushers.hpp"
#include "config.hpp"
#include "hooks.hpp"
#include "job_queue.hpp"
#include "ref.hpp"
#include "spin_budget.hpp"
#include "wait_group.hpp"
#include "wait_list.hpp"
#include "worker_channel.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// A pool's life, in order. Reboot goes from the last to the first.
enum class Phase : std::uint8_t {
  kOpening,     // The dispatcher thread is being started.
  kOpen,        //
  kDraining,    // Closed: only pushes from inside are accepted.
  kCancelling,  // Nothing is accepted, and workers take nothing.
  kStopping,    // Drained: the stop handshake is under way.
  kStopped,     // Every worker is joined, and the dispatcher has acknowledged.
  kJoining,     // A Release is joining the dispatcher. No hook runs from here on.
  kReleased,    // No thread exists.
};

struct Counters {
  std::uint64_t accepted = 0;
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  std::uint64_t dropped = 0;
  std::uint64_t refused = 0;
  std::uint64_t overflowed = 0;
  std::uint64_t dispatched = 0;
};

// The Pool, the dispatcher thread, futures, batches and blocked callers each hold a reference.
struct Core : RefCounted {
  explicit Core(Options& options);

  bool Forked() const { return origin.Forked(); }
  PoolStats Stats() const EXCLUDES(mutex);
  PoolStats Snapshot() const REQUIRES(mutex);

  // How many more jobs may be accepted (P2).
  std::size_t Room() const REQUIRES(mutex) {
    const std::size_t free = limit > busy ? limit - busy : 0;
    const std::size_t slots = config.queue_capacity + std::min(free, ~config.queue_capacity);
    const std::size_t used = queue.Size() + reserved;
    return slots > used ? slots - used : 0;
  }

  // Whether a worker may take a job now.
  bool HasWork() const REQUIRES(mutex) {
    return !queue.Empty() && busy < limit && phase != Phase::kCancelling;
  }

  bool Idle() const REQUIRES(mutex) { return busy == 0 && queue.Empty() && ending == 0; }

  // Whether a new worker would have a job of its own, and could be started.
  bool CanUseNewWorker() const REQUIRES(mutex) {
    return HasWork() && channel.Empty() && threads < limit && queue.Size() > starting &&
           !(start_failed && threads > 0);
  }
  // And a CPU of its own.
  bool NeedsNewWorkerNow() const REQUIRES(mutex) {
    return searching == 0 && busy + starting < config.cpus && CanUseNewWorker();
  }

  // The wake rule. Call after anything that can leave a queued job with nobody on the way to it.
  void CallWorker() REQUIRES(mutex) {
    if (searching == 0 && HasWork()) CallWorkerOrDispatcher();
  }

  // Call after a job has left the queue unrun or has ended, or a reserved slot was given back.
  void NoteProgress() REQUIRES(mutex) {
    if (!pushers.Empty()) GrantRoom(Room() >= config.queue_capacity / 2);
    if (Idle()) NoteIdle();
  }

  void GrantRoom(bool plenty) REQUIRES(mutex) { reserved += pushers.Grant(mutex, Room(), plenty); }

  // Call after anything that can change a ticket's Refusal.
  void NoteRefusals() REQUIRES(mutex);

  void WakeDispatcher() REQUIRES(mutex) { mutex.Wake(dispatcher_parker); }

  // Closes an open pool.
  void Close() REQUIRES(mutex);

  // Fields are in order of heat: the first lines are all that a flood of jobs writes.
  const Config config;
  const os::ForkDetector origin;
  Hooks hooks;          // Changes only while no thread can call one.
  os::StopSource stop;  // Fired by Cancel. Replaced only in kOpening.

  // The one lock: it covers the queue, the channel, the counts, the phase, and the state of the
  // pool's tickets and batches. No user code runs under it (P9).
  alignas(64) mutable os::Mutex mutex;
  std::uint32_t busy GUARDED_BY(mutex) = 0;  // Workers that hold a job.
  std::uint32_t searching GUARDED_BY(mutex) =
      0;  // Workers that spin for a job or were sent for one.
  QueuedJobs queue GUARDED_BY(mutex);
  Counters counters GUARDED_BY(mutex);
  std::size_t limit GUARDED_BY(mutex);
  std::size_t reserved GUARDED_BY(mutex) = 0;  // Slots kept for pushes in progress.
  std::size_t ending GUARDED_BY(mutex) = 0;    // Jobs and reports being seen to outside a slot.
  Phase phase GUARDED_BY(mutex) = Phase::kReleased;
  bool watched GUARDED_BY(mutex) = false;  // The dispatcher will look at the backlog by itself.
  bool expiry_timed GUARDED_BY(mutex) = false;  // And at the oldest free worker.
  bool start_failed GUARDED_BY(mutex) = false;  // It is too soon to try starting a thread again.
  BlockedPushers pushers GUARDED_BY(mutex);
  WorkerChannel channel GUARDED_BY(mutex);
  std::size_t threads GUARDED_BY(mutex) = 0;   // Workers, from before their start to their join.
  std::size_t starting GUARDED_BY(mutex) = 0;  // Of those, the ones not yet past on_worker_start.
  std::size_t arriving GUARDED_BY(mutex) = 0;  // Started or paired, and not yet given a CPU.

  SpinBudget worker_spin GUARDED_BY(mutex);
  SpinBudget pusher_spin GUARDED_BY(mutex);
  SpinBudget waiter_spin GUARDED_BY(mutex);

  WaitList idle_waiters GUARDED_BY(mutex);    // For Idle.
  WaitList phase_waiters GUARDED_BY(mutex);   // For a step in the pool's life.
  WaitList window_waiters GUARDED_BY(mutex);  // For a place in a batch's window.
  os::Parker dispatcher_parker;
  WaitGroup wait_group;

 private:
  void CallWorkerOrDispatcher() REQUIRES(mutex);
  void NoteIdle() REQUIRES(mutex);
};

}  // namespace jobpool::detail
