// The runners of one run: how they pass steps to each other, and how they learn that it is over.
#pragma once

#include <os/annotations.hpp>
#include <os/atomic.hpp>
#include <os/cache_line.hpp>
#include <os/compiler.hpp>
#include <os/mutex.hpp>

#include "base/list.hpp"
#include "graph/ready_steps.hpp"
#include "queue/fork_deque.hpp"

#include <cstddef>
#include <span>

namespace jobpool::detail {

// What the crew knows of one runner.
struct alignas(os::kCacheLine) CrewSeat : Link<> {
  explicit CrewSeat(ForkDeque& own) : deque(own) {}

  ForkDeque& deque;
  // It changes under the crew's lock. The runner watches it, and so hears that it has been called.
  os::Flag is_idle;
  // The crew's lock guards this. The runner no longer spins, but waits on its deque's parker.
  bool sleeps = false;
  // The deque's lock guards this. The runner is in a fork of another's step, for any length of
  // time.
  bool is_helping = false;
};

// A runner is busy or idle. It becomes idle only while no step is ready, and each step that is
// shared calls one idle runner, which is busy from then on. So once none is busy, the run is over.
//
// The crew's lock comes before a deque's.
class Crew {
 public:
  enum class Verdict { kLookAgain, kWait, kLeave };

  // It begins with one busy runner.
  explicit Crew(std::size_t steps) : ready_(steps) {}

  // Once the run has begun, only Share may push.
  ReadySteps& ready() { return ready_; }

  // A helper has come in answer to one of the `unanswered` forks. It is busy if it `stays`.
  void Arrive(os::Atomic<std::size_t>& unanswered, bool stays);
  // Returns for how many of the steps no idle runner is coming.
  std::size_t Share(std::span<StepNode* const> steps);
  // For a busy runner that has found no step. With kWait it is idle, and with kLeave it has left.
  Verdict Rest(CrewSeat& seat);
  // These two are for a runner that was told to wait. They do nothing and return false if it has
  // been called.
  bool Sleep(CrewSeat& seat);
  bool Quit(CrewSeat& seat);
  // For a runner that goes whether or not it is needed.
  void Leave(CrewSeat& seat);

 private:
  void Unlist(CrewSeat& seat) REQUIRES(mutex_);
  bool Call(CrewSeat& seat) REQUIRES(mutex_);
  void CountOneOut() REQUIRES(mutex_);

  ReadySteps ready_;
  JOBPOOL_SHARES_PADDING os::Mutex mutex_;
  bool is_over_ GUARDED_BY(mutex_) = false;
  std::size_t busy_ GUARDED_BY(mutex_) = 1;
  List<CrewSeat> idle_ GUARDED_BY(mutex_);
};

}  // namespace jobpool::detail
