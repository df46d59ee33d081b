#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/parallel_sort.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <functional>
#include <numeric>

#include "harness/compose_loads.hpp"
#include "harness/countdown.hpp"
#include "harness/graph_loads.hpp"
#include "harness/job_loads.hpp"
#include "harness/push_loads.hpp"
#include "harness/recursive_loads.hpp"
#include "harness/result_loads.hpp"
#include "harness/skynet.hpp"
#include "harness/urgent_in_loop.hpp"

namespace bench {
namespace {

constexpr auto kParallelism = tbb::global_control::max_allowed_parallelism;

// An arena with no slot for the pushing thread, so that only oneTBB's workers run the jobs.
class TbbPool : public Countdown {
 public:
  explicit TbbPool(const Load& load)
      : limit_(kParallelism, load.workers + 1), arena_(static_cast<int>(load.workers), 0) {}

  // Joins the workers: the one that ran the last job may still be inside Done().
  ~TbbPool() {
    arena_.terminate();
    tbb::finalize(scheduler_, std::nothrow);
  }

  void Push(std::invocable auto job) { arena_.enqueue(Counted(job)); }

 private:
  tbb::global_control limit_;
  tbb::task_scheduler_handle scheduler_{tbb::attach{}};
  tbb::task_arena arena_;
};

// Task groups and algorithms run on the calling thread too, so it counts as one of the workers.
class Arena {
 public:
  explicit Arena(const Load& load)
      : limit_(kParallelism, load.workers), arena_(static_cast<int>(load.workers)) {}

  // A task group's destructor throws only if a wait is missing.
  ~Arena() noexcept = default;

  void Enter(std::invocable auto action) { arena_.execute(action); }

  void Expect(std::size_t /*jobs*/) {}
  void Push(std::invocable auto job) { group_.run(job); }
  void Wait() { group_.wait(); }

  static void Fork(std::invocable auto first, std::invocable auto second) {
    tbb::parallel_invoke(first, second);
  }

  static void Group(auto fill) {
    tbb::task_group group;
    fill([&](auto job) { group.run(job); });
    group.wait();
  }

 private:
  tbb::global_control limit_;
  tbb::task_arena arena_;
  tbb::task_group group_;
};

// oneTBB has no futures, so a task group of one job stands for each.
class GroupForks : public Arena {
 public:
  using Arena::Arena;
  ~GroupForks() noexcept = default;

  static void Fork(std::invocable auto first, std::invocable auto second) {
    tbb::task_group group;
    group.run(first);
    second();
    group.wait();
  }
};

// Priorities in oneTBB belong to arenas, so the urgent jobs have one of their own.
class TwoArenas : public Arena {
 public:
  using Arena::Arena;
  ~TwoArenas() noexcept = default;

  void For(std::size_t count, std::invocable<std::size_t> auto body) {
    Enter([&] { tbb::parallel_for(std::size_t{0}, count, body); });
  }
  void PushUrgent(std::invocable auto job) { urgent_.enqueue(urgent_jobs_.defer(job)); }
  void WaitForUrgent() {
    urgent_.execute([&] { urgent_jobs_.wait(); });
  }

