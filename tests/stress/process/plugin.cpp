// A plug-in with pools of its own, for plugin_host.cpp.

#include <atomic>
#include <jobpool/jobpool.hpp>

// Adds 1 to `count` from each of `jobs` jobs. One pool is released here; the other is left, perhaps
// with jobs queued, for dlclose to destroy.
extern "C" void CountInPlugin(std::atomic<int>& count, int jobs) {
  static jobpool::Pool until_unloaded({.workers = 2, .min_workers = 0});
  jobpool::Pool local(2, 4);
  for (int i = 0; i < jobs; ++i) {
    local.Submit([&count] { until_unloaded.JobQueue().Push([&count] { ++count; }); }).Get();
  }
}
