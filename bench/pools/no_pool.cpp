// What a program does without a pool: start a thread for each job, or just call it.
#include <mutex>
#include <thread>
#include <vector>

#include "harness/push_loads.hpp"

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
};

Figures StartAndJoin(const Load& load) {
  Load one_each = load;
  one_each.jobs = load.workers;
  return ColdStart<ThreadPerJob>(one_each);
}

Figures Calibration(const Load& /*load*/) { return {{"spin_ns", CalibrateSpin()}}; }

}  // namespace

std::map<std::string, Runners> Variants() {
  return {{"",
           {{Method::kCalibration, Calibration},
            {Method::kColdStart, ColdStart<ThreadPerJob>},
            {Method::kLifecycle, StartAndJoin}}},
          {"serial", {{Method::kThroughput, Throughput<Serial>}}}};
}

}  // namespace bench
