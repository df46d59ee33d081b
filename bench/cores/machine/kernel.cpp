// The C library's calls for time, threads, futexes and CPUs, answered by the machine. The linker
// prefers these definitions to the library's own.
#include "machine/kernel.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <ctime>

#include "machine/costs.hpp"
#include "machine/memory.hpp"
#include "machine/scheduler.hpp"

namespace cores {
namespace {

constexpr long kSecondNs = 1'000'000'000;

double Nanoseconds(const timespec& time) {
  return static_cast<double>(time.tv_sec) * kSecondNs + static_cast<double>(time.tv_nsec);
}

int Failure(int error) {
  errno = error;
  return -1;
}

}  // namespace

int SleepWhileEqual(const int* word, int value, double until) {
  Drain();
  if (*word != value) {
    me->now += kIdleCallNs;
    return EAGAIN;
  }
  return Sleep(word, until) ? 0 : ETIMEDOUT;
}

// The C library declares this one with variable arguments, so it has another name here.
long SystemCall(long number, int* word, int operation, int value,
                const timespec* time) asm("syscall");

// The futex is the only system call.
long SystemCall(long number, int* word, int operation, int value, const timespec* time) {
  if (number != SYS_futex) return Failure(ENOSYS);
  const int command = operation & FUTEX_CMD_MASK;
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) return Wake(word, value);
  double until = time != nullptr ? Nanoseconds(*time) : kNever;
  // The time of FUTEX_WAIT counts from when the call begins, which is once the stores have landed.
  if (time != nullptr && command == FUTEX_WAIT) until += std::max(me->now, me->stores_land);
  const int error = SleepWhileEqual(word, value, until);
  return error == 0 ? 0 : Failure(error);
}

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

int clock_gettime(clockid_t /*clock*/, timespec* time) noexcept {
  me->now += kClockReadNs;
  const auto now = static_cast<long>(me->now);
  *time = {now / kSecondNs, now % kSecondNs};
  return 0;
}

int nanosleep(const timespec* length, timespec* /*left*/) {
  Sleep(me, me->now + Nanoseconds(*length));
  return 0;
}

int sched_yield() noexcept {
  me->now += kYieldNs;
  LetEarlierRun();
  return 0;
}

int get_nprocs() noexcept { return Cores(); }

int sched_getaffinity(pid_t /*thread*/, std::size_t size, cpu_set_t* set) noexcept {
  CPU_ZERO_S(size, set);
  for (int cpu = 0; cpu < Cores(); ++cpu) CPU_SET_S(static_cast<std::size_t>(cpu), size, set);
  return 0;
}

int pthread_create(pthread_t* handle, const pthread_attr_t* /*attributes*/, void* (*main)(void*),
                   void* argument) noexcept {
  *handle = StartThread(main, argument);
  return 0;
}

int pthread_join(pthread_t handle, void** /*result*/) {
  JoinThread(handle);
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

}  // namespace cores
