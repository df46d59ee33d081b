// Workers on a BlockingConcurrentQueue, with the tokens that its documentation advises.
#if __has_include(<blockingconcurrentqueue.h>)
#include <blockingconcurrentqueue.h>
#elif __has_include(<moodycamel/blockingconcurrentqueue.h>)
#include <moodycamel/blockingconcurrentqueue.h>
#else
#include <concurrentqueue/blockingconcurrentqueue.h>
#endif

#include <functional>
#include <thread>
#include <utility>
#include <vector>

#include "harness/countdown.hpp"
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

  void Push(std::function<void()> job) { jobs_.enqueue(std::move(job)); }

  void PushEach(std::size_t first, std::size_t last, std::invocable<std::size_t> auto make_job) {
    const moodycamel::ProducerToken token(jobs_);
    for (std::size_t job = first; job < last; ++job) jobs_.enqueue(token, make_job(job));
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

std::map<std::string, Runners> Variants() { return {{"", PushRunners<MoodycamelPool>()}}; }

}  // namespace bench
