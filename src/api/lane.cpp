// What Lane's methods do. One that may let go of the lock first takes a PoolHandle, because the
// Lane may be destroyed by what the call waits for.
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/lane.hpp>
#include <os/clock.hpp>

#include "engine/cancel.hpp"
#include "engine/config.hpp"
#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"
#include "engine/stats.hpp"
#include "engine/wait.hpp"

#include <exception>
#include <limits>
#include <stdexcept>
#include <string>

namespace jobpool {

using detail::Engine;
using detail::EngineLock;
using detail::LaneState;
using detail::PoolHandle;

namespace {

void CheckRate(const Rate& rate) {
  detail::CheckAtLeastOne("rate.burst", rate.burst);
  if (!(rate.per_second >= 0)) {
    detail::Reject("rate.per_second", std::to_string(rate.per_second),
                   "must be positive, or 0 for no limit");
  }
}

const LaneOptions& Checked(const LaneOptions& options) {
  detail::CheckAtLeastOne("workers", options.workers);
  detail::CheckAtLeastOne("weight", options.weight);
  CheckRate(options.rate);
  detail::CheckLimits(options);
  return options;
}

void CloseLane(Engine& engine, LaneState& lane) REQUIRES(engine) {
  if (engine.BeginDrain(lane)) DropDelayedJobs(engine, &lane);
}

// A wait until all of a lane's jobs have ended, or else all that are not held. The jobs that wait
// for keys need no look, because those that hold the keys are the lane's too.
class LaneGoal final : public detail::Goal {
 public:
  LaneGoal(Engine& engine, LaneState& lane, bool for_all)
      : Goal(Kind::kJobs, sleeper_),
        engine_(engine),
        lane_(lane),
        for_all_(for_all),
        until_idle_(sleeper_, lane.idle_waiters()),
        among_helpers_(sleeper_) {}

  bool Reached() const override {
    return until_idle_.outcome() || lane_.unfinished() == (for_all_ ? 0 : lane_.held_count());
  }

 private:
  void BeforeSleep(const detail::Helper& /*helper*/,
                   bool searches) override NO_THREAD_SAFETY_ANALYSIS {
    detail::Conditions* const last = for_all_ ? lane_.queue().Back() : nullptr;
    engine_.backlog().lineup().Await(lane_.end_watch, last != nullptr ? &last->ticket() : nullptr);
    if (searches) among_helpers_.Join(lane_.helpers());
  }
  detail::Ticket* First() override NO_THREAD_SAFETY_ANALYSIS {
    detail::Backlog::ClearCursor cursor;
    detail::Backlog& backlog = engine_.backlog();
    detail::Ticket* const cleared =
        backlog.MayHaveCleared(lane_) ? backlog.NextCleared(lane_, cursor) : nullptr;
    if (cleared != nullptr || lane_.ready_count() == 0) return cleared;
    return &lane_.FirstReady()->ticket();
  }
  bool HasJobsWithInputs() const override { return for_all_ && lane_.HasJobsWithInputs(); }
  detail::Ticket* Next(Cursors& cursors) override {
    detail::Conditions* job = for_all_ ? lane_.NextSuspended(cursors[0]) : nullptr;
    if (job == nullptr && for_all_) job = lane_.NextContinuation(cursors[1]);
    return job != nullptr ? &job->ticket() : nullptr;
  }

