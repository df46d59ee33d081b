// What the benchmark asks of a pool, and what it gets back.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace bench {

// How a load is driven. Each program implements those that its library has a counterpart for.
enum class Method {
  kCalibration,
  kStream,
  kRounds,
  kShortLoops,
  kBusyLoops,
  kBusySubmits,
  kSpawning,
  kNestedGroups,
  kFibonacci,
  kFibonacciByFutures,
  kQueens,
  kSkynet,
  kSkynetByForkJoin,
  kQuicksort,
  kSort,
  kReduce,
  kThroughput,
  kRoundTrip,
  kTrickle,
  kColdStart,
  kPushCost,
  kFutures,
  kBatch,
  kPipeline,
  kForEach,
  kIdle,
  kBacklog,
  kLifecycle,
  kThreadsStarted,
  kShrink,
  kShrinkUnderTrickle,
  kFutureChain,
  kStragglers,
  kSharedWindow,
  kOwnWindows,
  kCancelStall,
  kRethrows,
  kPriorities,
  kThreeLanes,
  kKeys,
  kUrgent,
  kUrgentInLoop,
  kWeights,
  kManyLanes,
  kManyPriorities,
  kIdleLanes,
  kRate,
  kDelaysFired,
  kDelaysCancelled,
  kLateness,
  kThenChain,
  kWhenAll,
  kSleepers,
  kStages,
  kFibonacciByWhenAll,
  kFibonacciByAwaits,
  kGraphChain,
  kGraphWavefront,
  kGraphOfPackages,
  kScanOfIntegers,
  kScanOfDoubles,
  kFindIf,
  kCopyIf,
  kStableSort,
};

// What one job does.
struct Work {
  std::size_t ns = 0;        // how long it computes
  std::size_t sleep_us = 0;  // then a sleep
  std::size_t every = 1;     // one job in this many does that; the rest are empty
  std::size_t skew = 1;      // ForEach only: the first 1/skew of the elements do all the spinning
  std::size_t spin = 0;      // `ns` in rounds of Spin(), which main fills in
};

// What a sort is given.
enum class Input { kRandom, kSorted, kFewDistinct };

// As a number of workers, it stands for the CPUs that the process may run on. ForCpus fills it in.
inline constexpr std::size_t kEveryCpu = 0;

// What grows when a load is run on more than the two CPUs that its entry is written for.
enum class Growth {
  kNothing,
  kThreads,        // It gets a worker for each CPU, and several producers grow in proportion.
  kThreadsAndWork  // More CPUs would make its pass too short, so it gets more work too.
};

struct Load {
  std::string_view name;
  Method method = Method::kThroughput;
  std::size_t workers = 2;
  std::size_t queue = 1024;
  std::size_t jobs = 0;
  std::size_t producers = 1;
  std::size_t window = 0;  // of a pipeline or batch; 0 is a pipeline's default
  std::size_t size = 0;    // a second count, which the load's entry explains
  double seconds = 0.1;    // how long a load that is run in passes goes on starting new ones
  Work work{};
  Input input = Input::kRandom;
  Growth growth = Growth::kNothing;
};

std::span<const Load> AllLoads();

// The load with about `factor` times the work.
Load Scaled(Load load, double factor);

// The load as it is run on that many CPUs.
Load ForCpus(Load load, std::size_t cpus);

// Results by name. The name gives the unit; plain "ns" is the time per job.
using Figures = std::map<std::string, double>;
using Runners = std::map<Method, Figures (*)(const Load&)>;

Runners Join(std::initializer_list<Runners> parts);

// Defined once in each program: the ways in which it can use its library. The default is "".
std::map<std::string, Runners> Variants();

}  // namespace bench
