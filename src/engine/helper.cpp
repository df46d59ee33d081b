#include "engine/helper.hpp"

#include <os/compiler.hpp>

#include "base/run_then.hpp"

#include <utility>

namespace jobpool::detail {

void Helper::EndAsCaller() {
  engine_.AssertHeld();
  engine_.workers().ExpectCaller(true);
  GiveBack();
}

bool Helper::Borrow() {
  engine_.AssertHeld();
  if (!is_caller_ || !engine_.workers().BelowLimit() || engine_.backlog().cancelled()) return false;
  if (borrowed_ != nullptr) return true;
  borrowed_ = engine_.workers().Lend();
  if (borrowed_ == nullptr) return false;
  thread_.BecomeWorker(engine_.identity(), borrowed_->state, borrowed_->forks);
  if (engine_.pool_clock().IsForTests())
    lenders_watch_ = std::exchange(borrowed_->state.sleep_watch, &os::SleepWatch::Begin());
  return true;
}

void Helper::GiveBack() {
  engine_.AssertHeld();
  if (borrowed_ == nullptr) return;
  thread_.LeavePool();
  borrowed_->state.sleep_watch = lenders_watch_;
  engine_.Register(*std::exchange(borrowed_, nullptr), false);
}

// A deque's forks all count against one lane, so a job of another lane needs a deque of its own.
JOBPOOL_NOINLINE void Helper::RunWithOwnDeque(TakenJob& job) NO_THREAD_SAFETY_ANALYSIS {
  ForkDeque deque(engine_.config().cpus);
  // A job that has a turn of its own names the lane when it begins.
  const bool borrows_slot =
      job.turn.lane == nullptr && (job.verdict == Status::kOk || job.ticket->IsUnderWay());
  deque.lane = borrows_slot ? SubLaneOf(*job.ticket) : nullptr;
  ForkDeque* const outer = std::exchange(thread_.deque, &deque);
  const auto restore = [&]() REQUIRES(engine_) {
    engine_.fork_board().Withdraw(deque);
    thread_.deque = outer;
  };
  RunThen([&]() REQUIRES(engine_) { RunJob(engine_, job); }, restore);
}

}  // namespace jobpool::detail
