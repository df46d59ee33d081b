// Uses of jobpool whose cost could grow faster than their size. The driver runs each at two sizes.
#include <jobpool/jobpool.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <latch>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <vector>

#include "harness/measure.hpp"
#include "pools/jobpool/adapters.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

// One job makes futures that each get the one before, then gets the last. With one worker, every
// Get has to run the job that it waits for, so the waits nest as deep as the chain is long.
Figures FutureChain(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  const auto chain = [&] {
    std::vector<jobpool::Future<std::size_t>> links(load.jobs);
    for (std::size_t link = 0; link < load.jobs; ++link) {
      links[link] =
          pool.Submit([&links, link] { return link > 0 ? links[link - 1].Get() + 1 : 1; });
    }
    return links.back().Get();
  };
  const auto pass = [&] {
    return Time([&] { Require(pool.Submit(chain).Get() == load.jobs, "the chain's length"); });
  };
  return PerJob(MeanOfPasses(load, pass), load.jobs);
}

// The first `size` items each hold a worker until all the others have reached the sink. The figure
// is the time that one of the free workers takes for one of those others.
Figures Stragglers(const Load& load) {
  if (load.size >= std::min(load.workers, load.window)) {
    throw std::invalid_argument("the slow items must leave a worker and a place in the window");
  }
  jobpool::Pool pool(FixedOptions(load));
  Slots slots(load.size + load.jobs);
  std::latch quick_items(static_cast<std::ptrdiff_t>(load.jobs));
  std::size_t produced = 0;
  const auto source = [&] {
    return produced < slots.All().size() ? std::optional(produced++) : std::nullopt;
  };
  const auto work = [&](std::size_t item) {
    item < load.size ? quick_items.wait() : Perform(load.work);
    return item;
  };
  const auto sink = [&](std::size_t item) {
    ++*slots.At(item);
    if (item >= load.size) quick_items.count_down();
  };
  const Clock::duration time = Time([&] {
    jobpool::Pipeline(pool, source, work, sink,
                      {.order = jobpool::Order::kCompletion, .window = load.window});
  });
  slots.Check();
  return PerJob(time * (load.workers - load.size), load.jobs);
}

// Gives each producer a thread, which calls `produce(queue_share)`; `queue_share(batch)` queues
// that thread's share of the jobs. Starting and joining the threads is left out of the figures.
Figures TimeProducers(const Load& load, jobpool::Pool& pool, auto produce) {
  Slots slots(load.jobs);
  const auto producers = static_cast<std::ptrdiff_t>(load.producers);
  std::latch ready(producers);
  std::latch start(1);
  std::latch done(producers);
  std::latch leave(1);
  std::vector<std::jthread> threads;
  threads.reserve(load.producers);
  for (std::size_t producer = 0; producer < load.producers; ++producer) {
    threads.emplace_back([&, producer] {
      ready.count_down();
      start.wait();
      produce([&](jobpool::Batch<>& batch) {
        for (std::size_t job = producer; job < load.jobs; job += load.producers) {
          batch.Queue([&load, slot = slots.At(job)] {
            Perform(load.work);
            ++*slot;
          });
        }
      });
      done.count_down();
      leave.wait();
    });
  }
  ready.wait();
  Settle();

  const auto cpu_before = ProcessCpuTime();
  const Clock::duration time = Time([&] {
    start.count_down();
    done.wait();
    pool.WaitIdle();
  });
  const auto cpu = ProcessCpuTime() - cpu_before;
  leave.count_down();
  slots.Check();

  Figures figures = PerJob(time, load.jobs);
  figures["cpu_ns"] = Nanoseconds(cpu) / static_cast<double>(load.jobs);
  return figures;
}

Figures SharedWindow(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  jobpool::Batch<> batch(pool, {.window = load.window});
  return TimeProducers(load, pool, [&](const auto& queue_share) { queue_share(batch); });
}

Figures OwnWindows(const Load& load) {
  jobpool::Pool pool(FixedOptions(load));
  return TimeProducers(load, pool, [&](const auto& queue_share) {
    jobpool::Batch<> batch(pool, {.window = load.window});
    queue_share(batch);
  });
}

// How long Batch::Cancel takes over a backlog, and the longest TryPush of another thread meanwhile.
Figures CancelStall(const Load& load) {
  if (load.jobs >= load.queue) throw std::invalid_argument("the backlog must fit in the queue");
  jobpool::Pool pool(FixedOptions(load));
  jobpool::Batch<> batch(pool);
  std::atomic<bool> ran{false};
  Clock::duration cancel{};
  Clock::duration stall{};
  WithWorkersHeld(pool, [&] {
    for (std::size_t job = 0; job < load.jobs; ++job) batch.Queue([&ran] { ran = true; });
    const std::jthread pusher([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        stall = std::max(stall, Time([&] { static_cast<void>(pool.JobQueue().TryPush([] {})); }));
        std::this_thread::sleep_for(50us);
      }
    });
    Settle();
    cancel = Time([&] { batch.Cancel(); });
  });
  Require(!ran && pool.Stats().dropped == load.jobs, "the number of jobs dropped");
  return {{"cancel_ms", Milliseconds(cancel)}, {"stall_ms", Milliseconds(stall)}};
}

// Every job has thrown; the time is for calling WaitAll until it has handed out every exception.
Figures Rethrows(const Load& load) {
  struct Thrown {};
  jobpool::Pool pool(FixedOptions(load));
  const auto pass = [&] {
    jobpool::Batch<int> batch(pool);
    for (std::size_t job = 0; job < load.jobs; ++job) batch.Queue([]() -> int { throw Thrown(); });
    pool.WaitIdle();
    const auto throws = [&] {
      try {
        batch.WaitAll();
      } catch (const Thrown&) {
        return true;
      }
      return false;
    };
    std::size_t caught = 0;
    const Clock::duration time = Time([&] {
      while (throws()) ++caught;
    });
    Require(caught == load.jobs, "the number of exceptions");
    return time;
  };
  return PerJob(MeanOfPasses(load, pass), load.jobs);
}

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  return {{"",
           {{kFutureChain, FutureChain},
            {kStragglers, Stragglers},
            {kSharedWindow, SharedWindow},
            {kOwnWindows, OwnWindows},
            {kCancelStall, CancelStall},
            {kRethrows, Rethrows}}}};
}

}  // namespace bench
