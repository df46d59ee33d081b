// Boost.Sort's stable sort, which starts threads of its own for each call.
#include <boost/sort/parallel_stable_sort/parallel_stable_sort.hpp>

#include <cstdint>

#include "harness/workloads.hpp"

namespace bench {
namespace {

Figures StableSort(const Load& load) {
  return TimePasses<Unsorted>(load, [&](Unsorted& input) {
    boost::sort::parallel_stable_sort(input.values().begin(), input.values().end(),
                                      static_cast<std::uint32_t>(load.workers));
  });
}

}  // namespace

std::map<std::string, Runners> Variants() { return {{"", {{Method::kStableSort, StableSort}}}}; }

}  // namespace bench
