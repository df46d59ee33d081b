#include <folly/executors/CPUThreadPoolExecutor.h>
#include <folly/executors/SerialExecutor.h>
#include <folly/futures/Future.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "harness/compose_loads.hpp"
#include "harness/countdown.hpp"
#include "harness/job_loads.hpp"
#include "harness/lane_loads.hpp"
#include "harness/push_loads.hpp"
#include "harness/result_loads.hpp"

namespace bench {
namespace {

using Executor = folly::CPUThreadPoolExecutor;

// folly advises throttling wake-ups where many very short jobs come at once. It would only delay
// jobs that sleep, or that the caller waits for a few at a time.
std::chrono::microseconds WakeUpInterval(const Load& load) {
  const bool flood =
      load.method == Method::kThroughput && load.work.ns == 0 && load.work.sleep_us == 0;
  const bool burst = flood || load.method == Method::kStream || load.method == Method::kSpawning ||
                     load.method == Method::kPriorities || load.method == Method::kThreeLanes ||
                     load.method == Method::kKeys || load.method == Method::kWhenAll;
  return std::chrono::microseconds(burst ? 100 : 0);
}

// Every thread is kept, on the queue that folly recommends for many short jobs.
class FollyPool : public Countdown {
 public:
  explicit FollyPool(const Load& load)
      : FollyPool(load, Executor::makeThrottledLifoSemQueue(WakeUpInterval(load))) {}

  void Push(std::invocable auto job) { executor_.add(Counted(job)); }

  // A promise and a plain add: folly::via would also chain a continuation.
  folly::SemiFuture<std::size_t> Submit(std::invocable auto job) {
    folly::Promise<std::size_t> promise;
    auto future = promise.getSemiFuture();
    executor_.add([job, promise = std::move(promise)]() mutable { promise.setWith(job); });
    return future;
  }

  Executor& executor() { return executor_; }

 protected:
  FollyPool(const Load& load, std::unique_ptr<folly::BlockingQueue<Executor::CPUTask>> queue)
      : executor_(std::pair(load.workers, load.workers), std::move(queue)) {}

 private:
  Executor executor_;
};

class PriorityQueuePool : public FollyPool {
 public:
  explicit PriorityQueuePool(const Load& load)
      : FollyPool(load, Executor::makeThrottledLifoSemPriorityQueue(kPriorityLevels,
                                                                    WakeUpInterval(load))) {}

  void PushWithPriority(std::invocable auto job, int priority) {
    executor().addWithPriority(Counted(job), static_cast<std::int8_t>(priority));
  }
};

class SerialExecutorPool : public FollyPool {
 public:
  explicit SerialExecutorPool(const Load& load) : FollyPool(load) {
    while (serials_.size() < load.size) {
      serials_.push_back(folly::SerialExecutor::create(folly::getKeepAliveToken(executor())));
    }
  }

  void PushWithKey(std::invocable auto job, std::size_t key) { serials_[key]->add(Counted(job)); }

 private:
  std::vector<folly::Executor::KeepAlive<folly::SerialExecutor>> serials_;
};

Figures Futures(const Load& load) {
  FollyPool pool(load);
  return SubmitAndGet(
      load, [&](WorkingValueJob job) { return pool.Submit(job); },
      [](auto& future) { return std::move(future).get(); });
}

// Each link is a job of the executor, as each Then is of the pool; thenValueInline would not be.
Figures ThenChain(const Load& load) {
  FollyPool pool(load);
  return ChainAndGet(
      load, [&](ValueJob job) { return pool.Submit(job).via(&pool.executor()); },
      [](auto& future, AddOne link) { return std::move(future).thenValue(link); },
      [](auto& future) { return std::move(future).get(); });
}

Figures Collect(const Load& load) {
  FollyPool pool(load);
  return SubmitAndGather(
      load, [&](ValueJob job) { return pool.Submit(job); },
      [](auto& futures) { return folly::collect(std::move(futures)).get(); });
}

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  const Runners own{{kFutures, Futures}, {kThenChain, ThenChain}, {kWhenAll, Collect}};
  return {{"", Join({PushRunners<FollyPool>(own), JobRunners<FollyPool>()})},
          {"priorities",
           {{kPriorities, Priorities<PriorityQueuePool>},
            {kThreeLanes, Priorities<PriorityQueuePool>},
            {kUrgent, Urgent<PriorityQueuePool>}}},
          {"serial", {{kKeys, Keys<SerialExecutorPool>}}}};
}

}  // namespace bench
