#include "scheduler.hpp"

#include "checked.hpp"
#include "fiber.hpp"
#include "happens_before.hpp"
#include "heap.hpp"
#include "policy/lease_limits.hpp"
#include "store_history.hpp"
#include "strategy.hpp"
#include "weakening.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <span>
#include <utility>

namespace schedules {

using Kind = Option::Kind;

namespace {

std::string leases(kUsualLeases);

using jobpool::os::kNever;
using jobpool::os::Time;

struct Thread {
  std::string name;
  bool of_pool = false;
  std::function<void()> main;
  ThreadState state;
  bool ended = false;
  bool settling = false;
  const char* waits_for = "its start";
  Condition ready;
  Time deadline = kNever;
};

// All that one schedule changes.
struct Run {
  std::string_view name;
  Strategy* strategy = nullptr;
  Rules rules;
  Time now{std::chrono::seconds(1)};
  ThreadId current = 0;
  std::size_t thread_count = 0;
  std::size_t steps = 0;
  std::size_t lulls = 0;
  std::size_t choice_count = 0;
  bool reporting = false;
};

Run run;
std::array<Thread, kMostThreads> threads;
std::array<Fiber, kMostThreads> fibers;
std::array<std::uint8_t, 2 * kMostSteps> choices_made;
Fiber outside;

std::span<Thread> Threads() { return std::span(threads).first(run.thread_count); }

bool CanRun(const Thread& thread) {
  return !thread.ended && !thread.settling && (thread.ready() || thread.deadline <= run.now);
}

std::size_t Choose(std::span<const Option> options) {
  if (options.size() == 1) return 0;
  const std::size_t chosen = run.strategy->Choose(options, run.choice_count);
  choices_made.at(run.choice_count++) = static_cast<std::uint8_t>(chosen);
  return chosen;
}

// The blocked thread whose deadline comes first, if any has one.
const Thread* NextTimer() {
  const Thread* next = nullptr;
  for (const Thread& thread : Threads()) {
    if (thread.ended || thread.deadline == kNever || CanRun(thread)) continue;
    if (next == nullptr || thread.deadline < next->deadline) next = &thread;
  }
  return next;
}

ThreadId FireTimer(const Thread& thread) {
  run.now = thread.deadline;
  return static_cast<ThreadId>(&thread - threads.data());
}

ThreadId PickWhenAllAreBlocked() {
  ++run.lulls;
  for (ThreadId id = 0; id < run.thread_count; ++id) {
    if (threads[id].settling) return id;
  }
  const Thread* timer = NextTimer();
  if (timer == nullptr) Fail("deadlock");
  if (run.rules.timers_allowed == 0 && run.rules.threads_in_jobs < run.rules.cpus) {
    Fail("a wake-up was missed: nothing runs until the timer of " + timer->name);
  }
  return FireTimer(*timer);
}

ThreadId Pick() {
  if (++run.steps == kMostSteps) Fail("livelock: too many steps");
  std::array<Option, kMostThreads + 1> options;
  std::size_t count = 0;
  const bool can_go_on = CanRun(threads[run.current]);
  if (can_go_on) options[count++] = {Kind::kFree, run.current};
  for (ThreadId id = 0; id < run.thread_count; ++id) {
    if (id == run.current || !CanRun(threads[id])) continue;
    options[count++] = {can_go_on ? Kind::kPreemption : Kind::kFree, id};
  }
  if (count == 0) return PickWhenAllAreBlocked();
  const Thread* timer = run.rules.early_timers ? NextTimer() : nullptr;
  if (timer != nullptr) options[count++] = {Kind::kEarlyTimer, 0};
  const Option& chosen = options[Choose(std::span(options).first(count))];
  return chosen.kind == Kind::kEarlyTimer ? FireTimer(*timer) : chosen.thread;
}

// A stack can only be read from its own fiber, so each live thread prints its line and passes on.
[[noreturn]] void Report() {
  Thread& self = threads[run.current];
  if (!std::exchange(self.ended, true)) {
    std::fprintf(stderr, "  %s waits for %s%s\n", self.name.c_str(), self.waits_for,
                 LibraryCallers().c_str());
  }
  for (ThreadId id = 0; id < run.thread_count; ++id) {
    if (!threads[id].ended) fibers[std::exchange(run.current, id)].SwitchTo(fibers[id]);
  }
  std::_Exit(1);
}

void SwitchTo(ThreadId next) {
  if (next != run.current) fibers[std::exchange(run.current, next)].SwitchTo(fibers[next]);
  if (run.reporting) Report();
}

void Enter() {
  if (run.reporting) Report();
  Thread& self = threads[run.current];
  try {
    std::exchange(self.main, nullptr)();
    if (self.state.at_exit) std::exchange(self.state.at_exit, nullptr)();
  } catch (const std::exception& error) {
    Fail(std::string("uncaught exception: ") + error.what());
  } catch (...) {
    if (std::current_exception() != nullptr) Fail("uncaught exception");
  }
  self.ended = true;
  const auto ended = [](const Thread& thread) { return thread.ended; };
  if (std::all_of(Threads().begin(), Threads().end(), ended)) fibers[run.current].SwitchTo(outside);
  SwitchTo(Pick());
}

}  // namespace

bool SetLeases(std::string_view code) {
  if (code.size() != 4 || code.find_first_not_of("n01") != 3 || (code[3] != 'e' && code[3] != '-'))
    return false;
  const auto limit = [](char one) {
    return one == 'n' ? SIZE_MAX : static_cast<std::size_t>(one - '0');
  };
  jobpool::detail::lease_limits = {limit(code[0]), limit(code[1]), limit(code[2]), code[3] == 'e'};
  leases = code;
  return true;
}

void RunSchedule(std::string_view name, void (*scenario)(), std::size_t cpus, Strategy& strategy) {
  run = {.name = name, .strategy = &strategy, .rules = {.cpus = cpus}};
  ForgetPlainAccesses();
  BeginHeapCheck();
  outside.SwitchTo(fibers[StartThread("main", false, scenario)]);
  ForgetStores();
  for (Thread& thread : Threads()) thread.name = std::string();
  if (const char* problem = EndHeapCheck()) Fail(problem);
}

Rules& CurrentRules() { return run.rules; }

void Fail(std::string_view why) {
  std::string replay;
  for (std::size_t step = 0; step < run.choice_count; ++step) {
    if (choices_made[step] == 0) continue;
    replay += std::to_string(step) + '=' + std::to_string(choices_made[step]) + ',';
  }
  const std::string name(run.name);
  std::fprintf(stderr,
               "FAILED %s: %s\n  replay: %s --only %s --cpus %zu --leases %s --replay '%s'%s\n",
               name.c_str(), std::string(why).c_str(), program_invocation_name, name.c_str(),
               run.rules.cpus, leases.c_str(), replay.c_str(), WeakeningFlag().c_str());
  run.reporting = true;
  Report();
}

void Step(const char* what, Condition ready, Time deadline) {
  Thread& self = threads[run.current];
  self.waits_for = what;
  self.ready = ready;
  self.deadline = deadline;
  SwitchTo(Pick());
  self.waits_for = "nothing";
  self.ready = {};
  self.deadline = kNever;
}

bool Mishap() {
  const std::array<Option, 2> options{{{Kind::kFree, run.current}, {Kind::kMishap, run.current}}};
  return Choose(options) == 1;
}

std::size_t Staleness(std::size_t most) {
  std::array<Option, kMostStaleness + 1> options;
  options.fill({Kind::kStaleRead, run.current});
  options[0].kind = Kind::kFree;
  return Choose(std::span(options).first(most + 1));
}

void Settle() {
  Thread& self = threads[run.current];
  self.settling = true;
  Step("the others to block");
  self.settling = false;
  DeliverStores();
}

bool AnyTimerSet() { return NextTimer() != nullptr; }

std::size_t Lulls() { return run.lulls; }

Time VirtualNow() { return run.now; }

void PassTime(jobpool::os::Duration length) { run.now += length; }

ThreadId StartThread(std::string name, bool of_pool, std::function<void()> main) {
  if (run.thread_count == kMostThreads) Fail("too many threads");
  const ThreadId id = run.thread_count++;
  threads[id] = Thread();
  threads[id].name = std::move(name);
  threads[id].of_pool = of_pool;
  threads[id].main = std::move(main);
  fibers[id].Reset(&Enter);
  OrderThreadStart(id);
  return id;
}

void JoinThread(ThreadId thread) {
  if (thread == run.current) Fail("a thread joins itself");
  Step(threads[thread].name.c_str(), Condition([thread] { return threads[thread].ended; }));
  OrderThreadJoin(thread);
}

ThreadId ThisThread() { return run.current; }

const std::string& NameOf(ThreadId thread) { return threads[thread].name; }

std::size_t LivePoolThreads() {
  const auto live = [](const Thread& thread) { return thread.of_pool && !thread.ended; };
  return static_cast<std::size_t>(std::count_if(Threads().begin(), Threads().end(), live));
}

ThreadState& ThisThreadState() { return threads[run.current].state; }

}  // namespace schedules
