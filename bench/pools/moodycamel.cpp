// Workers on a BlockingConcurrentQueue, with the tokens that its documentation advises.
#if __has_include(<blockingconcurrentqueue.h>)
#include <blockingconcurrentqueue.h>
#elif __has_include(<moodycamel/blockingconcurrentqueue.h>)
#include <moodycamel/blockingconcurrentqueue.h>
#else
#include <concurrentqueue/blockingconcurrentqueue.h>
#endif

#include <functional>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "harness/countdown.hpp"
#include "harness/job_loads.hpp"
#include "harness/push_loads.hpp"

namespace bench {
namespace {

// A failed enqueue needs no check here: it loses a job, and that fails the run.
class MoodycamelPool : public Countdown {
 public:
  explicit MoodycamelPool(const Load& load) : jobs_(load.queue) {
    for (std::size_t i = 0; i < load.workers; ++i) threads_.emplace_back([this] { Serve(); });
  }

  // An empty job stops one worker.
  ~MoodycamelPool() {
    for (std::size_t i = 0; i < threads_.size(); ++i) Push(nullptr);
  }

  // Each thread that pushes has a token. A queue invalidates its tokens when it is destroyed.
  void Push(std::function<void()> job) {
    thread_local std::optional<moodycamel::ProducerToken> token;
    if (!token || !token->valid()) token.emplace(jobs_);
    jobs_.enqueue(*token, std::move(job));
  }

 private:
  void Serve() {
    moodycamel::ConsumerToken token(jobs_);
    std::function<void()> job;
    for (jobs_.wait_dequeue(token, job); job; jobs_.wait_dequeue(token, job)) {
      job();
      Done();
    }
  }

  moodycamel::BlockingConcurrentQueue<std::function<void()>> jobs_;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::map<std::string, Runners> Variants() {
  return {{"", Join({PushRunners<MoodycamelPool>(), JobRunners<MoodycamelPool>()})}};
}

}  // namespace bench
