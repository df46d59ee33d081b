// oneTBB's scan, and the standard library's parallel algorithms, which run on oneTBB.
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_scan.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <execution>
#include <functional>

#include "harness/algorithm_loads.hpp"
#include "harness/workloads.hpp"

namespace bench {
namespace {

// The calling thread counts as one of the workers.
template <class Workload, void (*kPass)(Workload&)>
Figures InArena(const Load& load) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, load.workers);
  tbb::task_arena arena(static_cast<int>(load.workers));
  return TimePasses<Workload>(load, [&](Workload& input) { arena.execute([&] { kPass(input); }); });
}

template <class T>
void Scan(Prefixes<T>& input) {
  using Range = tbb::blocked_range<std::size_t>;
  const auto scan = [terms = input.terms.data(), sums = input.sums.data()](const Range& range,
                                                                           T sum, bool is_final) {
    const std::size_t end = range.end();
    if (is_final) {
      for (std::size_t i = range.begin(); i < end; ++i) sums[i] = sum += terms[i];
    } else {
      for (std::size_t i = range.begin(); i < end; ++i) sum += terms[i];
    }
    return sum;
  };
  tbb::parallel_scan(Range(0, input.terms.size()), T{0}, scan, std::plus());
}

void Find(Haystack& input) {
  const auto first = input.values.begin();
  input.found =
      std::find_if(std::execution::par, first, input.values.end(), Haystack::kMatches) - first;
}

void Copy(Mixture& input) {
  const auto out = input.copies.begin();
  input.kept = std::copy_if(std::execution::par, input.values.begin(), input.values.end(), out,
                            Mixture::kKeeps) -
               out;
}

void Sort(Unsorted& input) {
  std::stable_sort(std::execution::par, input.values().begin(), input.values().end());
}

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  return {{"",
           {{kScanOfIntegers, InArena<Prefixes<std::int64_t>, Scan>},
            {kScanOfDoubles, InArena<Prefixes<double>, Scan>},
            {kFindIf, InArena<Haystack, Find>},
            {kCopyIf, InArena<Mixture, Copy>},
            {kStableSort, InArena<Unsorted, Sort>}}}};
}

}  // namespace bench
