// Only the executor's workers run anything: the calling thread waits.
#include <taskflow/algorithm/for_each.hpp>
#include <taskflow/algorithm/pipeline.hpp>
#include <taskflow/algorithm/reduce.hpp>
#include <taskflow/algorithm/sort.hpp>
#include <taskflow/taskflow.hpp>

#include <functional>

#include "harness/graph_loads.hpp"
#include "harness/job_loads.hpp"
#include "harness/push_loads.hpp"
#include "harness/recursive_loads.hpp"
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

// Only a worker may make a task group, so a recursion starts as a task.
class TaskGroups {
 public:
  explicit TaskGroups(const Load& load) : executor_(load.workers) {}

  void Enter(std::invocable auto action) { executor_.async(action).get(); }

  void Fork(std::invocable auto first, std::invocable auto second) {
    tf::TaskGroup group = executor_.task_group();
    group.silent_async(first);
    second();
    group.corun();
  }

  void Group(auto fill) {
    tf::TaskGroup group = executor_.task_group();
    fill([&](auto job) { group.silent_async(job); });
    group.corun();
  }

 private:
  tf::Executor executor_;
};

class TaskflowGraphs {
 public:
  using Graph = tf::Taskflow;
  using Step = tf::Task;

  explicit TaskflowGraphs(const Load& load) : executor_(load.workers) {}

  static Step Add(Graph& graph, GraphJob job) { return graph.emplace(job); }
  static void Connect(Step earlier, Step later) { later.succeed(earlier); }
  void Run(Graph& graph) { executor_.run(graph).wait(); }

 private:
  tf::Executor executor_;
};

// The graph is built once and run many times.
Figures ShortLoops(const Load& load) {
  tf::Executor executor(load.workers);
  return TimePasses<SquareRoots>(load, [&](SquareRoots& roots) {
    tf::Taskflow graph;
    graph.for_each_index(std::size_t{0}, roots.size(), std::size_t{1}, roots.Body());
    for (std::size_t loop = 0; loop < roots.Units(); ++loop) executor.run(graph).wait();
  });
}

Figures Sort(const Load& load) {
  tf::Executor executor(load.workers);
  return TimePasses<Unsorted>(load, [&](Unsorted& input) {
    tf::Taskflow graph;
    graph.sort(input.values().begin(), input.values().end());
    executor.run(graph).wait();
  });
}

Figures Reduce(const Load& load) {
  tf::Executor executor(load.workers);
  return TimePasses<Terms>(load, [&](Terms& terms) {
    double sum = 0;
    tf::Taskflow graph;
    graph.reduce(terms.values().begin(), terms.values().end(), sum, std::plus());
    executor.run(graph).wait();
    terms.GiveSum(sum);
  });
}

// An item's token is its number, so the stages need no buffer between them.
Figures Pipeline(const Load& load) {
  tf::Executor executor(load.workers);
  return WarmThenTime(load, [&](Slots& slots, std::size_t /*jobs*/) {
    using enum tf::PipeType;
    Stages stages(load.work, slots);
    const auto source = [&](tf::Pipeflow& flow) {
      if (!stages.Source()) flow.stop();
    };
    const auto transform = [&](tf::Pipeflow& flow) { stages.Transform(flow.token()); };
    const auto sink = [&](tf::Pipeflow& flow) { stages.Sink(flow.token()); };
    tf::Pipeline pipeline(Window(load), tf::Pipe(SERIAL, std::cref(source)),
                          tf::Pipe(PARALLEL, std::cref(transform)),
                          tf::Pipe(SERIAL, std::cref(sink)));
    tf::Taskflow graph;
    graph.composed_of(pipeline);
    executor.run(graph).get();
  });
}

Figures Futures(const Load& load) {
  tf::Executor executor(load.workers);
  return SubmitAndGet(
      load, [&](WorkingValueJob job) { return executor.async(job); },
      [](auto& future) { return future.get(); });
}

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  const Runners own{{kNestedGroups, NestedGroups<TaskGroups>},
                    {kShortLoops, ShortLoops},
                    {kSort, Sort},
                    {kReduce, Reduce},
                    {kPipeline, Pipeline},
                    {kFutures, Futures}};
  return {{"", Join({PushRunners<TaskflowPool>(own), JobRunners<TaskflowPool>(),
                     ForkRunners<TaskGroups>(), GraphRunners<TaskflowGraphs>()})}};
}

}  // namespace bench
