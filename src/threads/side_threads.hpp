// The threads that do for the dispatcher what could hold up its timers. Each is started when
// there is work for it, and ends when there is none.
//
//   A chore thread runs the user code that timers and promises call for. See state/timers.hpp.
//   While user code keeps them all, and more chores wait, another is started.
//   A joiner joins threads that are ending, since their thread_local destructors may be slow. No
//   thread waits to be joined behind another, because until then it counts against the limit.
#pragma once

#include <os/clock.hpp>

#include "base/list.hpp"
#include "engine/engine.hpp"
#include "threads/joinable.hpp"
#include "threads/worker.hpp"

#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// The dispatcher owns it, and the pool's lock guards it. If a thread cannot be started, the
// dispatcher does that thread's work itself.
class SideThreads {
 public:
  explicit SideThreads(Engine& engine);
  ~SideThreads();

  // Has a worker that has acknowledged stop joined. TakeJoined then gives it back.
  void Join(Worker& worker) REQUIRES(engine_) { workers_to_join_.PushBack(worker); }
  Worker* TakeJoined() REQUIRES(engine_) { return joined_.PopFront(); }

  // Starts or collects a thread, if one is due. Returns true if it let go of the lock.
  bool Tend() REQUIRES(engine_);
  // When Tend must be called again, whatever else happens.
  os::Time NextLook() const { return look_at_chores_; }
  bool Gone() const REQUIRES(engine_);

 private:
  class Thread;

  bool TendChores() REQUIRES(engine_);
  bool TendJoiner() REQUIRES(engine_);
  bool ChoresAreStalled() REQUIRES(engine_);
  bool Start(bool does_chores) REQUIRES(engine_);
  bool JoinOne() REQUIRES(engine_);

  Engine& engine_;
  // A chore thread owns itself until it is on this list.
  List<Joinable> finished_chore_threads_;
  std::size_t chore_threads_ = 0;
  bool chore_thread_is_coming_ = false;
  // While chores wait: when to see whether any more than `chores_taken_` have been taken.
  os::Time look_at_chores_ = os::kNever;
  os::Time chores_watched_since_{};
  std::uint64_t chores_taken_ = 0;
  // A joiner owns itself until it is on this list.
  List<Joinable> finished_joiners_;
  std::size_t joiners_ = 0;
  bool joiner_is_coming_ = false;
  List<Worker> workers_to_join_;
  List<Worker> joined_;
  // Chore threads that have finished. This list owns them.
  List<Joinable> others_to_join_;
};

}  // namespace jobpool::detail
