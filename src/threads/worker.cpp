#include "threads/worker.hpp"

#include "base/check.hpp"
#include "engine/engine_lock.hpp"
#include "engine/run.hpp"
#include "engine/theft.hpp"
#include "job/thread_state.hpp"

#include <string>
#include <utility>

namespace jobpool::detail {

bool FreeSpareMemory(Engine& engine) {
  JobQueue::StoragePtr spare = engine.backlog().Shrink();
  if (spare == nullptr) return false;
  const EngineUnlock unlocked(engine);
  spare = nullptr;
  return true;
}

Worker::Worker(Engine& engine, std::size_t index)
    : engine_(engine), mailbox_(index, engine.config().cpus) {
  const auto main = [](void* worker) { static_cast<Worker*>(worker)->Main(); };
  const Config& config = engine.config();
  thread().Start(config.threads, config.name, std::to_string(index), main, this);
}

// The worker holds the lock at all times, except while it runs user code, spins or sleeps.
void Worker::Main() {
  ThreadState& thread = engine_.identity().CallingThread();
  thread.pool = &engine_.identity();
  thread.worker_index = mailbox_.state.index;
  thread.worker = &mailbox_.state;
  const EngineLock lock(engine_);
  Start();
  thread.deque = &mailbox_.forks;
  thread.forks_for = thread.pool;
  try {
    Serve();
  } catch (...) {
    // A job has called pthread_exit. The dispatcher replaces this worker if need be.
    engine_.fork_board().Withdraw(mailbox_.forks);
    Stop();
    throw;
  }
  Stop();
}

void Worker::Start() {
  if (engine_.pool_clock().IsForTests()) mailbox_.state.sleep_watch = &os::SleepWatch::Begin();
  engine_.workers().Arrive(mailbox_);
  {
    const EngineUnlock unlocked(engine_);
    engine_.hooks().WorkerStart(mailbox_.state.index);
  }
  engine_.workers().FinishStart();
}

// It runs work while there is any, and otherwise registers in the worker channel. It returns when
// it is sent stop.
//
// The worker keeps the lock from its last look at the queue until it has registered, so no push can
// come in between.
void Worker::Serve() {
  // If a job is waiting, this worker was started for that, and a fork would leave it waiting.
  bool may_spin = RunNextJob(engine_);
  for (;; may_spin = true) {
    const bool forks_wait = engine_.fork_board().size() != 0;
    if (forks_wait && Theft::RunNextFork(engine_, mailbox_.forks)) continue;
    const std::size_t unwinding = engine_.schedule().unwinding();
    if (RunNextJob(engine_) || FreeSpareMemory(engine_)) continue;
    // A cancelled task that seemed to outrank the forks has turned out to have no slot in its lane.
    if (engine_.schedule().unwinding() != unwinding) continue;
    JOBPOOL_CHECK(!HasWork(engine_.workers().counts(), engine_.demand()));
    const Mailbox::Message message = engine_.AwaitMessage(mailbox_, may_spin);
    if (message == Mailbox::Message::kStop) return;
    if (message != Mailbox::Message::kRun) continue;
    TakenJob job = std::exchange(mailbox_.job, {});
    RunJob(engine_, job);
  }
}

void Worker::Stop() {
  ThreadState& thread = engine_.identity().CallingThread();
  thread.forks_for = nullptr;
  thread.outbox = 0;
  {
    const EngineUnlock unlocked(engine_);
    engine_.hooks().WorkerStop(mailbox_.state.index);
    // The newest goes first. Its destructor may use an older one, or even make another.
    for (auto& locals = mailbox_.state.locals; !locals.empty();) {
      const Ref<LocalValue> value = std::move(locals.back());
      locals.pop_back();
      value->WorkerStops();
    }
    mailbox_.state.spare_batches.Clear();
    thread.worker = nullptr;
  }
  engine_.workers().AcknowledgeStop(mailbox_);
}

}  // namespace jobpool::detail
