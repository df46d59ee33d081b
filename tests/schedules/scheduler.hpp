// Runs a scenario's threads one at a time, as fibers, and lets a Strategy choose which at each
// step.
#pragma once

#include <os/clock.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace schedules {

class Strategy;
using ThreadId = std::size_t;

inline constexpr std::size_t kMostThreads = 64;
inline constexpr std::size_t kMostSteps = 20000;

// A reference to a condition that the scheduler polls. It must have no effects.
class Condition {
 public:
  Condition() = default;
  template <std::predicate F>
  explicit Condition(const F& test)
      : test_([](const void* erased) { return (*static_cast<const F*>(erased))(); }),
        context_(&test) {}

  bool operator()() const { return test_ == nullptr || test_(context_); }

 private:
  bool (*test_)(const void*) = nullptr;
  const void* context_ = nullptr;
};

// What a scenario has switched on. Each schedule starts with these values.
struct Rules {
  std::size_t cpus = 1;
  // False: an exhaustive search takes one fixed way through this part.
  bool searching = true;
  bool thread_starts_may_fail = false;
  bool spurious_wake_ups = true;
  // False: time passes only while every thread is blocked, so whatever is late is the pool's fault.
  bool early_timers = true;
  // Time may leap at any reading of the clock, even between two in one hold of the lock.
  bool clock_may_leap = false;
  // How far the time of day is ahead of the steady clock.
  jobpool::os::Duration time_of_day_ahead = std::chrono::hours(1000);
  // Each worker's CPU clock runs all the time, as if no job ever blocked.
  bool jobs_compute = false;
  // When no thread can run until a timer fires, that is a missed wake-up, unless the scenario has
  // asked for it or every CPU has a worker in a job: only then is the dispatcher's look the design.
  int timers_allowed = 0;
  std::size_t threads_in_jobs = 0;
};

// Runs one schedule to the end of its last thread. A failure is printed, and ends the process.
void RunSchedule(std::string_view name, void (*scenario)(), std::size_t cpus, Strategy& strategy);

// Sets the library's lease limits for the schedules that follow. The code has a character for the
// ring, the lineup and the outboxes: `n` for on, `0` for off or `1` for a length of one. The last
// character is `e` if they are given eagerly, and otherwise `-`. Returns false for any other code.
bool SetLeases(std::string_view code);
inline constexpr std::string_view kUsualLeases = "nnn-";

// The rest is for the threads of a running schedule.

Rules& CurrentRules();
[[noreturn]] void Fail(std::string_view why);

// Lets any thread run next. Returns once this one is chosen, which needs `ready` or `deadline`.
// `what` completes "waits for ...".
void Step(const char* what = "its turn", Condition ready = {},
          jobpool::os::Time deadline = jobpool::os::kNever);

// Whether something that may go wrong here does.
bool Mishap();

// How many stores too old the value is that a load sees, from 0 to `most`.
inline constexpr std::size_t kMostStaleness = 4;
std::size_t Staleness(std::size_t most);

// Returns once no other thread can run without a timer. It is like a long sleep: every store has
// arrived by then, but nothing is ordered by it.
void Settle();
bool AnyTimerSet();
// How many times every thread has been blocked.
std::size_t Lulls();
jobpool::os::Time VirtualNow();
// For a thread that spins: time passes while it runs.
void PassTime(jobpool::os::Duration length);

ThreadId StartThread(std::string name, bool of_pool, std::function<void()> main);
void JoinThread(ThreadId thread);
ThreadId ThisThread();
const std::string& NameOf(ThreadId thread);
std::size_t LivePoolThreads();

// What the real system keeps for each thread.
struct ThreadState {
  // Each holds the object of os::PerThread for one type, once that has been asked for.
  struct Local {
    alignas(std::max_align_t) std::array<std::byte, 192> bytes{};
    bool is_made = false;
  };
  std::array<Local, 2> locals{};
  int locks_held = 0;
  int job_depth = 0;
  // How many of its sleeps in the library were ended by a wake-up, and not by a timer.
  int wake_ups = 0;
  // It stands for the destructors of the user's thread_local objects.
  std::function<void()> at_exit;
};
ThreadState& ThisThreadState();

}  // namespace schedules
