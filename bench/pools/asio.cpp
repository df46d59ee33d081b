#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>

#include <future>
#include <utility>
#include <vector>

#include "harness/countdown.hpp"
#include "harness/lane_loads.hpp"
#include "harness/push_loads.hpp"
#include "harness/result_loads.hpp"
#include "harness/timer_loads.hpp"

namespace bench {
namespace {

// Naming the executor's type spares strands and timers the cost of Asio's polymorphic one.
using Executor = asio::thread_pool::executor_type;

class AsioPool : public Countdown {
 public:
  explicit AsioPool(const Load& load) : pool_(load.workers) {}

  void Push(std::invocable auto job) { asio::post(pool_, Counted(job)); }

 protected:
  Executor executor() { return pool_.get_executor(); }

 private:
  asio::thread_pool pool_;
};

class StrandPool : public AsioPool {
 public:
  explicit StrandPool(const Load& load) : AsioPool(load) {
    while (strands_.size() < load.size) strands_.push_back(asio::make_strand(executor()));
  }

  void PushWithKey(std::invocable auto job, std::size_t key) {
    asio::post(strands_[key], Counted(job));
  }

 private:
  std::vector<asio::strand<Executor>> strands_;
};

// A timer must outlive its wait. They are kept in one vector, which is the cheapest place.
class SteadyTimerPool : public AsioPool {
 public:
  using AsioPool::AsioPool;

  void Expect(std::size_t jobs) {
    AsioPool::Expect(jobs);
    timers_.reserve(jobs);
  }

  void PushAt(std::invocable auto job, Clock::time_point due) {
    timers_.emplace_back(executor(), due).async_wait([this, job](const asio::error_code& error) {
      if (!error) job();
      Done();
    });
  }

  void PushCancellable(EmptyJob job, Clock::time_point due) { PushAt(job, due); }

  void CancelAll() {
    for (auto& timer : timers_) Require(timer.cancel() == 1, "what cancel returned");
  }

  void Forget() { timers_.clear(); }

 private:
  std::vector<asio::steady_timer::rebind_executor<Executor>::other> timers_;
};

// A bare packaged_task allocates less than asio::use_future does.
Figures Futures(const Load& load) {
  asio::thread_pool pool(load.workers);
  const auto submit = [&](WorkingValueJob job) {
    std::packaged_task<std::size_t()> task(job);
    auto future = task.get_future();
    asio::post(pool, [task = std::move(task)]() mutable { task(); });
    return future;
  };
  return SubmitAndGet(load, submit, [](auto& future) { return future.get(); });
}

}  // namespace

std::map<std::string, Runners> Variants() {
  return {{"", PushRunners<AsioPool>({{Method::kFutures, Futures}})},
          {"strands", {{Method::kKeys, Keys<StrandPool>}}},
          {"timers", TimerRunners<SteadyTimerPool>()}};
}

}  // namespace bench
