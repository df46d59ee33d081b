// jobpool's scans, search, filter and stable sort. The caller helps, as those of the peers do.
#include <jobpool/jobpool.hpp>

#include <cstdint>

#include "harness/algorithm_loads.hpp"
#include "harness/workloads.hpp"

namespace bench {
namespace {

template <class Workload, void (*kPass)(jobpool::Pool&, Workload&)>
Figures OnHelpedPool(const Load& load) {
  jobpool::Pool pool({.workers = load.workers, .callers_help = true});
  return TimePasses<Workload>(load, [&](Workload& workload) { kPass(pool, workload); });
}

template <class T>
void Scan(jobpool::Pool& pool, Prefixes<T>& input) {
  jobpool::InclusiveScan(pool, input.terms, input.sums.begin());
}

void Find(jobpool::Pool& pool, Haystack& input) {
  input.found = jobpool::FindIf(pool, input.values, Haystack::kMatches) - input.values.begin();
}

void Copy(jobpool::Pool& pool, Mixture& input) {
  const auto out = input.copies.begin();
  input.kept = jobpool::CopyIf(pool, input.values, out, Mixture::kKeeps) - out;
}

void Sort(jobpool::Pool& pool, Unsorted& input) { jobpool::StableSort(pool, input.values()); }

}  // namespace

std::map<std::string, Runners> Variants() {
  using enum Method;
  return {{"",
           {{kScanOfIntegers, OnHelpedPool<Prefixes<std::int64_t>, Scan>},
            {kScanOfDoubles, OnHelpedPool<Prefixes<double>, Scan>},
            {kFindIf, OnHelpedPool<Haystack, Find>},
            {kCopyIf, OnHelpedPool<Mixture, Copy>},
            {kStableSort, OnHelpedPool<Unsorted, Sort>}}}};
}

}  // namespace bench
