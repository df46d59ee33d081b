// How a thread waits on a batch.
#pragma once

#include <os/clock.hpp>
#include <os/mutex.hpp>

#include "base/wait_list.hpp"
#include "engine/loan.hpp"
#include "job/inside.hpp"
#include "results/batch_state.hpp"

#include <concepts>
#include <utility>

namespace jobpool::detail {

// It lives under the lock. Most of a batch's lists wake only their first thread, so that thread
// must pass the turn on. The destructor does that, once the thread has taken what it waited for.
class BatchState::Waiter {
 public:
  Waiter(BatchState& batch, WaitList& list, os::Parker& parker) NO_THREAD_SAFETY_ANALYSIS
      : batch_(batch),
        list_(list),
        parker_(parker),
        in_list_(parker) {
    ++batch_.waiter_count_;
  }
  ~Waiter() NO_THREAD_SAFETY_ANALYSIS {
    in_list_.Leave();
    --batch_.waiter_count_;
    batch_.WakeWaiters();
  }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  // Waits until `done` is true, and returns false if `deadline` comes first. If `may_run_jobs`, a
  // worker runs the batch's queued jobs meanwhile, so that the pool cannot deadlock on them (P7).
  //
  // clang cannot tell that the lock which `done` asks for is the one that is held.
  template <std::predicate Done>
  bool Await(Done done, os::Time deadline, bool may_run_jobs) NO_THREAD_SAFETY_ANALYSIS {
    Engine& engine = batch_.engine_;
    WaitList::Entry among_runners(parker_);
    // With callers_help, a thread from outside runs them too, when a worker is free.
    Loan loan(engine, may_run_jobs);
    const bool is_inside = may_run_jobs && Inside::Of(engine.identity());
    for (bool first = true; !done();) {
      if (os::HasPassed(deadline)) return false;
      const bool runs_jobs = is_inside && engine.WaiterRunsJobs();
      if (!batch_.queued_.Empty() && (runs_jobs || loan.Begin())) {
        // The job may take long, so others must get this thread's turns.
        in_list_.Leave();
        among_runners.Leave();
        Ticket& ticket = *batch_.queued_.Front();
        runs_jobs ? engine.RunForWaiter(ticket) : engine.RunAsWorker(ticket);
        first = true;
      } else {
        loan.End();
        in_list_.Join(list_);
        if (runs_jobs) among_runners.Join(batch_.job_runners_);
        engine.Park(parker_, deadline, std::exchange(first, false));
      }
    }
    return true;
  }

 private:
  BatchState& batch_;
  WaitList& list_;
  os::Parker& parker_;
  WaitList::Entry in_list_;
};

}  // namespace jobpool::detail