 private:
  tbb::task_arena urgent_{1, 0, tbb::task_arena::priority::high};
  tbb::task_group urgent_jobs_;
};

Figures TimeAlgorithm(const Load& load, std::invocable<Slots&, std::size_t> auto run) {
  Arena arena(load);
  return WarmThenTime(
      load, [&](Slots& slots, std::size_t jobs) { arena.Enter([&] { run(slots, jobs); }); });
}

Figures ShortLoops(const Load& load) {
  return TimeInside<Arena, SquareRoots>(load, [](Arena& /*arena*/, SquareRoots& roots) {
    const auto chunk = [body = roots.Body()](const tbb::blocked_range<std::size_t>& range) {
      for (std::size_t i = range.begin(); i < range.end(); ++i) body(i);
    };
    for (std::size_t loop = 0; loop < roots.Units(); ++loop) {
      tbb::parallel_for(tbb::blocked_range<std::size_t>(0, roots.size()), chunk);
    }
  });
}

Figures Sort(const Load& load) {
  return TimeInside<Arena, Unsorted>(load, [](Arena& /*arena*/, Unsorted& input) {
    tbb::parallel_sort(input.values().begin(), input.values().end());
  });
}

// The deterministic reduction splits down to the grain, which should be about 100,000 cycles of
// work.
Figures Reduce(const Load& load) {
  constexpr std::size_t kGrain = 65'536;
  return TimeInside<Arena, Terms>(load, [&](Arena& /*arena*/, Terms& terms) {
    const tbb::blocked_range all(terms.values().begin(), terms.values().end(), kGrain);
    const auto add = [](const auto& range, double sum) {
      return std::accumulate(range.begin(), range.end(), sum);
    };
    terms.GiveSum(tbb::parallel_deterministic_reduce(all, 0.0, add, std::plus()));
  });
}

Figures TaskGroup(const Load& load) {
  return TimeAlgorithm(load, [](Slots& slots, std::size_t jobs) {
    tbb::task_group group;
    for (std::size_t job = 0; job < jobs; ++job) group.run(EmptyJob{slots.At(job)});
    group.wait();
  });
}

Figures ParallelPipeline(const Load& load) {
  return TimeAlgorithm(load, [&](Slots& slots, std::size_t /*jobs*/) {
    using enum tbb::filter_mode;
    Stages stages(load.work, slots);
    const auto source = [&](tbb::flow_control& flow) {
      const auto item = stages.Source();
      if (!item) flow.stop();
      return item.value_or(0);
    };
    const auto transform = [&](std::size_t item) { return stages.Transform(item); };
    const auto sink = [&](std::size_t item) { stages.Sink(item); };
    tbb::parallel_pipeline(Window(load),
                           tbb::make_filter<void, std::size_t>(serial_in_order, source) &
                               tbb::make_filter<std::size_t, std::size_t>(parallel, transform) &
                               tbb::make_filter<std::size_t, void>(serial_in_order, sink));
  });
}

Figures StagedPipeline(const Load& load) {
  Arena arena(load);
  return TimeStages(load, [&](ThreeStages& stages) {
    using enum tbb::filter_mode;
    const auto source =
        tbb::make_filter<void, std::size_t>(serial_in_order, [&](tbb::flow_control& flow) {
          const auto item = stages.Source();
          if (!item) flow.stop();
          return item.value_or(0);
        });
    const auto spread = tbb::make_filter<std::size_t, std::size_t>(
        parallel, [&](std::size_t item) { return stages.Parallel(item); });
    const auto serial = tbb::make_filter<std::size_t, std::size_t>(
        serial_in_order, [&](std::size_t item) { return stages.Serial(item); });
    const auto sink = tbb::make_filter<std::size_t, void>(
        serial_in_order, [&](std::size_t item) { stages.Sink(item); });
    arena.Enter(
        [&] { tbb::parallel_pipeline(Window(load), source & spread & serial & spread & sink); });
  });
}

Figures ParallelFor(const Load& load) {
  return TimeAlgorithm(load, [&](Slots& slots, std::size_t jobs) {
    const auto body = LoopBody(load.work, slots);
    tbb::parallel_for(tbb::blocked_range(slots.At(0), slots.At(0) + jobs), [&](const auto& range) {
      for (std::uint32_t& slot : range) body(slot);
    });
  });
}

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  const Runners own{{kNestedGroups, NestedGroups<Arena>},
                    {kFibonacciByFutures, FibonacciByForks<GroupForks>},
                    {kFibonacciByWhenAll, WithPeakMemory<FibonacciByForks<GroupForks>>},
                    {kFibonacciByAwaits, WithPeakMemory<FibonacciByForks<GroupForks>>},
                    {kShortLoops, ShortLoops},
                    {kUrgentInLoop, UrgentInLoop<TwoArenas>},
                    {kSort, Sort},
                    {kReduce, Reduce},
                    {kBatch, TaskGroup},
                    {kPipeline, ParallelPipeline},
                    {kStages, StagedPipeline},
                    {kForEach, ParallelFor}};
  return {{"", Join({PushRunners<TbbPool>(own), JobRunners<Arena>(), ForkRunners<Arena>(),
                     SkynetRunners<Arena>()})},
          {"enqueue", JobRunners<TbbPool>()}};
}

}  // namespace bench
