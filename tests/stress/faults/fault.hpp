// Makes the Nth allocation or the Nth thread start fail, on whichever thread it happens.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

namespace jobpool::test {

enum class Resource { kMemory, kThreads };

// One at a time. It must outlive every thread that runs while it is armed.
class Fault {
 public:
  // `lasting`: every later request fails too, as when the resource has really run out.
  Fault(Resource resource, std::size_t nth, bool lasting);

  // Runs `action` with the fault armed. False if it threw std::bad_alloc for want of memory or
  // std::system_error for want of a thread; any other exception passes through.
  bool Survives(const std::function<void()>& action);

  Resource resource() const { return resource_; }
  bool HasStruck() const { return requests_ >= nth_; }

  // For operator new and a thread's start: counts a request, and says whether it is to fail.
  static bool Strikes(Resource resource);

 private:
  Resource resource_;
  std::size_t nth_;
  bool lasting_;
  std::atomic<std::size_t> requests_{0};
};

// Runs `scenario` for N = 1, 2, ..., with passing and with lasting faults, until it needs fewer
// than N of the resource. Checks that no run leaves memory or a thread behind, and that at least
// one met its fault.
void ForEveryN(Resource resource, const std::function<void(Fault&)>& scenario);
// The same for memory, and then for threads.
void ForEveryShortage(const std::function<void(Fault&)>& scenario);

}  // namespace jobpool::test
