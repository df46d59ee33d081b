// The compiler's own OpenMP, with its default schedule and wait policy. The calling thread is one
// of the team.
#include <omp.h>

#include <concepts>
#include <cstddef>
#include <span>

#include "harness/job_loads.hpp"
#include "harness/recursive_loads.hpp"

namespace bench {
namespace {

void SetTeamSize(const Load& load) { omp_set_num_threads(static_cast<int>(load.workers)); }

class Tasks {
 public:
  explicit Tasks(const Load& load) { SetTeamSize(load); }

  // The region ends only when every task has, also those that Wait does not cover.
  static void Enter(std::invocable auto action) {
#pragma omp parallel
#pragma omp single
    action();
  }

  static void Expect(std::size_t /*jobs*/) {}

  static void Push(std::invocable auto job) {
#pragma omp task firstprivate(job)
    job();
  }

  // Waits for the caller's own tasks, and not for the tasks that those started.
  static void Wait() {
#pragma omp taskwait
  }

  static void Fork(std::invocable auto first, std::invocable auto second) {
    Push(first);
    second();
    Wait();
  }

  static void Group(auto fill) {
    fill([](auto job) { Push(job); });
    Wait();
  }
};

Figures ShortLoops(const Load& load) {
  SetTeamSize(load);
  return TimePasses<SquareRoots>(load, [](SquareRoots& roots) {
    const auto body = roots.Body();
    const std::size_t size = roots.size();
    for (std::size_t loop = 0; loop < roots.Units(); ++loop) {
#pragma omp parallel for firstprivate(body)
      for (std::size_t i = 0; i < size; ++i) body(i);
    }
  });
}

Figures Reduce(const Load& load) {
  SetTeamSize(load);
  return TimePasses<Terms>(load, [](Terms& terms) {
    const std::span values = terms.values();
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (std::size_t i = 0; i < values.size(); ++i) sum += values[i];
    terms.GiveSum(sum);
  });
}

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  return {{"", Join({JobRunners<Tasks>(),
                     ForkRunners<Tasks>(),
                     {{kNestedGroups, NestedGroups<Tasks>},
                      {kShortLoops, ShortLoops},
                      {kReduce, Reduce}}})}};
}

}  // namespace bench
