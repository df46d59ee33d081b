// One thread's work on one run of a graph.
//
// A fork for each step would not do: it takes stack, and a thread that waits for a fork can help
// only its own thief, though the next ready step may be anybody's. So a fork is another *runner*.
//
// A runner that ends a step goes on with one of those that this made ready, and shares the rest
// with the crew. If no runner is idle for them, it offers forks, whose thieves are its *helpers*.
// One that finds no step spins for a moment and leaves, which gives its worker back to the pool. It
// cannot leave before its helpers, so until then it sleeps where a shared step can wake it, and
// helps with the forks that their steps make.
#pragma once

#include <os/atomic.hpp>
#include <os/clock.hpp>

#include "fork/loose_forks.hpp"
#include "graph/crew.hpp"
#include "graph/graph_run.hpp"
#include "graph/step_bundle.hpp"

#include <cstddef>

namespace jobpool::detail {

class Runner {
 public:
  // `parent` offered the fork that this is, or is null for the run's own thread. The crew counts
  // this runner as busy already.
  Runner(GraphRun& run, const Runner* parent);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  // Returns when this runner and its helpers have left. Throws only when the thread is being ended.
  void Work();

 private:
  void RunSteps();
  StepNode* TakeStep();
  bool Perform(StepNode& step);
  StepNode* ReleaseSuccessors(const StepNode& step);
  void ShareBundle();
  bool GivesWay();

  void Recruit(std::size_t steps);
  void WithdrawOffers();
  void Answer();

  bool AwaitCall();
  bool AwaitCallOrHelpers();

  CrewSeat seat_;
  GraphRun& run_;
  const Runner* const parent_;
  LooseForks helpers_;
  // Its forks that are on offer, or whose thieves are on their way.
  os::Atomic<std::size_t> unanswered_;
  // When GivesWay next looks at the pool.
  os::Time next_look_;
  StepBundle bundle_;
};

}  // namespace jobpool::detail
