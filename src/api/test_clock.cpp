// TestClock. Advance watches its pools from outside, so they do nothing for it but read its time.
#include <jobpool/testing.hpp>
#include <os/clock.hpp>
#include <os/sleep_watch.hpp>
#include <os/spin.hpp>

#include "engine/engine_lock.hpp"
#include "engine/test_time.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>
#include <vector>

namespace jobpool {
namespace detail {
namespace {

using namespace std::chrono_literals;

// How long a job may run while a limit is pending, before the time goes on without it.
constexpr os::Duration kLongestRun = 100ms;
// Advance looks at the pools again and again for this long, and then sleeps as long between looks.
constexpr os::Duration kLookPeriod = 200us;

// What the pools were doing at one look.
struct Look {
  bool operator==(const Look&) const = default;

  bool is_at_rest = true;
  bool has_limit = false;
  // It differs from the last look's if a thread has slept or woken, or a job has come or gone.
  std::uint64_t changes = 0;
  std::uint64_t overruns = 0;
  os::Time next_timer = os::kNever;
};

template <std::invocable<Engine&> Visitor>
void ForEachPool(TestTime& time, Visitor visit) {
  for (const Ref<Engine>& engine : time.Engines()) {
    const EngineLock lock(*engine);
    if (!lock.InForkedChild()) visit(*engine);
  }
}

template <std::invocable<WorkerState&> Visitor>
void ForEachWorker(Engine& engine, Visitor visit) NO_THREAD_SAFETY_ANALYSIS {
  for (WorkerState* worker = engine.workers().live().Front(); worker != nullptr;
       worker = List<WorkerState>::After(*worker)) {
    visit(*worker);
  }
}

void AddToLook(Engine& engine, Look& look) NO_THREAD_SAFETY_ANALYSIS {
  const Timers& timers = engine.timers();
  const os::Time next_timer = engine.NextTimer();
  if (engine.pool_clock().HasPassed(next_timer)) engine.effects().Add(Effects::kDispatcher);
  const bool may_start = engine.Unclaimed() != 0 && engine.workers().AnyToSpare();
  if (may_start || engine.workers().counts().arriving != 0 || timers.HasChoresUnderWay() ||
      engine.pool_clock().HasPassed(next_timer)) {
    look.is_at_rest = false;
  }
  ForEachWorker(engine, [&](const WorkerState& worker) {
    const std::uint32_t sleeps = worker.sleep_watch->changes();
    const bool is_running = sleeps % 2 == 0 && &worker != ThisThread().worker;
    if (is_running && worker.activity.overdue != Overdue::kYes) look.is_at_rest = false;
    look.changes += sleeps;
  });
  const Counters jobs = engine.backlog().Totals();
  look.changes += jobs.accepted + jobs.taken + jobs.dropped;
  look.overruns += timers.overruns_taken();
  look.has_limit = look.has_limit || timers.HasLimit();
  look.next_timer = std::min(look.next_timer, next_timer);
}

// One call of Advance.
class Advancer {
 public:
  explicit Advancer(TestTime& time) : time_(time) {}

  void AdvanceBy(Duration span) {
    const os::Time end = Deadline(span).From(time_.pool_clock().Now());
    GiveJobsMoreTime();
    for (os::Time next = AwaitRest(); next <= end && next != os::kNever; next = AwaitRest())
      time_.MoveTo(next);
    if (end != os::kNever) time_.MoveTo(end);
  }

 private:
  Look TakeLook() {
    Look look;
    ForEachPool(time_, [&](Engine& engine) { AddToLook(engine, look); });
    has_seen_limit_ = has_seen_limit_ || look.has_limit;
    return look;
  }

  // Returns the time of the next timer. The workers cannot all be seen at one moment, so it takes
  // two looks that agree.
  os::Time AwaitRest() {
    const os::Time began = os::Now();
    os::Time next_marking = began;
    bool may_spin = true;
    for (Look last{.is_at_rest = false};;) {
      const Look look = TakeLook();
      if (std::exchange(overruns_, look.overruns) != look.overruns) {
        GiveJobsMoreTime();
        next_marking = os::Now();
        continue;
      }
      if (std::exchange(last, look) == look && look.is_at_rest) return look.next_timer;
      if (look.is_at_rest) continue;
      if (os::HasPassed(next_marking)) {
        MarkRunningJobs(std::exchange(next_marking, os::Now() + kLongestRun) != began);
      }
      const auto is_at_rest = [this] { return TakeLook().is_at_rest; };
      if (!std::exchange(may_spin, false) || !os::YieldUntil(is_at_rest, {}, kLookPeriod))
        nap_.Wait(os::Now() + kLookPeriod, {});
    }
  }

  // A job that is still running at the second marking has run for the time between them. If its
  // limit has passed it has none pending any more, so it is enough that it was overdue before.
  void MarkRunningJobs(bool has_waited) {
    const auto mark = [&](WorkerState& worker) {
      Activity& job = worker.activity;
      if (!job.busy || job.overdue == Overdue::kYes) return;
      const bool is_overdue = has_waited && job.overdue == Overdue::kAtNextMarking &&
                              (has_seen_limit_ || job.was_overdue);
      job.overdue = is_overdue ? Overdue::kYes : Overdue::kAtNextMarking;
      job.was_overdue = job.was_overdue || is_overdue;
    };
    ForEachPool(time_, [&](Engine& engine) { ForEachWorker(engine, mark); });
  }

  // The test, or a token that has fired, may have let the overdue jobs go on.
  void GiveJobsMoreTime() {
    ForEachPool(time_, [](Engine& engine) {
      ForEachWorker(engine, [](WorkerState& worker) { worker.activity.overdue = Overdue::kNo; });
    });
  }

  TestTime& time_;
  bool has_seen_limit_ = false;
  std::uint64_t overruns_ = 0;
  Inbox nap_;
};

}  // namespace

void TestTime::Add(Engine& engine) {
  const os::Lock lock(mutex_);
  engines_.push_back(&engine);
}

void TestTime::Remove(Engine& engine) {
  const os::Lock lock(mutex_);
  std::erase(engines_, &engine);
}

std::vector<Ref<Engine>> TestTime::Engines() {
  std::vector<Ref<Engine>> engines;
  const os::Lock lock(mutex_);
  engines.reserve(engines_.size());
  for (Engine* const engine : engines_) engines.emplace_back(*engine);
  return engines;
}

}  // namespace detail

TestClock::TestClock() : time_(new detail::TestTime) {}
TestClock::~TestClock() { time_->DropRef(); }

std::chrono::steady_clock::time_point TestClock::Now() const { return time_->pool_clock().Now(); }

void TestClock::Advance(Duration span) {
  detail::CheckNotNegative("Advance's span", span);
  detail::Advancer(*time_).AdvanceBy(span);
}

}  // namespace jobpool
