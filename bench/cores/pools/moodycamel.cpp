// Workers on a BlockingConcurrentQueue, with the tokens that its documentation advises.
#if __has_include(<blockingconcurrentqueue.h>)
#include <blockingconcurrentqueue.h>
#elif __has_include(<moodycamel/blockingconcurrentqueue.h>)
#include <moodycamel/blockingconcurrentqueue.h>
#else
#include <concurrentqueue/blockingconcurrentqueue.h>
#endif

#include <cstddef>
#include <functional>
#include <span>
#include <thread>

#include "loads/loads.hpp"

namespace cores {
namespace {

class MoodycamelPool {
 public:
  explicit MoodycamelPool(std::size_t workers) {
    for (std::size_t i = 0; i < workers; ++i) std::thread([this] { Serve(); }).detach();
  }

  // Each thread that pushes has a token, which is never destroyed.
  void Push(Job job) {
    thread_local auto* const token = new moodycamel::ProducerToken(jobs_);
    jobs_.enqueue(*token, job);
  }

 private:
  [[noreturn]] void Serve() {
    moodycamel::ConsumerToken token(jobs_);
    std::function<void()> job;
    while (true) {
      jobs_.wait_dequeue(token, job);
      job();
    }
  }

  moodycamel::BlockingConcurrentQueue<std::function<void()>> jobs_;
};

}  // namespace

std::span<const Load> Loads() { return kStreamOnly<MoodycamelPool>; }

}  // namespace cores
