#include "stress/faults/fault.hpp"

#include <doctest/doctest.h>

#include <cstdint>
#include <new>
#include <system_error>

#include "stress/faults/heap.hpp"
#include "stress/faults/thread_start.hpp"
#include "support/sync.hpp"
#include "support/threads.hpp"

namespace jobpool::test {
namespace {

std::atomic<Fault*> armed{nullptr};

struct Arming {
  explicit Arming(Fault* fault) { armed = fault; }
  ~Arming() { armed = nullptr; }
};

}  // namespace

Fault::Fault(Resource resource, std::size_t nth, bool lasting)
    : resource_(resource), nth_(nth), lasting_(lasting) {}

bool Fault::Survives(const std::function<void()>& action) {
  try {
    const Arming arming(this);
    action();
    return true;
  } catch (const std::bad_alloc&) {
    CHECK(resource_ == Resource::kMemory);
  } catch (const std::system_error& error) {
    CHECK(resource_ == Resource::kThreads);
    CHECK(error.code() == RefusedThreadError());
  }
  CHECK(HasStruck());
  return false;
}

bool Fault::Strikes(Resource resource) {
  Fault* fault = armed;
  if (fault == nullptr || fault->resource_ != resource) return false;
  const std::size_t request = ++fault->requests_;
  return request == fault->nth_ || (request > fault->nth_ && fault->lasting_);
}

void ForEveryN(Resource resource, const std::function<void(Fault&)>& scenario) {
  const std::size_t threads = CountThreads();
  // What the process allocates once and keeps is no leak.
  Fault never(resource, SIZE_MAX, false);
  scenario(never);

  for (const bool lasting : {false, true}) {
    CAPTURE(lasting);
    for (std::size_t nth = 1;; ++nth) {
      CAPTURE(nth);
      Fault fault(resource, nth, lasting);
      const std::size_t live_blocks = CountHeap().live_blocks;
      scenario(fault);
      CHECK(CountHeap().live_blocks == live_blocks);
      REQUIRE(PollUntil([&] { return CountThreads() <= threads; }));
      if (fault.HasStruck()) continue;
      CHECK(nth > 1);
      break;
    }
  }
}

void ForEveryShortage(const std::function<void(Fault&)>& scenario) {
  for (const Resource resource : {Resource::kMemory, Resource::kThreads}) {
    INFO("short of ", doctest::String(resource == Resource::kMemory ? "memory" : "threads"));
    ForEveryN(resource, scenario);
  }
}

}  // namespace jobpool::test
