// What jobpool uses other than time: allocations, memory, wake-ups and threads. A program of its
// own, because counting allocations slows them.
#include <jobpool/jobpool.hpp>

#include <unistd.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "harness/count_allocations.hpp"
#include "harness/push_loads.hpp"
#include "harness/result_loads.hpp"
#include "pools/jobpool/adapters.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

// The steady state begins once the queue has been full and a whole load has been through it.
Figures CountAllocations(const Load& load, jobpool::Pool& pool,
                         std::invocable<Slots&> auto run_load) {
  WithWorkersHeld(pool, [&] {
    for (std::size_t job = 0; job < load.queue; ++job) pool.JobQueue().Push([] {});
  });
  std::size_t allocations = 0;
  for (int pass = 0; pass < 2; ++pass) {
    Slots slots(load.jobs);
    const std::size_t before = AllocationCount();
    run_load(slots);
    allocations = AllocationCount() - before;
    slots.Check();
  }
  return {
      {"allocations_per_job", static_cast<double>(allocations) / static_cast<double>(load.jobs)}};
}

Figures JobAllocations(const Load& load) {
  struct WideJob : EmptyJob {
    std::array<std::byte, 40> more{};
  };
  static_assert(sizeof(WideJob) == 48);
  jobpool::Pool pool(FixedOptions(load));
  return CountAllocations(load, pool, [&](Slots& slots) {
    for (std::uint32_t& slot : slots.All()) pool.JobQueue().Push(WideJob{{&slot}});
    pool.WaitIdle();
  });
}

Figures FutureAllocations(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  std::vector<jobpool::Future<std::size_t>> futures;
  futures.reserve(load.jobs);
  return CountAllocations(load, pool, [&](Slots& slots) {
    for (std::size_t job = 0; job < load.jobs; ++job) futures.push_back(pool.Submit(ValueJob{job}));
    for (auto& future : futures) ++slots.All().at(future.Get());
    futures.clear();
  });
}

// Of every thread but the main one.
double ContextSwitches() {
  double total = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (task.path().filename() == std::to_string(getpid())) continue;
    total += ProcStatus("voluntary_ctxt_switches", task.path() / "status") +
             ProcStatus("nonvoluntary_ctxt_switches", task.path() / "status");
  }
  return total;
}

void RunOnce(FixedPool& pool, const Load& load) {
  Slots slots(load.jobs);
  PushAndWait(pool, load, slots, load.jobs);
  slots.Check();
}

Figures IdleWakeUps(const Load& load) {
  FixedPool pool(load);
  RunOnce(pool, load);
  std::this_thread::sleep_for(100ms);
  const double before = ContextSwitches();
  std::this_thread::sleep_for(1s);
  return {{"wake_ups", ContextSwitches() - before}};
}

// Resident memory, over what the process had before the pool, with `jobs` queued and afterwards.
Figures BacklogMemory(const Load& load) {
  if (load.jobs > load.queue) throw std::invalid_argument("the backlog must fit in the queue");
  Slots slots(load.jobs);
  const double before = ProcStatus("RssAnon");
  FixedPool pool(load);
  double queued = 0;
  WithWorkersHeld(pool.pool(), [&] {
    PushWork(pool, load.work, slots, 0, load.jobs);
    queued = ProcStatus("RssAnon");
  });
  slots.Check();
  std::this_thread::sleep_for(50ms);
  return {{"queued_kib", queued - before}, {"drained_kib", ProcStatus("RssAnon") - before}};
}

Figures ThreadsStarted(const Load& load) {
  std::atomic<int> started{0};
  jobpool::Options options = LazyOptions(load);
  options.on_worker_start = [&](std::size_t /*index*/) { ++started; };
  FixedPool pool(std::move(options));
  RunOnce(pool, load);
  pool.pool().Release();
  return {{"threads", started.load()}};
}

// From the end of a burst that used every worker until only min_workers and the dispatcher remain.
Figures TimeToShrink(const Load& load) {
  constexpr std::size_t kMinWorkers = 2;
  constexpr auto kIdleTimeout = 200ms;
  const double threads_at_rest = ProcStatus("Threads") + kMinWorkers + 1;
  jobpool::Pool pool({.workers = load.workers,
                      .min_workers = kMinWorkers,
                      .queue_capacity = load.queue,
                      .idle_timeout = kIdleTimeout});
  WithWorkersHeld(pool, [] {});
  const Clock::time_point start = Clock::now();
  while (ProcStatus("Threads") > threads_at_rest) {
    if (Clock::now() - start > 20s) throw std::runtime_error("the pool never shrank");
    if (load.method == Method::kShrinkUnderTrickle) pool.JobQueue().Push([] {});
    std::this_thread::sleep_for(1ms);
  }
  return {{"idle_timeouts", Nanoseconds(Clock::now() - start) / Nanoseconds(kIdleTimeout)}};
}

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  return {{"",
           {{kThroughput, JobAllocations},
            {kFutures, FutureAllocations},
            {kIdle, IdleWakeUps},
            {kBacklog, BacklogMemory},
            {kThreadsStarted, ThreadsStarted},
            {kShrink, TimeToShrink},
            {kShrinkUnderTrickle, TimeToShrink}}}};
}

}  // namespace bench
