// How a waiting worker runs a job that is still in its own outbox.
#pragma once

#include <jobpool/status.hpp>
#include <os/clock.hpp>

#include "base/ref.hpp"
#include "base/run_then.hpp"
#include "engine/engine.hpp"
#include "engine/execution.hpp"
#include "job/inside.hpp"
#include "queue/outbox.hpp"

#include <concepts>
#include <cstdint>

namespace jobpool::detail {

// The outbox from which the calling thread may take a job back, or null. In a lane the job would
// need a deque of its own, and in a job that is timed RunningJobs would have to be told.
inline Outbox* OutboxToTakeFrom(const Engine& engine, const ThreadState& thread) {
  const bool is_plain = thread.pool == &engine.identity() && thread.forks_for == thread.pool &&
                        thread.deque->lane == nullptr &&
                        thread.worker->activity.began == os::kNever;
  return is_plain ? engine.OutboxOf(thread) : nullptr;
}

// Ends a job that was taken back, and has been collected since. It takes the lock.
void EndCollectedJob(Engine& engine, Ref<Ticket> ticket, Status status);

// Runs a job that Outbox::TakeBack has given. `publish` is as for Outbox::End. It returns false if
// the job was collected meanwhile, and throws only when the job ends its thread.
template <std::invocable Publish>
bool RunTakenBack(Engine& engine, ThreadState& thread, Outbox& outbox, std::uint64_t number,
                  Ticket& taken, Publish publish) {
  auto ticket = Ref<Ticket>::Adopt(&taken);
  Status status = Status::kFailed;
  const auto run = [&] {
    const Inside inside(engine.identity(), thread, &taken, Inside::kUnlisted);
    status = Execution::RunNestedQuickly(engine, taken, thread);
    CheckForLostTask(engine, thread, status == Status::kOk);
  };
  bool is_unknown = false;
  const auto end = [&] {
    is_unknown = outbox.End(number, status, publish);
    if (!is_unknown) EndCollectedJob(engine, std::move(ticket), status);
  };
  ++thread.jobs_begun;
  RunThen(run, end);
  return is_unknown;
}

}  // namespace jobpool::detail
