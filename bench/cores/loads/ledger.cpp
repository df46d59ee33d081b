#include "loads/ledger.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "machine/calls.hpp"
#include "machine/costs.hpp"

namespace cores::ledger {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds kPollInterval(200);
// This much virtual time without the end of a job means that the rest are lost.
constexpr std::chrono::seconds kPatience(10);

// This is no vector, as the linker could give that the instrumented copy of its code.
bool* has_run = nullptr;
long expected = 0;
long ended = 0;
Clock::time_point start;
Clock::time_point last_end;

[[noreturn]] void Fail(const char* format, long number) {
  std::fprintf(stderr, format, number);
  std::_Exit(1);
}

void RequireEveryJob() {
  if (ended != expected) Fail("%ld jobs did not run\n", expected - ended);
}

double Elapsed(Clock::time_point end) {
  return std::chrono::duration<double, std::nano>(end - start).count();
}

}  // namespace

void Open(long jobs) {
  has_run = new bool[static_cast<std::size_t>(jobs)]();
  expected = jobs;
  start = last_end = Clock::now();
}

void Perform(long number, long nanoseconds) {
  if (number < 0 || number >= expected) Fail("there is no job %ld\n", number);
  if (has_run[number]) Fail("job %ld ran twice\n", number);
  has_run[number] = true;
  ++ended;
  // Reading the clock is the last part of the job's length.
  Compute(nanoseconds - static_cast<long>(kClockReadNs));
  last_end = std::max(last_end, Clock::now());
}

double AwaitLastJob() {
  for (Clock::duration idle{}; ended < expected && idle < kPatience; idle += kPollInterval) {
    const long before = ended;
    std::this_thread::sleep_for(kPollInterval);
    if (ended != before) idle = {};
  }
  RequireEveryJob();
  return Elapsed(last_end);
}

double Close() {
  RequireEveryJob();
  return Elapsed(std::max(last_end, Clock::now()));
}

}  // namespace cores::ledger
