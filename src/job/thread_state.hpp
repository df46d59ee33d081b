// What the library knows about one thread.
#pragma once

#include <os/compiler.hpp>
#include <os/per_thread.hpp>
#include <os/stack.hpp>

#include "job/worker_state.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>

namespace jobpool::detail {

class Engine;
class ForkDeque;
class Inside;
class LaneState;
class PoolIdentity;
class Ticket;
struct Trampoline;

// Only its own thread reads or writes it. Its address identifies the thread.
struct ThreadState {
  // For a caller that acts as a worker for a while.
  void BecomeWorker(const PoolIdentity& of, WorkerState& state, ForkDeque& forks) {
    pool = forks_for = &of;
    worker_index = state.index;
    worker = &state;
    outbox = 0;
    deque = &forks;
  }
  void LeavePool() {
    pool = forks_for = nullptr;
    worker_index.reset();
    worker = nullptr;
    outbox = 0;
  }

  // The pool that this thread belongs to, if any. It stays set while a worker's thread_local
  // objects are destroyed.
  const PoolIdentity* pool = nullptr;
  std::optional<std::size_t> worker_index;
  // Null again once the worker has stopped.
  WorkerState* worker = nullptr;
  // The pool whose jobs it takes, and where it offers that pool's forks. The first is null in
  // on_worker_start and on_worker_stop.
  const PoolIdentity* forks_for = nullptr;
  ForkDeque* deque = nullptr;

  // One more than the number of the outbox that was last leased to it, by any pool; or 0.
  std::size_t outbox = 0;
  // How many jobs it has begun, each of which has freed a place in the queue.
  std::uint64_t jobs_begun = 0;
  // It is zero until the thread first needs one. See Engine::ShardOf.
  std::size_t shard = 0;

  // These three are kept by Inside.
  Inside* innermost = nullptr;
  const Ticket* outermost_job = nullptr;
  std::size_t depth = 0;

  // The lane of the job that it has drawn from the lineup. It has one of that lane's slots.
  const LaneState* lineup_lane = nullptr;
  // It has announced its deque, whose lane it may then change only under the lock.
  bool has_announced = false;

  // The job that it is running has destroyed a Task that never ran.
  bool lost_a_task = false;
  // It is in on_error, for a context hook that has thrown.
  bool reports_context_hook = false;

  // The innermost loop that is resuming coroutines.
  Trampoline* trampoline = nullptr;

  os::Stack stack;
};

// The calling thread's state, in this copy of the library.
JOBPOOL_HIDDEN inline ThreadState& ThisThread() { return os::PerThread<ThreadState>(); }

// Stands for one pool in the state of threads.
//
// A program and its plug-ins may each link a copy of the library, and each copy has thread-local
// storage of its own. So a pool remembers the copy that made it, and all copies use that one's.
class PoolIdentity {
 public:
  explicit PoolIdentity(Engine& engine) : engine_(engine) {}
  PoolIdentity(const PoolIdentity&) = delete;
  PoolIdentity& operator=(const PoolIdentity&) = delete;

  Engine& engine() const { return engine_; }
  ThreadState& CallingThread() const { return this_thread_(); }

 private:
  ThreadState& (*this_thread_)() = &ThisThread;
  Engine& engine_;
};

}  // namespace jobpool::detail
