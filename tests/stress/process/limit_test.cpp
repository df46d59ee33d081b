// P11 against the kernel's own limits.

#include <doctest/doctest.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <jobpool/jobpool.hpp>
#include <new>
#include <system_error>

#include "stress/busy_workers.hpp"
#include "stress/process/child.hpp"
#include "support/sync.hpp"
#include "support/threads.hpp"

namespace jobpool::test {
namespace {

constexpr std::size_t kMebibyte = std::size_t{1} << 20;

// Lowers a soft limit for as long as it lives.
class ScopedLimit {
 public:
  ScopedLimit(int resource, rlim_t value) : resource_(resource) {
    EXPECT(getrlimit(resource_, &before_) == 0);
    const rlimit lowered{.rlim_cur = value, .rlim_max = before_.rlim_max};
    EXPECT(setrlimit(resource_, &lowered) == 0);
  }
  ~ScopedLimit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

ScopedLimit LeaveAddressSpace(std::size_t bytes) {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return {RLIMIT_AS, pages * static_cast<std::size_t>(getpagesize()) + bytes};
}

bool RefusesToStart(const Options& options) {
  try {
    const Pool pool(options);
    return false;
  } catch (const std::system_error&) {
    return true;
  }
}

TEST_CASE("P11: a pool whose stacks do not fit the address space is not made at all") {
  CHECK(ExitCodeOf([] {
          const ScopedLimit limit = LeaveAddressSpace(64 * kMebibyte);
          EXPECT(RefusesToStart({.workers = 1000, .stack_size = 4 * kMebibyte}));
          EXPECT(PollUntil([] { return CountThreads() == 1; }));
          EXPECT(!RefusesToStart({.workers = 2, .stack_size = 4 * kMebibyte}));
        }) == 0);
}

TEST_CASE("P11: a pool that outgrows the address space says so and carries on") {
  CHECK(ExitCodeOf([] {
          Gate reported;
          Pool pool({.workers = 1000,
                     .min_workers = 1,
                     .stack_size = 16 * kMebibyte,
                     .on_error = [&](const std::exception_ptr&) { reported.Open(); }});
          const ScopedLimit limit = LeaveAddressSpace(56 * kMebibyte);
          for (int i = 0; i < 1000; ++i) pool.JobQueue().Push([&] { reported.Wait(); });
          EXPECT(pool.Release() == Status::kOk);
          EXPECT(pool.Stats().succeeded == 1000);
        }) == 0);
}

TEST_CASE("P11: a queue that outgrows the address space throws bad_alloc and loses nothing") {
  CHECK(ExitCodeOf([] {
          std::uint64_t accepted = 0;
          std::uint64_t ran = 0;
          Pool pool(1, kUnlimited);
          BusyWorkers busy(pool);
          const ScopedLimit limit = LeaveAddressSpace(8 * kMebibyte);
          try {
            for (;; ++accepted) EXPECT(pool.JobQueue().Push([&ran] { ++ran; }) == Status::kOk);
          } catch (const std::bad_alloc&) {
            busy.Free();
          }
          EXPECT(pool.Release() == Status::kOk);
          EXPECT(accepted > 0 && ran == accepted);
        }) == 0);
}

bool CanStartThread() {
  pthread_t thread{};
  const auto nothing = [](void*) -> void* { return nullptr; };
  return pthread_create(&thread, nullptr, nothing, nullptr) == 0 &&
         pthread_join(thread, nullptr) == 0;
}

TEST_CASE("P11: at the limit on threads jobs are dropped as kNoThread, and run once it is lifted") {
  constexpr int kLimitNotEnforced = 77;
  const int exit_code = ExitCodeOf([] {
    // The limit does not bind root. The saved id lets it return, to write coverage data on exit.
    constexpr uid_t kNobody = 65534;
    const bool left_root = getuid() == 0 && setresuid(kNobody, kNobody, 0) == 0;

    std::atomic<int> errors{0};
    Pool pool(
        {.workers = 2, .min_workers = 0, .on_error = [&](const std::exception_ptr&) { ++errors; }});
    {
      const ScopedLimit limit(RLIMIT_NPROC, 1);
      if (CanStartThread()) std::_Exit(kLimitNotEnforced);
      EXPECT(RefusesToStart({.workers = 1}));
      EXPECT(pool.Submit([] {}).Wait() == Status::kNoThread);
      EXPECT(PollUntil([&] { return errors == 1; }));
    }
    ExpectEveryWorkerWorks(pool);
    EXPECT(!left_root || setresuid(0, 0, 0) == 0);
  });
  if (exit_code == kLimitNotEnforced) {
    MESSAGE("skipped: RLIMIT_NPROC does not bind this user");
  } else {
    CHECK(exit_code == 0);
  }
}

}  // namespace
}  // namespace jobpool::test
