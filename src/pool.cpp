// The public face of the engine.
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/pool.hpp>
#include <os/clock.hpp>
#include <os/lock.hpp>

#include "engine.hpp"
#include "inside.hpp"

#include <stdexcept>
#include <utility>

namespace jobpool {

using detail::Core;
using detail::Engine;
using detail::Inside;
using detail::Phase;
using detail::Ref;

std::optional<std::size_t> WorkerIndex() { return Inside::WorkerIndex(); }

Pool::Pool() : Pool(Options{}) {}

Pool::Pool(std::size_t workers, std::size_t queue_capacity)
    : Pool(Options{.workers = workers, .queue_capacity = queue_capacity}) {}

Pool::Pool(Options options) : engine_(new Engine(options)) {
  auto owner = Ref<Engine>::Adopt(engine_);
  queue_.core_ = engine_;  // Before any hook can call us.
  engine_->Open();
  owner.Leak();
}

Pool::~Pool() {
  if (engine_->Forked()) return;  // Its memory may be in any state.
  const auto engine = Ref<Engine>::Adopt(engine_);
  if (engine->Release(os::kNever) == Status::kOk) {
    engine->hooks.Clear();
  } else {
    engine->Abandon();
  }
}

void Pool::WaitCount(std::ptrdiff_t n) {
  if (!engine_->Forked()) engine_->wait_group.Add(engine_->mutex, n);
}

void Pool::JobDone() {
  if (!engine_->Forked()) engine_->wait_group.Done(engine_->mutex);
}

JobDoneGuard Pool::DeferJobDone() { return {engine_, engine_->wait_group.Round()}; }

void JobDoneGuard::Count() noexcept {
  try {
    if (!core_->Forked()) core_->wait_group.Done(core_->mutex, round_);
  } catch (...) {
    core_->Report(std::current_exception());
  }
}

// Whatever lets go of the lock holds a reference: the Pool may be destroyed by what it waits for.

Status Pool::WaitAll(Deadline deadline) {
  if (engine_->Forked()) return Status::kClosed;
  const os::Time until = os::Resolve(deadline);
  Core& core = *engine_;
  const Ref<Core> keep(core);
  const os::Lock lock(core.mutex);
  return core.wait_group.Wait(core.mutex, until, core.waiter_spin);
}

Status Pool::WaitIdle(Deadline deadline) {
  if (engine_->Forked()) return Status::kClosed;
  Core& core = *engine_;
  if (Inside::Of(core)) throw std::logic_error("jobpool: WaitIdle from inside would never end");
  const os::Time until = os::Resolve(deadline);
  const Ref<Core> keep(core);
  const os::Lock lock(core.mutex);
  const auto idle = [&]() REQUIRES(core.mutex) { return core.Idle(); };
  return core.idle_waiters.Await(core.mutex, idle, until, &core.waiter_spin) ? Status::kOk
                                                                             : Status::kTimeout;
}

void Pool::Close() {
  if (engine_->Forked()) return;
  const os::Lock lock(engine_->mutex);
  engine_->Close();
}

void Pool::Cancel() {
  if (!engine_->Forked()) Ref<Engine>(*engine_)->Cancel();
}

Status Pool::Release(Deadline deadline) {
  if (engine_->Forked()) return Status::kClosed;
  return Ref<Engine>(*engine_)->Release(os::Resolve(deadline));
}

bool Pool::IsClosed() const {
  if (engine_->Forked()) return true;
  const os::Lock lock(engine_->mutex);
  return engine_->phase != Phase::kOpen;
}

void Pool::Reboot() {
  if (engine_->Forked()) throw std::logic_error("jobpool: Reboot of a pool inherited by fork");
  if (Inside::Of(*engine_)) throw std::logic_error("jobpool: Reboot from inside would never end");
  Ref<Engine>(*engine_)->Open();
}

void Pool::Tune(std::size_t workers) {
  Core& core = *engine_;
  core.config.CheckWorkers(workers);
  if (core.Forked()) return;
  const os::Lock lock(core.mutex);
  core.crew.SetLimit(workers);
  core.start_failed = false;
  core.GrantRoom();
  core.CallWorker();
  core.WakeDispatcher();
}

std::size_t Pool::Cap() const { return Stats().limit; }
std::size_t Pool::Running() const { return Stats().running; }
std::size_t Pool::Waiting() const { return Stats().waiting; }

std::size_t Pool::Free() const {
  const PoolStats stats = Stats();
  if (stats.limit == kUnlimited) return kUnlimited;
  return stats.limit > stats.running ? stats.limit - stats.running : 0;
}

PoolStats Pool::Stats() const { return engine_->Stats(); }
const std::string& Pool::Name() const { return engine_->config.name; }

std::size_t JobQueue::Size() const { return core_->Stats().queued; }
std::size_t JobQueue::Capacity() const { return core_->config.queue_capacity; }

namespace detail {

void PoolAccess::Attach(Pool& pool, std::unique_ptr<Attachment> attachment) {
  CoreOf(pool).hooks.Attach(std::move(attachment));
}

PoolHandle::PoolHandle(Pool& pool) : core_(&PoolAccess::CoreOf(pool)) { core_->AddRef(); }
PoolHandle::PoolHandle(const PoolHandle& other) noexcept : core_(other.core_) { core_->AddRef(); }
PoolHandle::~PoolHandle() { core_->DropRef(); }
PoolStats PoolHandle::Stats() const { return core_->Stats(); }

}  // namespace detail
}  // namespace jobpool
