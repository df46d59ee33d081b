// What Pool's methods do. One that may let go of the lock first takes a reference to the engine,
// because the Pool may be destroyed by what the call waits for.
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/pool.hpp>
#include <os/clock.hpp>

#include "api/describe.hpp"
#include "engine/cancel.hpp"
#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"
#include "engine/queued_jobs.hpp"
#include "engine/shutdown.hpp"
#include "engine/stats.hpp"
#include "engine/wait.hpp"
#include "job/inside.hpp"
#include "threads/dispatcher.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace jobpool {

using detail::Engine;
using detail::EngineLock;
using detail::Inside;
using detail::Ref;

namespace {

// See WaitGroup::AddOwner.
void DisownEngine(Engine& engine) {
  if (engine.wait_group().DropOwner()) engine.DropRef();
}

void LeaveTestClock(Engine& engine) {
  if (engine.test_time() != nullptr) engine.test_time()->Remove(engine);
}

// Only the step to zero takes the lock.
void AddToWaitCount(Engine& engine, std::ptrdiff_t amount,
                    std::optional<std::uint32_t> round = {}) {
  if (engine.InForkedChild() || engine.wait_group().TryAdd(amount, round)) return;
  const EngineLock lock(engine);
  engine.wait_group().Add(engine.effects(), amount, round);
}

}  // namespace

std::optional<std::size_t> WorkerIndex() { return detail::ThisThread().worker_index; }

Pool::Pool() : Pool(Options{}) {}

Pool::Pool(std::size_t workers, std::size_t queue_capacity)
    : Pool(Options{.workers = workers, .queue_capacity = queue_capacity}) {}

Pool::Pool(Options options) {
  auto owner = Ref<Engine>::Adopt(new Engine(options, &detail::Dispatcher::Main));
  Engine& engine = *owner;
  queue_.target_.engine = &engine;  // A hook may call this object before Open returns.
  if (engine.test_time() != nullptr) engine.test_time()->Add(engine);
  try {
    const EngineLock lock(engine);
    if (!lock.InForkedChild()) OpenPool(engine);
  } catch (...) {
    LeaveTestClock(engine);
    throw;
  }
  engine.sharded_refs().AddToEach();
  owner.Leak();
}

Pool::~Pool() {
  Engine& engine = this->engine();
  bool released = false;
  {
    const EngineLock lock(engine);
    // In a child the engine is left as it is, because it may be in any state.
    if (lock.InForkedChild()) return;
    // A TestClock would stand still for as long as this thread waited for a delay.
    if (engine.pool_clock().IsForTests()) EndGrace(engine);
    released = ReleasePool(engine, os::kNever) == Status::kOk;
    if (!released) AbandonPool(engine);
  }
  LeaveTestClock(engine);
  if (released) engine.hooks().Clear();
  engine.sharded_refs().DropFromEach();
  DisownEngine(engine);
}

void Pool::WaitCount(std::ptrdiff_t n) { AddToWaitCount(engine(), n); }
void Pool::JobDone() { AddToWaitCount(engine(), -1); }

JobDoneGuard Pool::DeferJobDone() {
  engine().wait_group().AddOwner();
  return {&engine(), engine().wait_group().Round()};
}

void JobDoneGuard::Count() noexcept {
  if (engine_->InForkedChild()) return;
  try {
    AddToWaitCount(*engine_, -1, round_);
  } catch (...) {
    engine_->Report(std::current_exception());
  }
  DisownEngine(*engine_);
}

Status Pool::WaitAll(Deadline deadline) {
  const os::Time until = os::Resolve(deadline);
  Engine& engine = this->engine();
  const Ref<Engine> keep(engine);
  const EngineLock lock(engine);
  if (lock.InForkedChild()) return Status::kClosed;
  if (engine.wait_group().IsZero()) return Status::kOk;
  if (engine.wait_group().closed()) return Status::kClosed;
  detail::ListGoal goal(detail::Goal::Kind::kCount, engine.wait_group().waiters());
  return Wait(engine, goal, until).reached ? goal.outcome() : Status::kTimeout;
}

