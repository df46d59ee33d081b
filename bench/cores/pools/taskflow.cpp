// Only the executor's workers run anything: the calling thread waits.
#include <taskflow/algorithm/for_each.hpp>
#include <taskflow/algorithm/scan.hpp>
#include <taskflow/taskflow.hpp>

#include <concepts>
#include <cstddef>
#include <future>
#include <span>
#include <vector>

#include "loads/loads.hpp"

namespace cores {
namespace {

class Taskflow {
 public:
  struct Graph : tf::Taskflow {
    using Step = tf::Task;
    Step Add(Job job) { return emplace(job); }
    static void Connect(Step earlier, Step later) { later.succeed(earlier); }
  };

  explicit Taskflow(std::size_t workers) : executor_(workers) {}

  void Push(std::invocable auto job) { executor_.silent_async(job); }

  void Fork(std::invocable auto first, std::invocable auto second) {
    tf::TaskGroup group = executor_.task_group();
    group.silent_async(first);
    second();
    group.corun();
  }

  void Tree(const Share& share) {
    OnWorker([&] { ForkTree(*this, share, 0, share.size); });
  }

  void Loop(const Share& share) {
    tf::Taskflow graph;
    graph.for_each_index(0L, share.size, 1L, [share](long index) { share[index](); });
    executor_.run(graph).wait();
  }

  // The executor counts its own tasks, so it needs no counter beside that.
  void Counted(const Share& share) {
    for (long index = 0; index < share.size; ++index) Push(share[index]);
    executor_.wait_for_all();
  }

  void Grouped(const Share& share) {
    OnWorker([&] {
      tf::TaskGroup group = executor_.task_group();
      for (long index = 0; index < share.size; ++index) group.silent_async(share[index]);
      group.corun();
    });
  }

  void Futures(const Share& share) {
    std::vector<std::future<void>> futures;
    futures.reserve(static_cast<std::size_t>(share.size));
    for (long index = 0; index < share.size; ++index) {
      futures.push_back(executor_.async(share[index]));
    }
    for (std::future<void>& future : futures) future.get();
  }

  void Nested(const Share& share) {
    OnWorker([&] { Nest(share, 0); });
  }

  void Run(Graph& graph) { executor_.run(graph).wait(); }

  void Scan(std::vector<long>& numbers, std::invocable<long, long> auto add) {
    tf::Taskflow graph;
    graph.inclusive_scan(numbers.begin(), numbers.end(), numbers.begin(), add);
    executor_.run(graph).wait();
  }

 private:
  void Nest(const Share& share, long index) {
    share[index]();
    tf::TaskGroup group = executor_.task_group();
    for (const long child : ChildrenOf(index)) {
      if (child < share.size) group.silent_async([this, share, child] { Nest(share, child); });
    }
    group.corun();
  }

  // Only a worker may make a task group.
  void OnWorker(std::invocable auto action) { executor_.async(action).get(); }

  tf::Executor executor_;
};

}  // namespace

std::span<const Load> Loads() { return kCommonLoads<Taskflow>; }

}  // namespace cores
