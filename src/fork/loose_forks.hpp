// Forks that need not end in the order in which they were offered.
#pragma once

#include <jobpool/detail/fork.hpp>
#include <os/annotations.hpp>

#include "engine/engine.hpp"
#include "queue/fork_deque.hpp"

#include <cstddef>
#include <exception>
#include <list>

namespace jobpool::detail {

// Any number of forks of one branch, for an owner that wants helpers for a long time. A stolen fork
// gives up its cell in the deque at Withdraw, and its record is used again once it has ended. So
// thieves may come and go for ever in constant space.
//
// Only the owner calls it, and only where every fork that it has offered in other ways since this
// was made has ended. Join must come before it is destroyed.
class LooseForks {
 public:
  // `own` is the calling thread's deque.
  LooseForks(Engine& engine, ForkDeque& own, Callback branch)
      : engine_(engine), own_(own), branch_(branch) {}

  // Returns false if there is no space in the deque, or no memory.
  bool Offer() noexcept;
  // Takes back the forks that nobody has stolen, and returns how many. They are not called.
  std::size_t Withdraw();

  // The rest are for after Withdraw.

  // Whether a stolen branch has yet to end.
  bool AnyRuns();
  // The theft of such a branch, or null.
  const Theft* Running() REQUIRES(own_.mutex);
  // Waits for the stolen branches, without helping them. It returns early with what one of them
  // threw, and must then be called again.
  std::exception_ptr Join();

 private:
  Engine& engine_;
  ForkDeque& own_;
  const Callback branch_;
  // The first two have the newest in front.
  std::list<Fork> offered_;
  std::list<Fork> stolen_;
  std::list<Fork> spare_;
};

}  // namespace jobpool::detail
