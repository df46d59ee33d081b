// jobpool on the loads that need forks, loops or callers_help. They are a program of their own so
// that the others still build on revisions without those.
#include <jobpool/jobpool.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "harness/job_loads.hpp"
#include "harness/recursive_loads.hpp"
#include "harness/skynet.hpp"
#include "harness/urgent_in_loop.hpp"
#include "pools/jobpool/adapters.hpp"

namespace bench {
namespace {

// A caller that helps takes a worker's place, so no more threads work than without it.
jobpool::Options OptionsWithHelp(const Load& load, bool callers_help) {
  jobpool::Options options = FixedOptions(load);
  options.callers_help = callers_help;
  return options;
}

class HelpedCountingPool : public CountingPool {
 public:
  explicit HelpedCountingPool(const Load& load) : CountingPool(OptionsWithHelp(load, true)) {}
};

template <bool kCallersHelp>
class Forks : public FixedPool {
 public:
  explicit Forks(const Load& load) : FixedPool(OptionsWithHelp(load, kCallersHelp)) {}

  void Fork(std::invocable auto first, std::invocable auto second) {
    jobpool::ForkJoin(pool(), first, second);
  }
  void For(std::size_t count, std::invocable<std::size_t> auto body) {
    jobpool::For(pool(), std::size_t{0}, count, body);
  }
  void PushUrgent(std::invocable auto job) { pool().JobQueue().Push(job, {.priority = 100}); }
  void WaitForUrgent() { pool().WaitIdle(); }
};

template <class Library>
Figures ShortLoops(const Load& load) {
  return TimeInside<Library, SquareRoots>(load, [](Library& library, SquareRoots& roots) {
    for (std::size_t loop = 0; loop < roots.Units(); ++loop) {
      jobpool::For(library.pool(), std::size_t{0}, roots.size(), roots.Body());
    }
  });
}

// The same loops, each as one job that the caller waits for.
template <class Library>
Figures SubmittedLoops(const Load& load) {
  return TimeInside<Library, SquareRoots>(load, [](Library& library, SquareRoots& roots) {
    const auto whole_loop = [body = roots.Body(), size = roots.size()] {
      for (std::size_t index = 0; index < size; ++index) body(index);
    };
    for (std::size_t loop = 0; loop < roots.Units(); ++loop) {
      library.pool().Submit(whole_loop).Get();
    }
  });
}

// A thread of the pool that yields its CPU to one of these loses it for a whole time slice.
template <Figures (*kRun)(const Load&)>
Figures BesideBusyThreads(const Load& load) {
  std::vector<std::jthread> busy(load.workers);
  for (std::jthread& thread : busy) {
    thread = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) Spin(1000);
    });
  }
  return kRun(load);
}

template <class Library>
Figures SkynetByFor(const Load& load) {
  return TimeSkynet<Library>(load, [](Library& library, const auto& child) {
    jobpool::For(library.pool(), std::size_t{0}, kSkynetWays, child);
  });
}

template <class Library>
Figures SkynetByForkJoin(const Load& load) {
  return TimeSkynet<Library>(load, [](Library& library, const auto& child) {
    [&]<std::size_t... kWays>(std::index_sequence<kWays...> /*ways*/) {
      jobpool::ForkJoin(library.pool(), [&child] { child(kWays); }...);
    }
    (std::make_index_sequence<kSkynetWays>());
  });
}

template <class Library>
Figures Sort(const Load& load) {
  return TimeInside<Library, Unsorted>(load, [](Library& library, Unsorted& input) {
    jobpool::Sort(library.pool(), input.values());
  });
}

template <class Library>
Figures Reduce(const Load& load) {
  return TimeInside<Library, Terms>(load, [](Library& library, Terms& terms) {
    terms.GiveSum(jobpool::Reduce(library.pool(), terms.values(), 0.0, std::plus()));
  });
}

template <class Library>
Runners AlgorithmRunners() {
  using enum Method;
  return Join({ForkRunners<Library>(),
               {{kShortLoops, ShortLoops<Library>},
                {kBusyLoops, BesideBusyThreads<ShortLoops<Library>>},
                {kBusySubmits, BesideBusyThreads<SubmittedLoops<Library>>},
                {kUrgentInLoop, UrgentInLoop<Library>},
                {kSkynet, SkynetByFor<Library>},
                {kSkynetByForkJoin, SkynetByForkJoin<Library>},
                {kSort, Sort<Library>},
                {kReduce, Reduce<Library>}}});
}

}  // namespace

std::map<std::string, Runners> Variants() {
  const Runners rounds{{Method::kRounds, Rounds<HelpedCountingPool>}};
  return {{"", AlgorithmRunners<Forks<false>>()},
          {"helped", Join({AlgorithmRunners<Forks<true>>(), rounds})}};
}

}  // namespace bench
