#include <folly/executors/CPUThreadPoolExecutor.h>
#include <folly/futures/Future.h>

#include <chrono>
#include <utility>

#include "harness/countdown.hpp"
#include "harness/job_loads.hpp"
#include "harness/push_loads.hpp"
#include "harness/result_loads.hpp"

namespace bench {
namespace {

// folly advises throttling wake-ups where many very short jobs come at once. It would only delay
// jobs that sleep, or that the caller waits for a few at a time.
std::chrono::microseconds WakeUpInterval(const Load& load) {
  const bool flood =
      load.method == Method::kThroughput && load.work.ns == 0 && load.work.sleep_us == 0;
  const bool burst = flood || load.method == Method::kStream || load.method == Method::kSpawning;
  return std::chrono::microseconds(burst ? 100 : 0);
}

// Every thread is kept, on the queue that folly recommends for many short jobs.
class FollyPool : public Countdown {
 public:
  explicit FollyPool(const Load& load)
      : executor_(std::pair(load.workers, load.workers),
                  folly::CPUThreadPoolExecutor::makeThrottledLifoSemQueue(WakeUpInterval(load))) {}

  void Push(std::invocable auto job) { executor_.add(Counted(job)); }

  // A promise and a plain add: folly::via would also chain a continuation.
  folly::SemiFuture<std::size_t> Submit(ValueJob job) {
    folly::Promise<std::size_t> promise;
    auto future = promise.getSemiFuture();
    executor_.add([job, promise = std::move(promise)]() mutable { promise.setWith(job); });
    return future;
  }

 private:
  folly::CPUThreadPoolExecutor executor_;
};

Figures Futures(const Load& load) {
  FollyPool pool(load);
  return SubmitAndGet(
      load, [&](ValueJob job) { return pool.Submit(job); },
      [](auto& future) { return std::move(future).get(); });
}

}  // namespace

std::map<std::string, Runners> Variants() {
  return {
      {"", Join({PushRunners<FollyPool>({{Method::kFutures, Futures}}), JobRunners<FollyPool>()})}};
}

}  // namespace bench
