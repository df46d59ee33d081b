#include "engine/stats.hpp"

#include "engine/engine_lock.hpp"

#include <algorithm>

namespace jobpool::detail {
namespace {

PoolStats StatsFrom(const Counters& counters) {
  return {.accepted = counters.accepted,
          .refused = counters.refused,
          .succeeded = counters.succeeded,
          .failed = counters.failed,
          .dropped = counters.dropped,
          .overflowed = counters.overflowed,
          .dispatched = counters.dispatched,
          .retried = counters.retried,
          .skipped_ticks = counters.skipped_ticks,
          .shed = counters.shed};
}

// The branches of tasks are among the `queued`, and the ready ones are the first to be `startable`.
std::size_t HeldJobs(std::size_t queued, std::size_t startable, BranchCounts branches) {
  const std::size_t ready_branches = branches.queued - branches.held;
  return queued - branches.held - std::max(startable, ready_branches);
}

}  // namespace

PoolStats StatsOf(Engine& engine) {
  const Schedule& schedule = engine.schedule();
  const WorkerCounts& workers = engine.workers().counts();
  PoolStats stats = StatsFrom(engine.backlog().Totals());
  stats.limit = workers.limit;
  stats.threads = workers.threads;
  stats.running = workers.busy - engine.backlog().lineup().between_jobs();
  stats.queued = engine.backlog().QueuedJobs();
  stats.waiting = engine.admission().AllBlocked();
  stats.cost = schedule.cost().Saturated();
  stats.held = schedule.paused()
                   ? stats.queued
                   : HeldJobs(schedule.queued(), schedule.startable(), engine.backlog().branches());
  return stats;
}

PoolStats StatsOf(Engine& engine, const LaneState& lane) {
  PoolStats stats = StatsFrom(lane.counters());
  stats.limit = lane.limit();
  stats.running = lane.running();
  stats.queued = lane.Queued() - lane.branches().queued;
  stats.waiting = lane.room.blocked() + engine.admission().quotas().WaitingIn(lane);
  stats.cost = lane.cost().Saturated();
  stats.held =
      HeldJobs(lane.Queued(), engine.schedule().paused() ? 0 : lane.startable(), lane.branches());
  return stats;
}

PoolStats StatsOf(Target target) {
  Engine& engine = *target.engine;
  const EngineLock lock(engine);
  if (lock.InForkedChild()) return {};
  engine.leases().StopDrawsIfWorkersPost();
  engine.CatchUp();
  engine.leases().CollectAll();
  return target.lane != nullptr ? StatsOf(engine, *target.lane) : StatsOf(engine);
}

// A thief's job cannot end before its branch has, nor while this has the lock.
std::vector<RunningJob> RunningJobsOf(Engine& engine) {
  std::vector<RunningJob> jobs;
  const EngineLock lock(engine);
  if (lock.InForkedChild()) return jobs;
  for (const WorkerState* worker = engine.workers().live().Front(); worker != nullptr;
       worker = List<WorkerState>::After(*worker)) {
    const Activity& activity = worker->activity;
    if (!activity.busy || (activity.stolen && worker->branch_ended.LoadRelaxed())) continue;
    // The lane cannot go before the end of that job has been replayed.
    const LaneState* const leased =
        activity.in_lineup ? worker->lineup_lane.LoadRelaxed() : nullptr;
    if (activity.in_lineup && leased == nullptr) continue;
    RunningJob& job = jobs.emplace_back(RunningJob{.worker = worker->index});
    if (leased != nullptr) job.lane = leased->name;
    os::Time began = activity.began;
    if (activity.ticket != nullptr) {
      if (const LaneState* lane = SubLaneOf(*activity.ticket)) job.lane = lane->name;
      job.label = activity.ticket->label();
    } else if (engine.config().times_jobs) {
      began = std::max(began, os::Time(os::Duration(worker->leased_job_began.LoadRelaxed())));
    }
    if (began != os::kNever)
      job.ran_for = std::max(engine.pool_clock().Now() - began, os::Duration::zero());
  }
  return jobs;
}

}  // namespace jobpool::detail
