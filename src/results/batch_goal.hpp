// What a thread that waits on a batch waits for.
#pragma once

#include "base/wait_list.hpp"
#include "engine/wait.hpp"
#include "results/batch_state.hpp"

namespace jobpool::detail {

// Most of a batch's lists wake only their first thread, so that thread must pass the wake-up on. It
// does so before it runs a job, and in the destructor, once it has taken what it waited for.
class BatchState::BatchGoal : public Goal {
 public:
  // `list` is the one that is woken for this goal.
  BatchGoal(BatchState& batch, WaitList& list, Sleeper& sleeper) NO_THREAD_SAFETY_ANALYSIS
      : Goal(Kind::kJobs, sleeper),
        batch_(batch),
        list_(list),
        in_list_(sleeper),
        among_runners_(sleeper),
        among_searchers_(sleeper) {}

  // Waits, and then keeps the thread's position in the list, though it is no longer woken for jobs.
  WaitResult Wait(os::Time deadline, bool may_help) NO_THREAD_SAFETY_ANALYSIS {
    const WaitResult result = detail::Wait(batch_.engine_, *this, deadline, may_help);
    among_runners_.Leave();
    among_searchers_.Leave();
    return result;
  }

 protected:
  ~BatchGoal() { BeforeJob(false); }

 private:
  // A thread that can lend the job a slot of its lane may be the only one that can run it.
  void BeforeSleep(const Helper& helper, bool searches) final NO_THREAD_SAFETY_ANALYSIS {
    if (!std::exchange(is_counted_, true)) ++batch_.sleepers_;
    in_list_.Join(list_);
    const bool is_for_all = &list_ == &batch_.finish_waiters_;
    batch_.engine_.backlog().lineup().Await(batch_.end_watch,
                                            is_for_all ? batch_.ready_.Back() : nullptr);
    if (searches) among_searchers_.Join(batch_.searchers_);
    if (!helper.must_run_jobs()) return;
    helper.HasSlotIn(batch_.engine_.LaneOrOwn(batch_.target_.target().lane))
        ? among_runners_.JoinAtFront(batch_.job_runners_)
        : among_runners_.Join(batch_.job_runners_);
  }
  // Taking one of the batch's own jobs wakes the next thread, if there is still a need.
  void BeforeJob(bool is_first) final NO_THREAD_SAFETY_ANALYSIS {
    if (!std::exchange(is_counted_, false)) return;
    in_list_.Leave();
    among_runners_.Leave();
    among_searchers_.Leave();
    --batch_.sleepers_;
    if (!is_first) batch_.WakeWaiters();
  }

  // The ready jobs are all in one lane. A delayed job may have been cleared, and so need dropping.
  Ticket* First() final NO_THREAD_SAFETY_ANALYSIS {
    BatchTicket* const delayed = batch_.delayed_.Front();
    const bool is_cleared = delayed != nullptr && batch_.engine_.backlog().IsCleared(*delayed);
    return is_cleared ? delayed : batch_.ready_.Front();
  }
  bool HasJobsWithInputs() const final NO_THREAD_SAFETY_ANALYSIS {
    return !batch_.behind_keys_.Empty() || !batch_.suspended_.Empty();
  }
  Ticket* Next(Cursors& cursors) final NO_THREAD_SAFETY_ANALYSIS {
    Ticket* const task = batch_.suspended_.Next(cursors[0]);
    return task != nullptr ? task : batch_.behind_keys_.Next(cursors[1]);
  }
  DependenciesPtr* Cache() final NO_THREAD_SAFETY_ANALYSIS {
    return batch_.finishing_ ? nullptr : &batch_.dependencies_;
  }

  BatchState& batch_;
  WaitList& list_;
  WaitList::Entry in_list_;
  WaitList::Entry among_runners_;
  WaitList::Entry among_searchers_;
  bool is_counted_ = false;
};

// The goal of a wait that ends when `done` is true.
template <std::predicate Done>
class BatchState::Until final : public BatchGoal {
 public:
  Until(BatchState& batch, WaitList& list, Sleeper& sleeper, Done done)
      : BatchGoal(batch, list, sleeper), done_(done) {}

  bool Reached() const override NO_THREAD_SAFETY_ANALYSIS { return done_(); }

 private:
  Done done_;
};

}  // namespace jobpool::detail
