#include <taskflow/taskflow.hpp>

#include "harness/push_loads.hpp"
#include "harness/result_loads.hpp"

namespace bench {
namespace {

class TaskflowPool {
 public:
  explicit TaskflowPool(const Load& load) : executor_(load.workers) {}

  void Expect(std::size_t /*jobs*/) {}
  void Push(std::invocable auto job) { executor_.silent_async(job); }
  void Wait() { executor_.wait_for_all(); }

 private:
  tf::Executor executor_;
};

Figures Futures(const Load& load) {
  tf::Executor executor(load.workers);
  return SubmitAndGet(
      load, [&](ValueJob job) { return executor.async(job); },
      [](auto& future) { return future.get(); });
}

}  // namespace

std::map<std::string, Runners> Variants() {
  return {{"", PushRunners<TaskflowPool>({{Method::kFutures, Futures}})}};
}

}  // namespace bench
