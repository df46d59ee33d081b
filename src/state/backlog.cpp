#include "state/backlog.hpp"

#include <os/compiler.hpp>

#include <algorithm>
#include <utility>

namespace jobpool::detail {

int Backlog::Urgency() const {
  constexpr int kNone = std::numeric_limits<int>::min();
  if (Waiting() == 0) return kNone;
  return std::max(queue_.Empty() ? kNone : 0, schedule_.Urgency().value_or(kNone));
}

bool Backlog::HasStarvedJob() {
  const std::uint64_t in_order = TakenFrom(schedule_.own_lane()) - chosen_;
  const bool forgotten = std::exchange(taken_in_order_, in_order) != in_order;
  return schedule_.HasStarvedJob(!queue_.Empty(), forgotten);
}

Counters Backlog::Totals() const {
  Counters totals = counters_;
  totals.taken += queue_.TakenWithoutLock();
  totals.succeeded += queue_.TakenWithoutLock();
  return totals;
}

JOBPOOL_FLATTEN void Backlog::Add(Ref<Ticket> ticket, Acceptance acceptance,
                                  const std::optional<Due>& due) {
  Conditions& job = *ticket->conditions();
  const Arrival arrival = queue_.Arrive(schedule_.NextArrival());
  lineup_.NotePush(*ticket);
  schedule_.Add(job, arrival.number, due);
  ticket.Leak()->MarkQueued(arrival.plain_jobs, acceptance);
  Count(&Counters::accepted, *job.lane);
}

void Backlog::AddBranch(Ticket& branch, const Ticket& job) {
  Conditions& conditions = *branch.conditions();
  schedule_.Prepare(conditions, std::nullopt, true);
  conditions.priority = job.conditions()->priority;
  conditions.number = job.conditions()->number;
  conditions.begun = 1;
  branch.extras()->progress.position = job.extras()->progress.position;
  branch.AddRef();
  branch.MarkQueued(0);
  branch.MarkClaimed();
  branch.MarkBegun(nullptr, true);
  Suspend(branch);
}

void Backlog::RecountBranch(LaneState& lane, BranchCounts before, BranchCounts now) {
  for (BranchCounts* const counts : {&branches_, &lane.branches_}) {
    counts->queued += now.queued - before.queued;
    counts->held += now.held - before.held;
  }
}

void Backlog::AddRunning(Ticket& ticket, const ThreadState& thread) {
  ticket.MarkQueued(0);
  ticket.MarkClaimed();
  ticket.MarkBegun(&thread, true);
  ++counters_.accepted;
}

void Backlog::CountUnqueuedJobs(const Counters& jobs) {
  counters_.accepted += jobs.succeeded + jobs.failed + jobs.dropped;
  counters_.succeeded += jobs.succeeded;
  counters_.failed += jobs.failed;
  counters_.dropped += jobs.dropped;
  counters_.overflowed += jobs.overflowed;
}

// The pool's own lane has its jobs in both the schedule and the job queue. Those have priority 0.
JOBPOOL_NOINLINE bool Backlog::TakeChosen(TakenJob& job) {
  CloseRing();
  if (Ticket* const task = schedule_.NextUnwinding()) {
    ++counters_.taken;
    ++chosen_;
    TakeScheduled(*task, job, true);
    return true;
  }
  LaneState* const lane = cancelled_ ? nullptr : schedule_.NextLane(!queue_.Empty());
  if (lane == nullptr) return false;
  ++counters_.taken;
  ++chosen_;
  Conditions* const first = lane->FirstReady();
  const auto comes_after_job_queue = [&] {
    if (first == nullptr || first->priority != 0) return first == nullptr || first->priority < 0;
    return queue_.HasJobBefore({first->ticket().position(), first->number},
                               schedule_.last_arrival());
  };
  if (!lane->is_own || queue_.Empty() || !comes_after_job_queue()) {
    schedule_.NoteChoice(*lane, first->priority);
    Take(first->ticket(), job, true);
    return true;
  }
  schedule_.NoteChoice(*lane, 0);
  if (OldestIsCleared()) {
    job.verdict = Status::kCancelled;
    CountCleared(nullptr);
  }
  queue_.Pop(job);
  if (schedule_.Chooses()) job.turn = schedule_.BeginTurn(*lane);
  return true;
}

void Backlog::TakeCleared(Ticket& ticket, TakenJob& job, bool needs_turn) {
  job.verdict = Status::kCancelled;
  if (!ticket.IsBranch()) CountCleared(ticket.conditions());
  ticket.IsUnderWay() ? TakeScheduled(ticket, job, needs_turn) : Withdraw(ticket, job);
}

void Backlog::TakeScheduled(Ticket& ticket, TakenJob& job, bool needs_turn) {
  LaneState& lane = *ticket.conditions()->lane;
  Unschedule(ticket, job);
  if (!lane.is_own) ++lane.counters_.taken;
  if (lane.HasRate() && ticket.conditions()->gate == kRateAndPause && !ticket.Cancelled()) {
    schedule_.CountStart(lane);
  }
  if (needs_turn) {
    job.turn = schedule_.BeginTurn(lane);
  } else {
    schedule_.Update(lane);
  }
}

// Unless the job has begun, the next of its key need not wait until it has been dropped.
void Backlog::WithdrawScheduled(Ticket& ticket, TakenJob& job) {
  Conditions* const conditions = ticket.conditions();
  Unschedule(ticket, job);
  if (conditions->keyed != 0) schedule_.planner().Outdate();
  if (conditions->begun == 0) schedule_.LeaveKey(*conditions);
  schedule_.Update(*conditions->lane);
}

bool Backlog::WithdrawOldest(TakenJob& job) {
  lineup_.Close();
  effects_.Add(Effects::kRoom);
  return queue_.Pop(job);
}

void Backlog::Unschedule(Ticket& ticket, TakenJob& job) {
  if (ticket.type().task != nullptr) ticket.extras()->progress.position = ticket.position();
  ticket.MarkClaimed();
  schedule_.Withdraw(*ticket.conditions());
  job.ticket = Ref<Ticket>::Adopt(&ticket);
}

void Backlog::Requeue(Ref<Ticket> ticket, os::Time due) {
  Conditions& job = *ticket->conditions();
  Count(&Counters::retried, *job.lane);
  const Arrival arrival = queue_.Arrive(schedule_.NextArrival());
  job.gate = kRateAndPause;
  schedule_.Add(job, arrival.number, Due{due});
  ticket.Leak()->MarkQueuedAgain(arrival.plain_jobs);
}

void Backlog::Suspend(Ticket& ticket) {
  schedule_.Suspend(*ticket.conditions());
  ticket.MarkSuspended();
}

// Clear is not to reach a task that was running or suspended when it was called.
void Backlog::Resume(Ticket& ticket, const std::optional<Due>& due, bool yields) {
  Conditions& job = *ticket.conditions();
  TakeBackTask(ticket);
  job.gate = kPauseOnly;
  const Arrival arrival = yields || schedule_.IsCleared(job)
                              ? queue_.Arrive(schedule_.NextArrival())
                              : Arrival{ticket.extras()->progress.position, job.number};
  schedule_.Add(job, arrival.number, due);
  ticket.MarkQueuedAgain(arrival.plain_jobs);
}

void Backlog::Unwind(Ticket& ticket) {
  TakeBackTask(ticket);
  schedule_.AddUnwinding(*ticket.conditions());
  ticket.MarkQueuedAgain(ticket.extras()->progress.position);
}

// Takes a task out of the schedule, if it is there, so that it can be added in another way.
void Backlog::TakeBackTask(Ticket& task) {
  if (task.stage() == Ticket::Stage::kClaimed) return;
  const bool is_queued = task.stage() == Ticket::Stage::kQueued;
  task.MarkClaimed();
  is_queued ? schedule_.Withdraw(*task.conditions()) : schedule_.Unsuspend(*task.conditions());
}

void Backlog::BeginClear(LaneState* lane) {
  lineup_.Close();
  schedule_.MarkCleared(lane);
  if (lane == nullptr || lane->Queued() != 0) WakeWaitersOfCleared();
  ++(lane != nullptr ? lane->clearing_ : clearing_);
  if (lane != nullptr) return;
  CloseRing();
  cleared_ = queue_.Arrive(schedule_.last_arrival());
}

std::size_t Backlog::EndClear(LaneState* lane) {
  --(lane != nullptr ? lane->clearing_ : clearing_);
  return std::exchange(lane != nullptr ? lane->cleared_by_workers_ : cleared_by_workers_, 0);
}

void Backlog::BeginCancel() {
  lineup_.Close();
  cancelled_ = true;
  CloseRing();
  WakeWaitersOfCleared();
}

void Backlog::WakeWaitersOfCleared() {
  clear_waiters_.WakeAll(effects_);
  schedule_.watches().Fire(Subject::Clear());
}

// `job` is null for one of the job queue's.
void Backlog::CountCleared(const Conditions* job) {
  if (job != nullptr && job->number < job->lane->cleared_below_) {
    ++job->lane->cleared_by_workers_;
  } else if (clearing_ != 0 && (job == nullptr || job->number < cleared_.number)) {
    ++cleared_by_workers_;
  }
}

// The held jobs go first, so that dropping one does not make the next of its key ready. The cleared
// ones are at the front of each list, and of each priority among the ready ones.
Ticket* Backlog::NextCleared(const LaneState& lane, ClearCursor& cursor) const {
  for (Conditions* const job :
       {lane.queue_.FirstPassed(), lane.continuations_.Front(), lane.delayed_.Front()}) {
    if (job != nullptr && IsCleared(job->ticket())) return &job->ticket();
  }
  const bool all = cancelled_ || lane.life.cancelled();
  if (Conditions* const job =
          lane.queue_.FirstBelow(all ? UINT64_MAX : schedule_.ClearedBelow(lane))) {
    return &job->ticket();
  }
  const auto first_in = [this](const Tree<Conditions>& ready, int& highest) -> Ticket* {
    const auto is_past = [&](const Conditions& job) { return job.priority > highest; };
    while (Conditions* const job = ready.FirstNot(is_past)) {
      if (IsCleared(job->ticket())) return &job->ticket();
      if (job->priority == std::numeric_limits<int>::min()) break;
      highest = job->priority - 1;
    }
    return nullptr;
  };
  Ticket* const counted = first_in(lane.queue_.tree(), cursor.ready);
  return counted != nullptr ? counted : first_in(lane.uncounted_, cursor.uncounted);
}

}  // namespace jobpool::detail
