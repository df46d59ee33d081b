// Reaching one of the kernel's own limits is an error, and no crash (P11).

#include <doctest/doctest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <fstream>
#include <jobpool/jobpool.hpp>
#include <new>

#include "stress/busy_workers.hpp"
#include "stress/process/child.hpp"
#include "stress/process/limits.hpp"
#include "support/sync.hpp"
#include "support/threads.hpp"

namespace jobpool::test {
namespace {

constexpr std::size_t kMebibyte = std::size_t{1} << 20;

ScopedLimit LeaveAddressSpace(std::size_t bytes) {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return {RLIMIT_AS, pages * static_cast<std::size_t>(getpagesize()) + bytes};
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

}  // namespace
}  // namespace jobpool::test
