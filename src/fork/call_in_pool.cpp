#include "fork/call_in_pool.hpp"

#include <jobpool/detail/loop.hpp>
#include <jobpool/detail/receipt.hpp>
#include <os/compiler.hpp>
#include <os/float_mode.hpp>
#include <os/stop.hpp>

#include "fork/callers_call.hpp"
#include "queue/fork_deque.hpp"
#include "results/submit.hpp"

#include <utility>

namespace jobpool::detail {
namespace {

// A job that is run by its waiter (P7) may be on a thread with no deque, such as the dispatcher in
// on_error. For this scope it has one that is full, so that its forks are plain calls.
class PlainCallsScope {
 public:
  PlainCallsScope(const PoolIdentity& pool, LaneState* lane)
      : thread_(pool.CallingThread()),
        own_pool_(std::exchange(thread_.forks_for, &pool)),
        own_deque_(std::exchange(thread_.deque, &full_)) {
    full_.MakeFull();
    full_.lane = lane;
  }
  ~PlainCallsScope() {
    thread_.forks_for = own_pool_;
    thread_.deque = own_deque_;
  }
  PlainCallsScope(const PlainCallsScope&) = delete;
  PlainCallsScope& operator=(const PlainCallsScope&) = delete;

 private:
  ForkDeque full_{1};
  ThreadState& thread_;
  const PoolIdentity* const own_pool_;
  ForkDeque* const own_deque_;
};

JOBPOOL_NOINLINE void CallWithoutForking(Target target, Callback work) {
  const PlainCallsScope plain_calls(target.engine->identity(), target.lane);
  work();
}

}  // namespace

Status RunAsJob(Target target, Callback work, const std::stop_token& stop) {
  if (target.lane == nullptr && !os::CanStop(stop) && TryRunAsCaller(*target.engine, work))
    return Status::kOk;
  const auto job = [target, work, mode = os::CurrentFloatMode()] {
    const os::FloatModeScope float_mode(mode);
    MayFork(target) ? work() : CallWithoutForking(target, work);
  };
  const Receipt receipt = WithOffer<void>(job, [&](const Offer& offer) {
    return Submit(target, offer, {.stop = stop}, Submitter::kWaitsAtOnce);
  });
  const Status status = receipt.Wait({});
  if (status == Status::kFailed) receipt.Get<void>();
  return status;
}

void CallInPool(Target target, Callback work) {
  MayFork(target) ? work() : ThrowUnlessOk(RunAsJob(target, work));
}

bool ForksInLane(Target target) noexcept { return MayFork(target); }

}  // namespace jobpool::detail
