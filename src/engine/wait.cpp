#include "engine/wait.hpp"

#include <jobpool/detail/callback.hpp>
#include <os/compiler.hpp>

#include "engine/dependencies.hpp"
#include "engine/engine_lock.hpp"
#include "engine/run.hpp"
#include "job/inside.hpp"
#include "policy/tuning.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace jobpool::detail {
namespace {

// Most waits run their one job, or sleep at once. Only the rest keep Dependencies.
class Waiter {
 public:
  Waiter(Engine& engine, Goal& goal, bool may_help)
      : engine_(engine),
        goal_(goal),
        helper_(engine, may_help ? Helper::Role::kIfInsideOrCaller : Helper::Role::kNone),
        searches_(helper_.Helps() || (may_help && Inside::OfAnyPool(helper_.thread()))) {}

  WaitResult Wait(os::Time deadline) REQUIRES(engine_) {
    for (std::size_t steps = 1;; ++steps) {
      try {
        if (dependencies_ != nullptr) LetOthersIn(engine_, steps);
        if (engine_.backlog().lineup().InUse()) CatchUp();
        if (dependencies_ != nullptr && dependencies_->Update(helper_)) continue;
        const bool reached = goal_.Reached();
        if (reached || os::HasPassed(deadline)) {
          if (dependencies_ == nullptr || PutAwayDependencies()) return {reached};
        } else if (dependencies_ != nullptr && dependencies_->cycle() != Cycle::kNone) {
          return {false, dependencies_->cycle()};
        } else if (!searches_ || !Help()) {
          Sleep(deadline);
        }
      } catch (const std::bad_alloc&) {
        dependencies_ = nullptr;
        if (goal_.Reached()) continue;
        if (goal_.MayThrow()) throw;
        Sleep(std::min(deadline, os::Now() + tuning::kRetryAfterFailure));
      }
    }
  }

 private:
  // Dependencies look at the steps of many jobs, which must therefore all be taken under the lock.
  JOBPOOL_NOINLINE void CatchUp() REQUIRES(engine_) {
    dependencies_ != nullptr ? engine_.backlog().lineup().RecallAll() : engine_.backlog().CatchUp();
  }

  // Takes one step, and returns false if there is none left to take.
  bool Help() REQUIRES(engine_) {
    if (goal_.kind() >= Goal::Kind::kAnyJob) return RunAnyJob();
    Ticket* first = goal_.First();
    if (first != nullptr) {
      const Obstacle obstacle = helper_.ObstacleTo(*first);
      if (obstacle == Obstacle::kNone) {
        if (!engine_.backlog().lineup().Reclaim(*first)) return true;
        goal_.BeforeJob(true);
        helper_.Run(*first);
        may_spin_ = true;
        return true;
      }
      // A caller leaves a ready job that it cannot start to the workers.
      const bool is_left = obstacle != Obstacle::kNotReady && !helper_.inside();
      if ((is_left && !first->MayAwaitOthers()) || !MayNeedHelp(*first, helper_)) first = nullptr;
    }
    const bool has_more = first != nullptr || dependencies_ != nullptr || goal_.HasJobsWithInputs();
    return has_more && Search(first);
  }

  JOBPOOL_NOINLINE bool RunAnyJob() REQUIRES(engine_) {
    const WaitGroup* const count =
        goal_.kind() == Goal::Kind::kCount ? &engine_.wait_group() : nullptr;
    engine_.leases().CollectIfQueueIsShort();
    return engine_.backlog().Waiting() != 0 && helper_.Borrow() && RunNextJob(engine_, count);
  }

  JOBPOOL_NOINLINE bool Search(Ticket* first) REQUIRES(engine_) {
    if (dependencies_ == nullptr) {
      if (DependenciesPtr* const cache = goal_.Cache()) dependencies_ = std::move(*cache);
      if (dependencies_ == nullptr || !dependencies_->IsFor(helper_)) {
        dependencies_.reset(new Dependencies(helper_));
      }
      return true;
    }
    if (first != nullptr && dependencies_->Add(*first, goal_.kind() == Goal::Kind::kFuture)) {
      return true;
    }
    const auto before_job = [this] {
      goal_.BeforeJob(false);
      may_spin_ = true;
    };
    if (dependencies_->Advance(helper_, Callback::To(before_job))) return true;
    Ticket* const next = goal_.Next(dependencies_->cursors());
    if (next != nullptr) dependencies_->Add(*next, false);
    return next != nullptr;
  }

  // Returns false if it may have let go of the lock, so that the goal must be looked at again.
  JOBPOOL_NOINLINE bool PutAwayDependencies() REQUIRES(engine_) {
    DependenciesPtr* const cache = goal_.Cache();
    const bool is_kept =
        cache != nullptr && *cache == nullptr && dependencies_->cycle() == Cycle::kNone;
    if (is_kept) *cache = std::move(dependencies_);
    dependencies_ = nullptr;
    return is_kept;
  }

  JOBPOOL_NOINLINE void Sleep(os::Time deadline) REQUIRES(engine_) {
    helper_.GiveBack();
    goal_.BeforeSleep(helper_, searches_);
    Sleeper& sleeper = goal_.sleeper();
    WaitList::Entry until_a_clear(sleeper);
    if (helper_.inside()) until_a_clear.Join(engine_.backlog().clear_waiters());
    sleeper.inbox = dependencies_ != nullptr ? &dependencies_->inbox() : nullptr;
    const bool spins = std::exchange(may_spin_, false);
    engine_.Park(sleeper, deadline, spins ? &engine_.workers().waiter_spin() : nullptr);
    sleeper.inbox = nullptr;
  }

  Engine& engine_;
  Goal& goal_;
  Helper helper_;
  // The thread is inside some pool, or is a caller that helps. Even if that is another pool than
  // the goal's, the goal may depend on one of its jobs.
  const bool searches_;
  bool may_spin_ = true;
  DependenciesPtr dependencies_;
};

}  // namespace

void DeleteDependencies::operator()(Dependencies* dependencies) const { delete dependencies; }

JOBPOOL_FLATTEN WaitResult Wait(Engine& engine, Goal& goal, os::Time deadline,
                                bool may_help) NO_THREAD_SAFETY_ANALYSIS {
  return Waiter(engine, goal, may_help).Wait(deadline);
}

}  // namespace jobpool::detail
