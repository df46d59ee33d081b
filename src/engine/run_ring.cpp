// A worker's loop over plain jobs, which it draws from the ring without the lock.
#include <os/compiler.hpp>

#include "base/run_then.hpp"
#include "engine/draw_job.hpp"
#include "engine/engine_lock.hpp"
#include "engine/execution.hpp"
#include "engine/run.hpp"
#include "engine/run_leased.hpp"

#include <utility>

namespace jobpool::detail {

// Taking a job from the ring also counts the one before it as having succeeded, so only the last
// ends under the lock. A worker is inside its pool anyway, and nobody can ask about a plain job, so
// it needs no Inside.
JOBPOOL_FLATTEN void RunPlainJobs(Engine& engine, TakenJob& job, const WaitGroup* until_zero) {
  Status status = Status::kFailed;
  const auto run = [&]() REQUIRES(engine) {
    ThreadState& thread = engine.identity().CallingThread();
    const ActivityScope activity(thread.worker, ActivityOf(engine, nullptr));
    FrontRing::Shared* const ring = engine.OpenRing();
    const EngineUnlock unlocked(engine);
    Status last = Status::kOk;
    const auto take = [&](bool has_refilled) { return ring->TryTake(job.box, has_refilled); };
    const auto refill = [&](Draw::Kind drawn) {
      if (drawn != Draw::Kind::kCellAfterWait) RefillRing(engine, drawn);
    };
    do {
      ++thread.jobs_begun;
      last = Execution::RunQuickly(engine, job.box, true);
      CheckForLostTask(engine, thread, last == Status::kOk);
      if (ring == nullptr || last != Status::kOk) break;
      if (until_zero != nullptr && until_zero->IsZero()) break;
    } while (DrawJob(take, refill));
    status = last;
  };
  const auto finish = [&]() REQUIRES(engine) {
    engine.backlog().Finish(nullptr, status);
    engine.Release(std::move(job.slot));
  };
  RunThen(run, finish);
}

}  // namespace jobpool::detail
