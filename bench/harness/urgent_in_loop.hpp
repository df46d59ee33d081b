// How long an urgent job waits while a long loop has every worker.
#pragma once

#include <atomic>
#include <cstddef>
#include <future>
#include <thread>
#include <vector>

#include "harness/load.hpp"
#include "harness/measure.hpp"

namespace bench {

// In each of `jobs` passes, the library loops over `size` elements for each worker. Another thread
// pushes the urgent job once a twentieth of them have begun.
template <std::constructible_from<const Load&> Library>
Figures UrgentInLoop(const Load& load) {
  Library library(load);
  const std::size_t elements = load.size * load.workers;
  std::vector<Clock::duration> waits;
  for (std::size_t pass = 0; pass < load.jobs; ++pass) {
    std::atomic<std::size_t> begun = 0;
    std::promise<void> under_way;
    std::promise<Clock::time_point> started;
    std::jthread pusher([&] {
      under_way.get_future().wait();
      const Clock::time_point pushed = Clock::now();
      library.PushUrgent([&] { started.set_value(Clock::now()); });
      waits.push_back(started.get_future().get() - pushed);
    });
    library.For(elements, [&](std::size_t /*index*/) {
      if (++begun == elements / 20 + 1) under_way.set_value();
      Perform(load.work);
    });
    pusher.join();
    library.WaitForUrgent();
    Require(begun == elements, "the number of elements");
  }
  return Percentiles(waits);
}

}  // namespace bench
