#include "fork/call_in_pool.hpp"

#include <jobpool/detail/loop.hpp>
#include <jobpool/detail/receipt.hpp>
#include <os/float_mode.hpp>

#include "queue/fork_deque.hpp"
#include "results/submit.hpp"

#include <utility>

namespace jobpool::detail {
namespace {

// A job that is run by its waiter (P7) may be on a thread with no deque, such as the dispatcher in
// on_error. For this scope it has one that is full, so that its forks are plain calls.
class PlainCallsScope {
 public:
  explicit PlainCallsScope(const PoolIdentity& pool)
      : thread_(pool.CallingThread()),
        own_pool_(std::exchange(thread_.forks_for, &pool)),
        own_deque_(std::exchange(thread_.deque, &full_)) {
    full_.MakeFull();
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

[[gnu::noinline]] void CallWithoutForking(const Engine& engine, Callback work) {
  const PlainCallsScope plain_calls(engine.identity());
  work();
}

}  // namespace

Status RunAsJob(Engine& engine, Callback work, const std::stop_token& stop) {
  const auto job = [&engine, work, mode = os::CurrentFloatMode()] {
    const os::FloatModeScope float_mode(mode);
    ForkingThread(engine) != nullptr ? work() : CallWithoutForking(engine, work);
  };
  const Receipt receipt = WithOffer<void>(job, [&](const Offer& offer) {
    return Submit(engine, offer, {.stop = stop}, Submitter::kWaitsAtOnce);
  });
  const Status status = receipt.Wait({});
  if (status == Status::kFailed) receipt.Get<void>();
  return status;
}

void CallInPool(Engine& engine, Callback work) {
  ForkingThread(engine) != nullptr ? work() : ThrowUnlessOk(RunAsJob(engine, work));
}

}  // namespace jobpool::detail
