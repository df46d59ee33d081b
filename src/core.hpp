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
#include "crew.hpp"
#include "flood_meter.hpp"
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
#include <exception>

namespace jobpool::detail {

// A pool's life, in order. Reboot goes from the last to the first.
enum class Phase : std::uint8_t {
  kOpening,     // The dispatcher thread is being started.
  kOpen,        // Jobs are accepted.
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
    const std::size_t capacity = config.queue_capacity;
    const std::size_t slots = capacity + std::min(crew.FreeSlots(), SIZE_MAX - capacity);
    const std::size_t used = queue.Size() + reserved;
    return slots > used ? slots - used : 0;
  }

  // Whether a worker may take a job now.
  bool HasWork() const REQUIRES(mutex) {
    return !queue.Empty() && crew.busy() < crew.limit() && phase != Phase::kCancelling;
  }

  bool Idle() const REQUIRES(mutex) { return crew.busy() == 0 && queue.Empty() && ending == 0; }

  // The workers that start without being needed, and never retire for idleness.
  std::size_t Floor() const REQUIRES(mutex) {
    return std::min(config.min_workers.value_or(SIZE_MAX), crew.limit());
  }

  // How many busy workers are sure to help. Beyond that, the dispatcher decides.
  std::size_t UsefulWorkers() const REQUIRES(mutex) {
    return flood.Flooded() ? std::min(config.cpus, flood.bystanders() + 1) : config.cpus;
  }

  // Whether a new worker would have a job of its own, and could be started.
  bool CanUseNewWorker() const REQUIRES(mutex);
  // And is sure to help.
  bool NeedsNewWorkerNow() const REQUIRES(mutex);

  // The wake rule. Call after anything that can leave a queued job with nobody on the way to it.
  void CallWorker() REQUIRES(mutex) {
    if (crew.searching() != 0) {
      if (job_flag_lowered && !queue.Empty()) SetJobFlag(true);
    } else if (!(watched && crew.busy() >= UsefulWorkers()) && HasWork()) {
      CallWorkerOrDispatcher();
    }
  }

  // For a worker that has just taken a job. Each wakes two more, so that a burst of jobs reaches
  // many CPUs in few steps.
  void CallWorkersBehind() REQUIRES(mutex) {
    for (int i = 0; i < 2 && crew.busy() + crew.searching() < UsefulWorkers(); ++i) {
      if (channel.Empty() || !HasWork() || queue.Size() <= crew.searching()) break;
      SendSearcher();
    }
    CallWorker();
  }

  void SetJobFlag(bool raised) REQUIRES(mutex) {
    job_flag_lowered = !raised;
    job_flag.Set(raised);
  }

  // Call after a job has left the queue unrun or has ended, or a slot was passed up.
  void NoteProgress() REQUIRES(mutex) {
    if (!pushers.Empty()) OfferRoom();
    if (Idle()) NoteIdle();
  }

  // Lets go as many blocked pushers as there is room for, however little that is.
  void GrantRoom() REQUIRES(mutex) { reserved += pushers.Grant(mutex, Room(), true); }

  // Call after anything that can make a waiting push's answer a refusal.
  void NoteRefusals() REQUIRES(mutex);

  void WakeDispatcher() REQUIRES(mutex) { mutex.Wake(dispatcher_parker); }

  // Frees an Oversized queue's memory, letting go of the lock meanwhile.
  void ShrinkQueue() REQUIRES(mutex);

  // Closes an open pool.
  void Close() REQUIRES(mutex);

  // Gives on_error an exception from any thread, at any time: stderr once the pool is released.
  void Report(std::exception_ptr error) EXCLUDES(mutex);

  alignas(64) const Config config;  // Away from the reference count, which waits and futures write.
  const os::ForkDetector origin;
  Hooks hooks;          // Changes only while no thread can call one.
  os::StopSource stop;  // Fired by Cancel. Replaced only in kOpening.

  // The one lock: it covers the queue, the channel, the counts, the phase, and the state of the
  // pool's tickets and batches. No user code runs under it (P9). What each job writes comes next,
  // to fill the lock's own cache line and the two after.
  [[no_unique_address]] mutable os::Mutex mutex;
  FloodMeter flood GUARDED_BY(mutex);
  QueuedJobs queue GUARDED_BY(mutex);
  Crew crew GUARDED_BY(mutex);
  WaitList idle_waiters GUARDED_BY(mutex);  // For Idle.
  bool job_flag_lowered GUARDED_BY(mutex) = false;
  Counters counters GUARDED_BY(mutex);

  alignas(64) std::size_t reserved GUARDED_BY(mutex) = 0;  // Slots kept for pushes in progress.
  std::size_t ending GUARDED_BY(mutex) = 0;    // Jobs and reports being seen to outside a slot.
  std::size_t emptying GUARDED_BY(mutex) = 0;  // Threads that are dropping a cancelled queue.
  Phase phase GUARDED_BY(mutex) = Phase::kReleased;
  bool watched GUARDED_BY(mutex) = false;       // The dispatcher will look at the backlog unasked.
  bool expiry_timed GUARDED_BY(mutex) = false;  // And at the oldest free worker.
  bool start_failed GUARDED_BY(mutex) = false;  // It is too soon to try starting a thread again.
  BlockedPushers pushers GUARDED_BY(mutex);
  WorkerChannel channel GUARDED_BY(mutex);

  SpinBudget worker_spin GUARDED_BY(mutex);
  SpinBudget flood_spin GUARDED_BY(mutex);  // A worker's, in a flood.
  SpinBudget pusher_spin GUARDED_BY(mutex);
  SpinBudget waiter_spin GUARDED_BY(mutex);

  WaitList phase_waiters GUARDED_BY(mutex);  // For a step in the pool's life.
  WaitList held_pushes GUARDED_BY(mutex);    // Held back by a layer, as by a batch's window.
  os::Parker dispatcher_parker;
  WaitGroup wait_group;
  // What spinning workers watch, away from the lock's lines. It only ends a spin early.
  alignas(64) os::Flag job_flag;

 private:
  void SendSearcher() REQUIRES(mutex);
  void CallWorkerOrDispatcher() REQUIRES(mutex);
  void OfferRoom() REQUIRES(mutex);
  void NoteIdle() REQUIRES(mutex);
};

}  // namespace jobpool::detail
