#include "state/lineup.hpp"

#include <os/compiler.hpp>

#include "policy/lease_limits.hpp"
#include "policy/tuning.hpp"
#include "state/backlog.hpp"

#include <algorithm>
#include <bit>
#include <new>

namespace jobpool::detail {
namespace {

std::size_t MostJobs(std::size_t cpus) {
  if (lease_limits.eager) return 2;
  return std::bit_ceil(std::clamp(cpus * tuning::kLineupJobsPerCpu, tuning::kLeastLineupJobs,
                                  tuning::kMostLineupJobs));
}

// Whether the job's end lets another start: the next of its key, or of a lane that has a limit.
bool HoldsUpOthers(const Conditions& job) {
  return job.keyed != 0 || job.lane->limit() != kUnlimited;
}

}  // namespace

Lineup::Lineup(Backlog& backlog, JobQueue& queue, Schedule& schedule, Effects& effects,
               std::size_t cpus)
    : schedule_(schedule),
      queue_(queue),
      backlog_(backlog),
      effects_(effects),
      most_jobs_(MostJobs(cpus)) {}

// --- Opening and closing ---

// A running job of a lane outside the plan may hold up one that should go ahead of the plan's.
bool Lineup::BeginPlan() {
  if (ring_ == nullptr) {
    try {
      ring_ = std::make_unique<LineupRing>(2 * most_jobs_);
    } catch (const std::bad_alloc&) {
      return false;
    }
  }
  queue_.CloseRing();
  if (!schedule_.BeginPlan(!queue_.Empty())) return false;
  queue_.BeginPlan();
  drawn_before_plan_ = lease().drawn();
  in_use_ = true;
  return ring_->RecallEach([](const LineupRing::Job& job) {
    const Conditions* const conditions = job.ticket != nullptr ? job.ticket->conditions() : nullptr;
    return conditions != nullptr && !conditions->lane->IsPlanned() && HoldsUpOthers(*conditions);
  });
}

bool Lineup::Fill(std::size_t threads, bool may_plan_anew) {
  Planner& planner = schedule_.planner();
  for (bool is_new = !IsOpen(); !is_new || BeginPlan(); is_new = true) {
    schedule_.NextLane(!queue_.Empty());
    if (IsOutdated() || !planner.HasSlotsFor(threads)) break;
    length_ = std::min(std::max({length_, DrawnInPlan(), threads + 1}), most_jobs_);
    const std::size_t length = std::min(length_, lease_limits.lineup);
    if (ring_->undrawn() < length) {
      planner.Extend(*ring_, queue_, length - ring_->undrawn(), threads, schedule_.last_arrival());
    }
    if (ring_->undrawn() != 0) {
      schedule_.NotePlannedChoices();
      return true;
    }
    if (!may_plan_anew) return false;
    if (is_new) break;
    EndPlan();
  }
  Close();
  return false;
}

// With few jobs left and no more to come, the worker that draws nothing is soon enough.
void Lineup::Open(std::size_t refill_after, bool continues) {
  const std::size_t undrawn = ring_->undrawn();
  const bool has_more = (undrawn >= tuning::kShortestRefilled || lease_limits.eager) &&
                        (backlog_.Waiting() > undrawn || 2 * undrawn > most_jobs_);
  const std::size_t parts = continues ? tuning::kRefillsPerLineup : 2;
  const std::size_t first_part = (undrawn + parts - 1) / parts;
  ring_->Open(std::min(refill_after, has_more ? first_part : SIZE_MAX), continues);
}

JOBPOOL_NOINLINE void Lineup::EndPlan() {
  was_cut_short_ = ring_->Close() != 0;
  if (was_cut_short_) length_ = std::min(length_, DrawnInPlan() / 2);
  schedule_.planner().End();
  effects_.Add(Effects::kLease);
  Replay();
}

void Lineup::RecallAll() {
  Close();
  if (!in_use_) return;
  ring_->RecallEach([](const LineupRing::Job& /*job*/) { return true; });
  Replay();
}

// --- Single jobs ---

// Whoever takes the job takes its key or a slot of its lane, which the plan has counted on.
JOBPOOL_NOINLINE bool Lineup::TakeOut(Ticket& ticket) {
  if (ticket.stage() != Ticket::Stage::kQueued) return true;
  const Conditions* const job = ticket.conditions();
  const bool upsets_plan = job != nullptr && job->lane->IsPlanned() && HoldsUpOthers(*job);
  if (upsets_plan || (ticket.InLineup() && schedule_.planner().timed())) {
    EndPlan();
    return false;
  }
  if (!ticket.InLineup() || ring_->Revoke(ticket)) return true;
  Replay();
  return false;
}

void Lineup::Await(EndWatch& watch, Ticket* last) {
  if (last == nullptr) return watch.AwaitAll(effects_);
  if (!watch.AwaitsNone()) return;
  watch.AwaitLast();
  Await(*last);
}

void Lineup::RecallAwaited() {
  const auto is_awaited = [](const LineupRing::Job& job) {
    return job.ticket != nullptr && IsAwaited(*job.ticket);
  };
  if (in_use_ && !ring_->RecallEach(is_awaited)) Replay();
}

// --- Its workers ---

// A replay looks at each running job, so it is left out if another worker has just made one.
void Lineup::Leave(std::optional<LineupEntry::State> last_ended) {
  last_ended && ring_->HasJob(*last_ended) ? Replay() : lease().CatchUp();
  --between_jobs_;
}

Turn Lineup::LeaveWith(const LineupRing::Claim& claim, bool timed) {
  if (ring_->AwaitsStart(claim.state)) Replay();
  ring_->Forget(claim);
  const Conditions* const job = claim.ticket() != nullptr ? claim.ticket()->conditions() : nullptr;
  LaneState* const own = timed ? &schedule_.own_lane() : nullptr;
  // The least charge says that the turn is timed.
  return {job != nullptr ? job->lane : own, os::Duration(timed ? 1 : 0)};
}

JOBPOOL_NOINLINE JOBPOOL_FLATTEN void Lineup::Replay() {
  const bool were_chosen = schedule_.Chooses();
  Backlog& backlog = backlog_;
  std::uint32_t starts = 0;
  std::uint32_t ends = 0;
  const auto start = [&](const LineupRing::Job& job) {
    const bool has_started = backlog.ReplayStart(job);
    starts += has_started ? 1 : 0;
    return has_started;
  };
  const auto end = [&](const LineupRing::Job& job, os::Duration took) {
    backlog.ReplayEnd(job, took);
    ++ends;
  };
  ring_->Replay(start, end);
  backlog.EndReplay(starts, were_chosen);
  between_jobs_ += ends - starts;
  // A pusher's window must close when the last job that waited has started.
  if (ends != 0 || (starts != 0 && backlog.Waiting() == 0)) effects_.Add(Effects::kRoom);
  in_use_ = IsOpen() || !ring_->Empty();
}

}  // namespace jobpool::detail
