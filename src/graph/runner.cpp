#include "graph/runner.hpp"

#include <os/lock.hpp>
#include <os/spin.hpp>

#include "base/run_then.hpp"
#include "engine/execution.hpp"
#include "engine/theft.hpp"
#include "fork/call_in_pool.hpp"
#include "fork/long_call.hpp"
#include "policy/tuning.hpp"

#include <algorithm>
#include <exception>
#include <utility>

namespace jobpool::detail {

Runner::Runner(GraphRun& run, const Runner* parent)
    : seat_(*ForkingThread(run.engine())->deque),
      run_(run),
      parent_(parent),
      helpers_(run.engine(), seat_.deque,
               {[](void* self) { static_cast<Runner*>(self)->Answer(); }, this}),
      next_look_(parent != nullptr ? os::Now() + tuning::kLookForUrgentJob : os::Time()) {}

void Runner::Work() {
  const auto run = [this] {
    try {
      RunSteps();
    } catch (...) {
      run_.Halt();
      WithdrawOffers();
      run_.crew().Leave(seat_);
      throw;
    }
  };
  // A helper throws only if its thread was ended.
  const auto join = [this] {
    while (std::exception_ptr error = helpers_.Join()) run_.Fail(std::move(error));
  };
  RunThen(run, join);
}

// --- Steps ---

// When it returns, this runner has left the crew, and has no fork on offer.
void Runner::RunSteps() {
  for (StepNode* step = nullptr; step != nullptr || (step = TakeStep()) != nullptr;) {
    step = Perform(*step) ? ReleaseSuccessors(*step) : nullptr;
    if (GivesWay()) {
      if (step != nullptr) run_.crew().Share({&step, 1});
      return run_.crew().Leave(seat_);
    }
  }
}

// Returns null once this runner has left the crew.
StepNode* Runner::TakeStep() {
  Crew& crew = run_.crew();
  for (;;) {
    if (const auto [step, left] = crew.ready().Take(); step != nullptr) {
      Recruit(left);
      return step;
    }
    WithdrawOffers();
    const Crew::Verdict verdict = crew.Rest(seat_);
    if (verdict == Crew::Verdict::kLeave) return nullptr;
    if (verdict == Crew::Verdict::kWait && !AwaitCall() && crew.Quit(seat_)) return nullptr;
  }
}

// Returns whether the step succeeded. If not, those that depend on it never become ready.
bool Runner::Perform(StepNode& step) {
  if (run_.Skips()) return false;
  std::exception_ptr error;
  const auto call = [&] { step.type->run(step.job, run_.token()); };
  const auto record = [&] {
    step.ended_in.Store<os::kRelaxed>(error == nullptr ? run_.number() : -run_.number());
  };
  RunThen([&] { CallUserCode(run_.engine(), call, error); }, record);
  if (error == nullptr) return true;
  run_.Fail(std::move(error));
  return false;
}

// Returns the first step that has become ready, if any, and shares the others.
StepNode* Runner::ReleaseSuccessors(const StepNode& step) {
  StepNode* kept = nullptr;
  for (const StepEdge* edge = step.first_edge; edge != nullptr; edge = edge->next) {
    StepNode& later = *edge->later;
    if (later.dependencies != 1) {
      if (later.unmet.Subtract(1) != 1) continue;
      later.Rewind();
    }
    if (kept == nullptr) {
      kept = &later;
    } else if (bundle_.Add(later)) {
      ShareBundle();
    }
  }
  if (!bundle_.Empty()) ShareBundle();
  return kept;
}

void Runner::ShareBundle() { Recruit(run_.crew().Share(bundle_.Drain())); }

// Whether this runner should leave for a more urgent job (P15). It would free no worker if it is
// the first, or has helpers of its own. One that stays asks for help with what others left behind.
bool Runner::GivesWay() {
  Engine& engine = run_.engine();
  if (!engine.HasUsedSchedule()) return false;
  const os::Time now = os::Now();
  if (now < next_look_) return false;
  next_look_ = now + tuning::kLookForUrgentJob;
  if (parent_ != nullptr && UrgentJobWaits(engine, seat_.deque.lane, seat_.deque.priority)) {
    WithdrawOffers();
    if (!helpers_.AnyRuns()) return true;
  }
  Recruit(run_.crew().ready().Size());
  return false;
}

// --- Helpers ---

// Sees that somebody may come for `steps` that are ready, since this runner's next one may block.
// Whoever comes does the same for those that it leaves.
void Runner::Recruit(std::size_t steps) {
  if (steps == 0 || unanswered_.LoadRelaxed() != 0) return;
  WithdrawOffers();
  for (std::size_t i = 0; i < std::min(steps, tuning::kWakeFanOut) && helpers_.Offer(); ++i) {
    unanswered_.Add<os::kRelaxed>(1);
  }
}

void Runner::WithdrawOffers() {
  if (const std::size_t count = helpers_.Withdraw(); count != 0) {
    unanswered_.Add<os::kRelaxed>(0 - count);
  }
}

// The branch of this runner's forks. The thief may be an idle runner of this run that waits for its
// helpers. That one goes back to its own loop, or two threads could pile up runners without end.
void Runner::Answer() {
  const ForkDeque* const thief = ForkingThread(run_.engine())->deque;
  const Runner* above = parent_;
  while (above != nullptr && &above->seat_.deque != thief) above = above->parent_;
  run_.crew().Arrive(unanswered_, above == nullptr);
  if (above == nullptr) Runner(run_, this).Work();
}

// --- Waiting ---

// For an idle runner. Returns false if it has not been called, and has no helper to stay for.
bool Runner::AwaitCall() {
  SpinBudget& budget = seat_.deque.spin;
  if (const os::Duration spin = budget.Take(); spin != os::Duration::zero()) {
    const auto is_called = [this] { return !seat_.is_idle.LoadRelaxed(); };
    const bool paid_off = os::YieldUntil(is_called, tuning::kSpinBeforeYielding, spin);
    budget.Record(paid_off);
    if (paid_off) return true;
  }
  return helpers_.AnyRuns() && (!run_.crew().Sleep(seat_) || AwaitCallOrHelpers());
}

bool Runner::AwaitCallOrHelpers() NO_THREAD_SAFETY_ANALYSIS {
  ForkDeque& own = seat_.deque;
  const os::PromptLock lock(own.mutex);
  while (seat_.is_idle.LoadRelaxed()) {
    const Theft* const helper = helpers_.Running();
    if (helper == nullptr) return false;
    own.awaited.Store<os::kRelaxed>(helper);
    // Others see this only if the lock is let go of, which is for a part that it has stolen.
    seat_.is_helping = true;
    const bool has_helped = Theft::HelpOnce(run_.engine(), own);
    seat_.is_helping = false;
    if (!has_helped) own.mutex.Wait(own.parker);
    own.awaited.Store<os::kRelaxed>(nullptr);
  }
  return true;
}

}  // namespace jobpool::detail
