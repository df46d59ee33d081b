// What passes between the thread that steals a fork and the fork's owner. An owner waits and helps
// under the locks of their deques, so on many CPUs the pairs of threads do not hold each other up.
// Only a worker that comes from the pool to steal, or goes back to it, holds the pool's lock too.
#pragma once

#include <jobpool/detail/fork.hpp>
#include <os/annotations.hpp>

#include "engine/engine.hpp"
#include "queue/fork_deque.hpp"

#include <exception>

namespace jobpool::detail {

// One stolen fork, from the steal until its branch has ended. It is on the thief's stack.
//
// The owner cannot return before End, so the fork and the owner's deque last until then. End takes
// the owner's lock, so while the owner holds that, the theft and the thief's deque last too.
class Theft {
 public:
  // The calling thread's deque, `own`, must be empty.
  explicit Theft(ForkDeque& own) : own_(own) {}
  Theft(const Theft&) = delete;
  Theft& operator=(const Theft&) = delete;

  // For a worker: steals a fork and runs it. Returns false if there is none that it may take.
  static bool RunNextFork(Engine& engine, ForkDeque& own) REQUIRES(engine);

  // For the owner of a fork that was stolen. It returns once the branch has ended, and says whether
  // that was so already. If the thread `helps`, it runs parts of that branch meanwhile.
  static bool Await(Engine& engine, Fork& fork, bool helps) EXCLUDES(engine);
  // One step of that, for an owner that has set `own.awaited`. If that branch has a part to steal,
  // it runs the part without the lock, and returns true.
  static bool HelpOnce(Engine& engine, ForkDeque& own) REQUIRES(own.mutex);
  // For a thread whose deque was found empty and has a fork again. It wakes the owners that wait
  // for the branches which it is running, so that they can help. One further up a chain of thieves
  // sleeps on, which costs parallelism but holds nobody up.
  static void WakeOwners(ForkDeque& own);

 private:
  // Takes the oldest fork of `victim`. Returns false if it has none. Otherwise the branch must be
  // run.
  bool StealFrom(ForkDeque& victim) REQUIRES(victim.mutex);
  // Each calls the branch and tells the owner. They throw only when the branch ends the thread.
  void RunOnWorker(Engine& engine) REQUIRES(engine);
  void RunInLane(Engine& engine, LaneState& lane, int priority) REQUIRES(engine);
  void Run(Engine& engine) REQUIRES(engine);
  // Gives the outcome to the owner. The caller must hold no deque's lock.
  void End();
  // The ticket of the job that the branch is a part of, or null if that is a plain one.
  const Ticket* JobOf(const PoolIdentity& pool) const;
  bool StealPartOf(const Theft& awaited);
  void RunPart(Engine& engine) EXCLUDES(engine);
  void CallBranch(Engine& engine);

  ForkDeque& own_;
  Fork* fork_ = nullptr;
  ForkDeque* victim_ = nullptr;
  // The theft whose branch this thread was already running, if any.
  Theft* outer_ = nullptr;
  // The owner's when it forked, in a pool that has context hooks.
  Context context_;
  std::exception_ptr error_;
};

}  // namespace jobpool::detail
