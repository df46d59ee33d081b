// What a program does without a pool: start a thread for each job, or just call it.
#include <mutex>
#include <numeric>
#include <thread>
#include <vector>

#include "harness/job_loads.hpp"
#include "harness/push_loads.hpp"
#include "harness/recursive_loads.hpp"
#include "harness/result_loads.hpp"
#include "harness/skynet.hpp"

namespace bench {
namespace {

class ThreadPerJob {
 public:
  explicit ThreadPerJob(const Load& /*load*/) {}

  void Expect(std::size_t jobs) { threads_.reserve(jobs); }

  void Push(std::invocable auto job) {
    const std::lock_guard lock(mutex_);
    threads_.emplace_back(job);
  }

  void Wait() { threads_.clear(); }

 private:
  std::mutex mutex_;
  std::vector<std::jthread> threads_;
};

struct Serial {
  explicit Serial(const Load& /*load*/) {}

  static void Expect(std::size_t /*jobs*/) {}
  static void Push(std::invocable auto job) { job(); }
  static void Wait() {}

  static void Fork(std::invocable auto first, std::invocable auto second) {
    first();
    second();
  }

  static void Group(auto fill) {
    fill([](auto job) { job(); });
  }
};

Figures ShortLoops(const Load& load) {
  return TimePasses<SquareRoots>(load, [](SquareRoots& roots) {
    const auto body = roots.Body();
    for (std::size_t loop = 0; loop < roots.Units(); ++loop) {
      for (std::size_t i = 0; i < roots.size(); ++i) body(i);
      asm volatile("" : : : "memory");  // so that the compiler cannot merge one loop with the next
    }
  });
}

Figures Sort(const Load& load) {
  return TimePasses<Unsorted>(load, [](Unsorted& input) { SerialSort(input.values()); });
}

Figures Reduce(const Load& load) {
  return TimePasses<Terms>(load, [](Terms& terms) {
    terms.GiveSum(std::accumulate(terms.values().begin(), terms.values().end(), 0.0));
  });
}

Figures Pipeline(const Load& load) {
  return WarmThenTime(load, [&](Slots& slots, std::size_t /*jobs*/) {
    Stages stages(load.work, slots);
    while (const auto item = stages.Source()) stages.Sink(stages.Transform(*item));
  });
}

Figures StartAndJoin(const Load& load) {
  Load one_each = load;
  one_each.jobs = load.workers;
  return ColdStart<ThreadPerJob>(one_each);
}

Figures Calibration(const Load& /*load*/) { return {{"spin_ns", CalibrateSpin()}}; }

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  const Runners threads{{kCalibration, Calibration},
                        {kColdStart, ColdStart<ThreadPerJob>},
                        {kLifecycle, StartAndJoin}};
  const Runners serial{{kThroughput, Throughput<Serial>},
                       {kNestedGroups, NestedGroups<Serial>},
                       {kFibonacciByFutures, FibonacciByForks<Serial>},
                       {kShortLoops, ShortLoops},
                       {kSort, Sort},
                       {kReduce, Reduce},
                       {kPipeline, Pipeline}};
  return {{"", threads},
          {"serial",
           Join({serial, JobRunners<Serial>(), ForkRunners<Serial>(), SkynetRunners<Serial>()})}};
}

}  // namespace bench