  Engine& engine_;
  LaneState& lane_;
  const bool for_all_;
  detail::Sleeper sleeper_;
  detail::WaitList::Entry until_idle_;
  detail::WaitList::Entry among_helpers_;
};

}  // namespace

Lane::Lane(Pool& pool, const LaneOptions& options) {
  Engine& engine = detail::PoolAccess::EngineOf(pool);
  auto lane = detail::Ref<LaneState>::Adopt(new LaneState(Checked(options)));
  lane->stop = os::StopSource::Make();
  lane->exceptions_at_birth = std::uncaught_exceptions();
  engine.SetUp(*lane, options);
  engine.AddRef();
  queue_.target_ = {&engine, lane.Leak()};
  const EngineLock lock(engine);
  if (!lock.InForkedChild()) engine.schedule().Retain(*queue_.target_.lane);
}

Lane::~Lane() {
  const auto keep_engine = detail::Ref<Engine>::Adopt(queue_.target_.engine);
  const auto keep_lane = detail::Ref<LaneState>::Adopt(queue_.target_.lane);
  Engine& engine = *keep_engine;
  LaneState& lane = *keep_lane;
  const EngineLock lock(engine);
  if (lock.InForkedChild()) return;
  detail::Lifecycle::MarkGone(lane);
  const bool is_unwinding = std::uncaught_exceptions() > lane.exceptions_at_birth;
  is_unwinding ? CancelLane(engine, lane) : CloseLane(engine, lane);
  // A TestClock would stand still for as long as this thread waited for the rate.
  if (engine.pool_clock().IsForTests()) engine.schedule().SetRate(lane, {});
  // It cannot wait for the job that it is called from, nor for those that need that job to end. It
  // then waits only for the jobs that are not held.
  bool must_wait = lane.VisitOf(engine.identity().CallingThread()) == nullptr;
  for (bool for_all = true; must_wait; for_all = false) {
    LaneGoal goal(engine, lane, for_all);
    must_wait = !Wait(engine, goal, os::kNever).reached;
  }
  // The schedule keeps the lane until its last job has ended.
  engine.schedule().Release(lane);
}

Status Lane::WaitIdle(Deadline deadline) {
  const os::Time until = os::Resolve(deadline);
  const PoolHandle keep(queue_.target_);
  const auto [engine, lane] = keep.target();
  const EngineLock lock(*engine);
  if (lock.InForkedChild()) return Status::kClosed;
  if (lane->VisitOf(engine->identity().CallingThread()) != nullptr) {
    throw std::logic_error("jobpool: WaitIdle from one of the lane's own jobs would never end");
  }
  if (engine->leases().outboxes().AnyHasWindow()) engine->leases().CollectPosts();
  LaneGoal goal(*engine, *lane, true);
  return Wait(*engine, goal, until).OrThrow() ? Status::kOk : Status::kTimeout;
}

void Lane::Close() {
  const PoolHandle keep(queue_.target_);
  const auto [engine, lane] = keep.target();
  const EngineLock lock(*engine);
  if (!lock.InForkedChild()) CloseLane(*engine, *lane);
}

void Lane::Cancel() {
  const PoolHandle keep(queue_.target_);
  const auto [engine, lane] = keep.target();
  const EngineLock lock(*engine);
  if (!lock.InForkedChild()) CancelLane(*engine, *lane);
}

std::size_t Lane::Clear() {
  const PoolHandle keep(queue_.target_);
  const auto [engine, lane] = keep.target();
  const EngineLock lock(*engine);
  return lock.InForkedChild() ? 0 : detail::Clear(*engine, lane);
}

bool Lane::IsClosed() const {
  const auto [engine, lane] = queue_.target_;
  const EngineLock lock(*engine);
  return lock.InForkedChild() || engine->lifecycle().IsClosed(*lane);
}

void Lane::Tune(std::size_t workers) {
  detail::CheckAtLeastOne("workers", workers);
  const auto [engine, lane] = queue_.target_;
  const EngineLock lock(*engine);
  if (!lock.InForkedChild()) engine->schedule().SetLimit(*lane, workers);
}

void Lane::SetRate(Rate rate) {
  CheckRate(rate);
  const PoolHandle keep(queue_.target_);
  const auto [engine, lane] = keep.target();
  const EngineLock lock(*engine);
  if (lock.InForkedChild()) return;
  engine->leases().CloseWindows();
  engine->backlog().lineup().Close();
  const bool had_rate = lane->HasRate();
  engine->schedule().SetRate(*lane, rate);
  detail::Conditions cursor;
  cursor.priority = std::numeric_limits<int>::max();
  for (std::size_t steps = 1; !had_rate && engine->schedule().ExemptNextFromRate(*lane, cursor);
       ++steps) {
    LetOthersIn(*engine, steps);
  }
}

void Lane::Pause() {
  const auto [engine, lane] = queue_.target_;
  const EngineLock lock(*engine);
  if (!lock.InForkedChild()) engine->SetPaused(*lane, true);
}

void Lane::Resume() {
  const auto [engine, lane] = queue_.target_;
  const EngineLock lock(*engine);
  if (!lock.InForkedChild()) engine->SetPaused(*lane, false);
}

bool Lane::IsPaused() const {
  const auto [engine, lane] = queue_.target_;
  const EngineLock lock(*engine);
  return !lock.InForkedChild() && lane->paused();
}

PoolStats Lane::Stats() const { return detail::StatsOf(queue_.target_); }
const std::string& Lane::Name() const { return queue_.target_.lane->name; }

}  // namespace jobpool
