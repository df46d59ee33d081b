// jobpool on the timed loads whose calls every release has, so that it builds on any revision.
#include <jobpool/jobpool.hpp>

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "harness/job_loads.hpp"
#include "harness/push_loads.hpp"
#include "harness/recursive_loads.hpp"
#include "harness/result_loads.hpp"
#include "pools/jobpool/adapters.hpp"

namespace bench {
namespace {

class Batches : public FixedPool {
 public:
  using FixedPool::FixedPool;

  void Group(auto fill) {
    jobpool::Batch<> batch(pool());
    fill([&](auto job) { batch.Queue(job); });
    batch.WaitAll();
  }
};

std::uint64_t SubmitFibonacci(jobpool::Pool& pool, unsigned n) {
  if (n < 2) return n;
  auto first = pool.Submit([&pool, n] { return SubmitFibonacci(pool, n - 1); });
  const std::uint64_t second = SubmitFibonacci(pool, n - 2);
  return first.Get() + second;
}

// The first call is a job too, so that all the others are made from inside the pool.
Figures FibonacciByFutures(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  return TimePasses<Fibonacci>(load, [&](Fibonacci& fibonacci) {
    fibonacci.Give(pool.Submit([&] { return SubmitFibonacci(pool, fibonacci.n); }).Get());
  });
}

// The pushing thread's time alone: it fills the queue, again and again, while no worker competes.
template <std::derived_from<FixedPool> P>
Figures PushCost(const Load& load) {
  if (load.queue == 0) throw std::invalid_argument("push-cost needs a queue");
  P pool(load);
  Slots slots(load.jobs);
  Clock::duration time{};
  for (std::size_t first = 0; first < load.jobs; first += load.queue) {
    const std::size_t last = std::min(first + load.queue, load.jobs);
    WithWorkersHeld(pool.pool(),
                    [&] { time += Time([&] { PushWork(pool, load.work, slots, first, last); }); });
  }
  slots.Check();
  return PerJob(time, load.jobs);
}

Figures Lifecycle(const Load& load) {
  return {{"ms", Milliseconds(Time([&] { FixedPool(load).pool().Release(); }))}};
}

Figures Futures(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  return SubmitAndGet(
      load, [&](WorkingValueJob job) { return pool.Submit(job); },
      [](auto& future) { return future.Get(); });
}

Figures Batch(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  return WarmThenTime(load, [&](Slots& slots, std::size_t jobs) {
    jobpool::Batch<> batch(pool);
    for (std::size_t job = 0; job < jobs; ++job) batch.Queue(EmptyJob{slots.At(job)});
    batch.WaitAll();
  });
}

// Also reports the most items ever in flight, so that a peer can be given the default window.
Figures Pipeline(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  std::size_t window = 0;
  Figures figures = WarmThenTime(load, [&](Slots& slots, std::size_t /*jobs*/) {
    Stages stages(load.work, slots);
    const auto sink = [&](std::size_t item) {
      window = std::max(window, stages.InFlight());
      stages.Sink(item);
    };
    jobpool::Pipeline(
        pool, [&] { return stages.Source(); },
        [&](std::size_t item) { return stages.Transform(item); }, sink, {.window = load.window});
  });
  figures["window"] = static_cast<double>(window);
  return figures;
}

Figures ForEach(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  return WarmThenTime(load, [&](Slots& slots, std::size_t /*jobs*/) {
    jobpool::ForEach(pool, slots.All(), LoopBody(load.work, slots));
  });
}

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  return {
      {"", PushRunners<FixedPool>({{kStream, Stream<FixedPool>},
                                   {kRounds, Rounds<CountingPool>},
                                   {kSpawning, Spawning<FixedPool>},
                                   {kNestedGroups, NestedGroups<Batches>},
                                   {kFibonacciByFutures, FibonacciByFutures},
                                   {kPushCost, PushCost<FixedPool>},
                                   {kLifecycle, Lifecycle},
                                   {kFutures, Futures},
                                   {kBatch, Batch},
                                   {kPipeline, Pipeline},
                                   {kForEach, ForEach}})},
      {"wait-count", PushRunners<CountingPool>()},
      {"elastic", PushRunners<LazyPool>({{kColdStart, ColdStart<LazyPool>}})},
      {"push-many", {{kThroughput, Throughput<BulkPool>}, {kPushCost, PushCost<BulkPool>}}},
  };
}

}  // namespace bench
