#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <stdexcept>

#include "harness/countdown.hpp"
#include "harness/push_loads.hpp"
#include "harness/result_loads.hpp"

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

// oneTBB's algorithms run on the calling thread too, so it counts as one of the workers.
Figures TimeAlgorithm(const Load& load, std::invocable<Slots&, std::size_t> auto run) {
  const tbb::global_control limit(kParallelism, load.workers);
  return WarmThenTime(load, run);
}

Figures TaskGroup(const Load& load) {
  return TimeAlgorithm(load, [](Slots& slots, std::size_t jobs) {
    tbb::task_group group;
    for (std::size_t job = 0; job < jobs; ++job) group.run(EmptyJob{slots.At(job)});
    group.wait();
  });
}

Figures ParallelPipeline(const Load& load) {
  if (load.window == 0) throw std::invalid_argument("oneTBB has no default window: give --window");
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
    tbb::parallel_pipeline(load.window,
                           tbb::make_filter<void, std::size_t>(serial_in_order, source) &
                               tbb::make_filter<std::size_t, std::size_t>(parallel, transform) &
                               tbb::make_filter<std::size_t, void>(serial_in_order, sink));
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
  return {{"", PushRunners<TbbPool>({{Method::kBatch, TaskGroup},
                                     {Method::kPipeline, ParallelPipeline},
                                     {Method::kForEach, ParallelFor}})}};
}

}  // namespace bench
