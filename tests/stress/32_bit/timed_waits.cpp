// Timed waits sleep in the kernel. A wait whose timeout the kernel misreads still ends on time, but
// by asking thousands of times, so this counts the futex calls. Link it with --wrap=syscall.

#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdarg>
#include <cstdio>
#include <ctime>
#include <jobpool/jobpool.hpp>

#include "stress/busy_workers.hpp"
#include "stress/expect.hpp"

namespace {

using namespace std::chrono_literals;
using jobpool::Deadline;
using jobpool::Status;

// A wait that sleeps makes one call, and a few more if it meets another thread at the lock.
constexpr int kMostCalls = 50;

std::atomic<int> futex_calls{0};

bool IsFutex(long number) {
#if defined(SYS_futex_time64)
  if (number == SYS_futex_time64) return true;
#endif
  return number == SYS_futex;
}

void ExpectSleeps(const char* name, Status expected, std::invocable<Deadline> auto wait) {
  int calls = 0;
  // A thread that is kept from running until its deadline has passed need not call at all.
  for (auto length = 50ms; calls == 0 && length < 10s; length *= 2) {
    futex_calls = 0;
    EXPECT(wait(length) == expected);
    calls = futex_calls;
  }
  std::fprintf(stderr, "%s made %d futex calls.\n", name, calls);
  EXPECT(calls > 0 && calls <= kMostCalls);
}

}  // namespace

extern "C" long __real_syscall(long number, ...);

extern "C" long __wrap_syscall(long number, ...) {
  std::array<long, 6> words{};
  std::va_list arguments;
  va_start(arguments, number);
  for (long& word : words) word = va_arg(arguments, long);
  va_end(arguments);
  if (IsFutex(number)) ++futex_calls;
  return __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int main() {
  std::printf("%zu-bit pointers, %zu-bit time\n", 8 * sizeof(void*), 8 * sizeof(std::time_t));
  jobpool::Pool pool(1, 1);
  const jobpool::test::BusyWorkers busy(pool);
  jobpool::Future<void> queued = pool.Submit([] {});
  ExpectSleeps("Future::Wait", Status::kTimeout, [&](Deadline d) { return queued.Wait(d); });
  ExpectSleeps("WaitIdle", Status::kTimeout, [&](Deadline d) { return pool.WaitIdle(d); });
  ExpectSleeps("Push", Status::kFull,
               [&](Deadline d) { return pool.JobQueue().Push([] {}, {.wait = d}); });
}
