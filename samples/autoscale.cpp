// A controller that reads Stats and calls Tune while a load rises and falls. Draws a row per tick.

#include <algorithm>
#include <array>
#include <chrono>
#include <cinttypes>
#include <cstddef>
#include <cstdio>
#include <jobpool/jobpool.hpp>
#include <string>
#include <thread>

namespace {

using namespace std::chrono_literals;

constexpr std::size_t kFewestWorkers = 2;
constexpr std::size_t kMostWorkers = 24;
constexpr std::chrono::microseconds kTick = 100ms;
constexpr std::chrono::microseconds kJobTime = 150ms;
constexpr std::array kJobsPerTick = {1,  1,  1,  2, 4, 6, 9, 12, 16, 20, 22, 22,
                                     20, 16, 12, 9, 6, 4, 3, 2,  2,  1,  1,  1};

// Grows fast while there is a backlog, and shrinks gently while workers stand idle.
std::size_t WorkersWanted(const jobpool::PoolStats& stats) {
  const std::size_t wanted = stats.queued > 0 ? stats.limit + std::min(stats.limit, stats.queued)
                                              : std::max(stats.running, stats.limit * 3 / 4);
  return std::clamp(wanted, kFewestWorkers, kMostWorkers);
}

// Takes one tick, and spreads the jobs over it.
void OfferLoad(jobpool::JobQueue& queue, int jobs) {
  for (int i = 0; i < jobs; ++i) {
    queue.Push([] { std::this_thread::sleep_for(kJobTime); });
    std::this_thread::sleep_for(kTick / jobs);
  }
  if (jobs == 0) std::this_thread::sleep_for(kTick);
}

void Draw(int load, const jobpool::PoolStats& stats) {
  constexpr std::size_t kLongestBar = 30;
  std::string workers(stats.limit, '.');
  workers.replace(0, stats.running, stats.running, '#');
  workers.resize(kMostWorkers, ' ');
  const std::string backlog(std::min(stats.queued, kLongestBar), '=');
  std::printf("%4d  %2zu %s  %3zu %s\n", load, stats.limit, workers.c_str(), stats.queued,
              backlog.c_str());
  std::fflush(stdout);
}

}  // namespace

int main() {
  jobpool::Pool pool({.workers = kFewestWorkers, .min_workers = 0, .idle_timeout = 500ms});

  std::puts("load  workers (# busy, . free)     backlog");
  for (std::size_t tick = 0;; ++tick) {
    const int load = tick < kJobsPerTick.size() ? kJobsPerTick[tick] : 0;
    OfferLoad(pool.JobQueue(), load);

    const jobpool::PoolStats stats = pool.Stats();
    Draw(load, stats);
    if (load == 0 && stats.queued == 0 && stats.limit == kFewestWorkers) break;
    pool.Tune(WorkersWanted(stats));
  }

  pool.Release();
  const jobpool::PoolStats stats = pool.Stats();
  std::printf("ran %" PRIu64 " of %" PRIu64 " jobs\n", stats.succeeded, stats.accepted);
}