Status Pool::WaitIdle(Deadline deadline) {
  const os::Time until = os::Resolve(deadline);
  Engine& engine = this->engine();
  const Ref<Engine> keep(engine);
  const EngineLock lock(engine);
  if (lock.InForkedChild()) return Status::kClosed;
  if (Inside::Of(engine.identity())) {
    throw std::logic_error("jobpool: WaitIdle from inside would never end");
  }
  if (engine.Idle()) return Status::kOk;
  detail::ListGoal goal(detail::Goal::Kind::kAnyJob, engine.workers().idle_waiters());
  return Wait(engine, goal, until).reached ? Status::kOk : Status::kTimeout;
}

void Pool::Close() {
  Engine& engine = this->engine();
  const Ref<Engine> keep(engine);
  const EngineLock lock(engine);
  if (!lock.InForkedChild()) ClosePool(engine);
}

void Pool::Cancel() {
  Engine& engine = this->engine();
  const Ref<Engine> keep(engine);
  const EngineLock lock(engine);
  if (!lock.InForkedChild()) CancelPool(engine);
}

Status Pool::Release(Deadline deadline) {
  const os::Time until = os::Resolve(deadline);
  Engine& engine = this->engine();
  const Ref<Engine> keep(engine);
  const EngineLock lock(engine);
  return lock.InForkedChild() ? Status::kClosed : ReleasePool(engine, until);
}

bool Pool::IsClosed() const {
  Engine& engine = this->engine();
  const EngineLock lock(engine);
  return lock.InForkedChild() || !engine.lifecycle().IsOpen();
}

void Pool::Reboot() {
  Engine& engine = this->engine();
  const Ref<Engine> keep(engine);
  const EngineLock lock(engine);
  if (lock.InForkedChild()) throw std::logic_error("jobpool: Reboot of a pool inherited by fork");
  if (Inside::Of(engine.identity())) {
    throw std::logic_error("jobpool: Reboot from inside would never end");
  }
  OpenPool(engine);
}

void Pool::Tune(std::size_t workers) {
  Engine& engine = this->engine();
  engine.config().CheckWorkers(workers);
  const EngineLock lock(engine);
  if (!lock.InForkedChild()) engine.Tune(workers);
}

void Pool::Pause() {
  Engine& engine = this->engine();
  const EngineLock lock(engine);
  if (!lock.InForkedChild()) engine.SetPaused(true);
}

void Pool::Resume() {
  Engine& engine = this->engine();
  const EngineLock lock(engine);
  if (!lock.InForkedChild()) engine.SetPaused(false);
}

bool Pool::IsPaused() const {
  Engine& engine = this->engine();
  const EngineLock lock(engine);
  return !lock.InForkedChild() && engine.schedule().paused();
}

std::size_t Pool::Clear() {
  Engine& engine = this->engine();
  const Ref<Engine> keep(engine);
  const EngineLock lock(engine);
  return lock.InForkedChild() ? 0 : detail::Clear(engine, nullptr);
}

std::vector<RunningJob> Pool::RunningJobs() const {
  std::vector<RunningJob> jobs = RunningJobsOf(engine());
  std::ranges::sort(jobs, {}, &RunningJob::worker);
  return jobs;
}

std::vector<QueuedJob> Pool::QueuedJobs(std::size_t most) const {
  return QueuedJobsOf(engine(), most);
}

// It is in this file so that a debugger finds it in every program that has a Pool.
std::string Pool::Describe() const { return DescriptionOf(*this, engine()); }

std::size_t Pool::Cap() const { return Stats().limit; }
std::size_t Pool::Running() const { return Stats().running; }
std::size_t Pool::Waiting() const { return Stats().waiting; }

std::size_t Pool::Free() const {
  const PoolStats stats = Stats();
  if (stats.limit == kUnlimited) return kUnlimited;
  return stats.limit > stats.running ? stats.limit - stats.running : 0;
}

std::optional<std::size_t> Pool::WorkerIndex() const {
  const detail::PoolIdentity& pool = engine().identity();
  const detail::ThreadState& thread = pool.CallingThread();
  return thread.pool == &pool ? thread.worker_index : std::nullopt;
}

std::size_t Pool::IndexBound() const {
  Engine& engine = this->engine();
  const EngineLock lock(engine);
  return lock.InForkedChild() ? 0 : engine.workers().index_bound();
}

PoolStats Pool::Stats() const { return StatsOf(queue_.target_); }
const std::string& Pool::Name() const { return engine().config().name; }

namespace detail {

void PoolAccess::Attach(Pool& pool, std::unique_ptr<Attachment> attachment) {
  EngineOf(pool).hooks().Attach(std::move(attachment));
}

}  // namespace detail
}  // namespace jobpool
