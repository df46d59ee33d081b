// A service's loads, which only jobpool runs. It prints "figure value" lines.
#include <jobpool/jobpool.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <thread>
#include <vector>

namespace bench::services {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kWorkers = 8;
constexpr std::chrono::nanoseconds kJob = 10ms;
constexpr std::chrono::nanoseconds kPatience = 200ms;

// One that is refused or dropped is never answered.
struct Request {
  void operator()() {
    std::this_thread::sleep_for(kJob);
    answered = Clock::now();
  }
  Clock::time_point came;
  Clock::time_point answered = Clock::time_point::max();
};

double MedianNs(std::vector<Clock::duration> times) {
  if (times.empty()) return 0;
  std::ranges::sort(times);
  return std::chrono::duration<double, std::nano>(times[times.size() / 2]).count();
}

// Three times as many requests come as the workers can answer. If `urgent_each` is not 0, one in
// that many is urgent. Answers that come after the last request do not count as in time.
void Overload(const jobpool::Options& options, std::size_t urgent_each) {
  constexpr std::size_t kCapacity = kWorkers * (3s / kJob);
  constexpr auto kGap = kJob / static_cast<int>(3 * kWorkers);
  std::vector<Request> requests(3 * kCapacity);
  const auto is_urgent = [=](std::size_t i) { return urgent_each != 0 && i % urgent_each == 0; };
  jobpool::Pool pool(options);
  Clock::time_point next = Clock::now();
  for (std::size_t i = 0; i < requests.size(); ++i, next += kGap) {
    std::this_thread::sleep_until(next);
    requests[i].came = next;
    static_cast<void>(pool.TryPush([&, i] { requests[i](); }, {.priority = is_urgent(i) ? 1 : 0}));
  }
  pool.Release();

  std::vector<Clock::duration> times;
  std::size_t in_time = 0;
  std::size_t urgent_lost = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const auto [came, answered] = requests[i];
    if (answered == Clock::time_point::max()) {
      if (is_urgent(i)) ++urgent_lost;
      continue;
    }
    times.push_back(answered - came);
    if (answered <= std::min(came + kPatience, next)) ++in_time;
  }
  std::cout << "percent_in_time " << 100 * static_cast<double>(in_time) / kCapacity
            << "\nmedian_ms " << MedianNs(times) / 1e6 << "\nurgent_lost " << urgent_lost << '\n';
}

void Burst(const jobpool::Options& options) {
  constexpr std::size_t kJobs = 50;
  jobpool::Pool pool(options);
  for (std::size_t job = 0; job < kJobs; ++job) static_cast<void>(pool.TryPush(Request{}));
  pool.WaitIdle();
  std::cout << "lost " << kJobs - pool.Stats().succeeded << '\n';
}

// The backlog has priorities, keys and delays, in a lane and in the pool's own queue.
void ListQueued(std::size_t backlog) {
  jobpool::Pool pool({.workers = 1, .queue_capacity = jobpool::kUnlimited});
  jobpool::Lane lane(pool, {.queue_capacity = jobpool::kUnlimited});
  pool.Pause();
  for (std::size_t job = 0; job < backlog; ++job) {
    jobpool::PushOptions how{.priority = static_cast<int>(job % 3), .label = "request"};
    if (job % 5 == 0) how.key = job / 25;
    if (job % 7 == 0) how.start_after = 1h;
    (job % 2 == 0 ? pool.JobQueue() : lane.JobQueue()).Push([] {}, how);
  }
  std::vector<Clock::duration> times(201);
  for (Clock::duration& time : times) {
    const Clock::time_point start = Clock::now();
    if (pool.QueuedJobs(100).size() != 100) std::abort();
    time = Clock::now() - start;
  }
  std::cout << "ns " << MedianNs(times) << '\n';
  pool.Cancel();
}

bool Run(std::string_view load) {
  const jobpool::Options shedding{.workers = kWorkers, .target_wait = 20ms};
  if (load == "default") {
    Overload({.workers = kWorkers}, 0);
  } else if (load == "shedding") {
    Overload(shedding, 0);
  } else if (load == "urgent") {
    // This queue is short enough to be full, so an urgent push must displace a bulk job.
    Overload({.workers = kWorkers, .queue_capacity = 16, .target_wait = 20ms}, 10);
  } else if (load == "burst") {
    Burst(shedding);
  } else if (load == "thousand" || load == "million") {
    ListQueued(load == "thousand" ? 1000 : 1'000'000);
  } else {
    return false;
  }
  return true;
}

}  // namespace
}  // namespace bench::services

int main(int argc, char** argv) {
  if (argc == 2 && bench::services::Run(argv[1])) return 0;
  std::cerr << "usage: " << argv[0] << " default|shedding|urgent|burst|thousand|million\n";
  return 2;
}
