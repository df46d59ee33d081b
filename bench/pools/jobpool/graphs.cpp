// jobpool on the loads that need graphs or parallel tasks.
#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>

#include <cstdint>
#include <utility>

#include "harness/graph_loads.hpp"
#include "harness/workloads.hpp"
#include "pools/jobpool/adapters.hpp"

namespace bench {
namespace {

class JobpoolGraphs {
 public:
  using Graph = jobpool::Graph;
  using Step = jobpool::Step;

  explicit JobpoolGraphs(const Load& load) : pool_(FixedOptions(load)) {}

  static Step Add(Graph& graph, GraphJob job) { return graph.Add(job); }
  static void Connect(Step earlier, Step later) { later.After(earlier); }
  void Run(Graph& graph) { graph.Run(pool_); }

 private:
  jobpool::Pool pool_;
};

using Number = jobpool::Task<std::uint64_t>;

Number FibonacciOfBoth(jobpool::Pool& pool, unsigned n) {
  if (n < 2) co_return n;
  const auto [first, second] =
      co_await jobpool::WhenAll(FibonacciOfBoth(pool, n - 1), FibonacciOfBoth(pool, n - 2));
  co_return first + second;
}

// As with a task group, one half is a job and the other a call.
Number FibonacciOfSubmitted(jobpool::Pool& pool, unsigned n) {
  if (n < 2) co_return n;
  auto first = pool.Submit([&pool, n] { return FibonacciOfSubmitted(pool, n - 1); });
  const std::uint64_t second = co_await FibonacciOfSubmitted(pool, n - 2);
  co_return second + co_await std::move(first);
}

template <Number (*kTask)(jobpool::Pool&, unsigned)>
Figures FibonacciByTasks(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  return TimePasses<Fibonacci>(load, [&](Fibonacci& fibonacci) {
    fibonacci.Give(pool.Submit([&] { return kTask(pool, fibonacci.n); }).Get());
  });
}

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  const Runners tasks{{kFibonacciByWhenAll, WithPeakMemory<FibonacciByTasks<FibonacciOfBoth>>},
                      {kFibonacciByAwaits, WithPeakMemory<FibonacciByTasks<FibonacciOfSubmitted>>}};
  return {{"", Join({tasks, GraphRunners<JobpoolGraphs>()})}};
}

}  // namespace bench
