#include "machine/scheduler.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <queue>
#include <unordered_map>
#include <utility>

#include "machine/calls.hpp"
#include "machine/costs.hpp"

namespace cores {

Thread* me = nullptr;

namespace {

// An entry of the run queue. The earliest is the greatest, and so comes out first.
struct Due {
  bool operator<(const Due& other) const { return at > other.at; }
  bool Stale() const { return turn != thread->turn; }

  double at;
  long turn;
  Thread* thread;
};

struct Scheduler {
  Scheduler() {
    me = &threads.emplace_back();
    me->fiber.AdoptCaller();
  }

  const double wake_ns = WakeNs();
  std::deque<Thread> threads;
  std::priority_queue<Due> ready;
  std::unordered_map<const void*, std::deque<Thread*>> sleepers;
};

// The library has instrumented constructors of this priority, so the machine is linked before it.
[[gnu::init_priority(101)]] Scheduler scheduler;

// This replaces any earlier entry for the thread, such as its timer.
void Schedule(Thread* thread, double at) { scheduler.ready.push({at, ++thread->turn, thread}); }

void RunNext() {
  auto& ready = scheduler.ready;
  while (!ready.empty() && ready.top().Stale()) ready.pop();
  if (ready.empty()) {
    std::fputs("deadlock: every thread sleeps, and none has a timer\n", stderr);
    std::_Exit(1);
  }
  const Due due = ready.top();
  ready.pop();
  Thread* const from = std::exchange(me, due.thread);
  me->now = std::max(me->now, due.at);
  if (from != me) from->fiber.SwitchTo(me->fiber);
}

void EnterThread() {
  me->main(me->argument);
  me->done = true;
  Wake(&me->done, 1);
  RunNext();
}

}  // namespace

void Compute(long nanoseconds) { me->now += static_cast<double>(nanoseconds); }

void LetEarlierRun() {
  if (scheduler.ready.empty() || scheduler.ready.top().at + kLeadNs >= me->now) return;
  Schedule(me, me->now);
  RunNext();
}

bool Sleep(const void* word, double until) {
  me->now += kSystemCallNs;
  me->sleeps_on = word;
  scheduler.sleepers[word].push_back(me);
  if (until < kNever) Schedule(me, std::max(until + kTimerSlackNs, me->now));
  RunNext();
  if (std::exchange(me->sleeps_on, nullptr) == nullptr) return true;
  std::erase(scheduler.sleepers[word], me);
  return false;
}

long Wake(const void* word, long most) {
  LetEarlierRun();
  me->now += kIdleCallNs;
  std::deque<Thread*>& queue = scheduler.sleepers[word];
  long woken = 0;
  for (; woken < most && !queue.empty(); ++woken) {
    queue.front()->sleeps_on = nullptr;
    me->now += kSystemCallNs;
    Schedule(queue.front(), me->now + scheduler.wake_ns);
    queue.pop_front();
  }
  return woken;
}

pthread_t StartThread(void* (*main)(void*), void* argument) {
  Thread& thread = scheduler.threads.emplace_back();
  thread.id = static_cast<int>(scheduler.threads.size()) - 1;
  thread.main = main;
  thread.argument = argument;
  const pthread_t handle = thread.fiber.Prepare(&EnterThread);
  me->now += kThreadStartNs;
  Schedule(&thread, me->now + scheduler.wake_ns);
  return handle;
}

void JoinThread(pthread_t handle) {
  const auto has_handle = [handle](const Thread& one) { return one.fiber.handle() == handle; };
  const Thread& thread =
      *std::find_if(scheduler.threads.begin(), scheduler.threads.end(), has_handle);
  while (!thread.done) Sleep(&thread.done);
}

}  // namespace cores
