// The work of the futures, pipeline and loop comparisons. Each library supplies only its own call.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <vector>

#include "harness/load.hpp"
#include "harness/measure.hpp"

namespace bench {

struct ValueJob {
  std::size_t value;
  std::size_t operator()() const { return value; }
};

// Submits every job, then gets every value.
Figures SubmitAndGet(const Load& load, std::invocable<ValueJob> auto submit, auto get) {
  return WarmThenTime(load, [&](Slots& slots, std::size_t jobs) {
    std::vector<decltype(submit(ValueJob{}))> futures;
    futures.reserve(jobs);
    for (std::size_t job = 0; job < jobs; ++job) futures.push_back(submit(ValueJob{job}));
    for (auto& future : futures) ++slots.All().at(get(future));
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
