// The work of the futures, pipeline and loop comparisons. Each library supplies only its own call.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <vector>

#include "harness/load.hpp"
#include "harness/measure.hpp"
#include "harness/workloads.hpp"

namespace bench {

struct ValueJob {
  std::size_t value;
  std::size_t operator()() const { return value; }
};

// Does the work of a numbered job, and returns its number.
struct WorkingValueJob {
  NumberedJob job;
  std::size_t operator()() const {
    job();
    return job.number;
  }
};

// Submits `size` jobs and then gets their values, until all have run.
Figures SubmitAndGet(const Load& load, std::invocable<WorkingValueJob> auto submit, auto get) {
  std::vector<decltype(submit(WorkingValueJob{}))> futures;
  futures.reserve(std::min(load.size, load.jobs));
  return TimePasses<Jobs>(load, [&](const Jobs& jobs) {
    bool right = true;
    for (std::size_t first = 0; first < jobs.size(); first += load.size) {
      const std::size_t last = std::min(first + load.size, jobs.size());
      for (std::size_t job = first; job < last; ++job) {
        futures.push_back(submit(WorkingValueJob{jobs[job]}));
      }
      for (std::size_t job = first; job < last; ++job) right &= get(futures[job - first]) == job;
      futures.clear();
    }
    Require(right, "a future's value");
  });
}

// For peers, which have no default window: jobpool's is eight items for each worker.
inline std::size_t Window(const Load& load) {
  return load.window > 0 ? load.window : 8 * load.workers;
}

// A serial source, parallel work and a serial sink that needs its input in order.
class Stages {
 public:
  Stages(const Work& work, Slots& slots) : work_(work), slots_(slots) {}

  std::optional<std::size_t> Source() {
    if (produced_ == slots_.All().size()) return std::nullopt;
    return produced_++;
  }

  std::size_t Transform(std::size_t item) const {
    Perform(work_);
    return item;
  }

  void Sink(std::size_t item) {
    if (item != consumed_++) throw std::runtime_error("an item reached the sink out of order");
    ++*slots_.At(item);
  }

  // Only for libraries that run the source and the sink on one thread.
  std::size_t InFlight() const { return produced_ - consumed_; }

 private:
  const Work& work_;
  Slots& slots_;
  // Apart from what the workers read, and from each other.
  alignas(64) std::size_t produced_ = 0;
  alignas(64) std::size_t consumed_ = 0;
};

// The body of a parallel loop over slots.All(). Skew moves the work and leaves its total the same.
inline auto LoopBody(const Work& work, Slots& slots) {
  const std::uint32_t* heavy_end = slots.All().data() + slots.All().size() / work.skew;
  return [heavy_end, rounds = work.spin * work.skew](std::uint32_t& slot) {
    Spin(&slot < heavy_end ? rounds : 0);
    ++slot;
  };
}

}  // namespace bench
