// At the limit on threads, jobs are dropped as kNoThread, and they run once it is lifted (P11).
// This is a program of its own so that it can report a skip where the limit binds nobody.

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <exception>
#include <jobpool/jobpool.hpp>

#include "stress/busy_workers.hpp"
#include "stress/expect.hpp"
#include "stress/process/limits.hpp"
#include "support/sync.hpp"

namespace jobpool::test {
namespace {

// The exit code that Meson counts as a skip.
constexpr int kSkipped = 77;

bool CanStartThread() {
  pthread_t thread{};
  const auto nothing = [](void*) -> void* { return nullptr; };
  return pthread_create(&thread, nullptr, nothing, nullptr) == 0 &&
         pthread_join(thread, nullptr) == 0;
}

int MeetTheLimit() {
  std::atomic<int> errors{0};
  Pool pool(
      {.workers = 2, .min_workers = 0, .on_error = [&](const std::exception_ptr&) { ++errors; }});
  {
    const ScopedLimit limit(RLIMIT_NPROC, 1);
    if (CanStartThread()) {
      std::puts("RLIMIT_NPROC does not bind this user.");
      return kSkipped;
    }
    EXPECT(RefusesToStart({.workers = 1}));
    EXPECT(pool.Submit([] {}).Wait() == Status::kNoThread);
    EXPECT(PollUntil([&] { return errors == 1; }));
  }
  ExpectEveryWorkerWorks(pool);
  return 0;
}

}  // namespace
}  // namespace jobpool::test

int main() {
  // The limit does not bind root. The saved id lets it return, to write coverage data on exit.
  constexpr uid_t kNobody = 65534;
  const bool left_root = getuid() == 0 && setresuid(kNobody, kNobody, 0) == 0;
  const int exit_code = jobpool::test::MeetTheLimit();
  EXPECT(!left_root || setresuid(0, 0, 0) == 0);
  return exit_code;
}
