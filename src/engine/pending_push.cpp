#include "engine/pending_push.hpp"
#include "base/run_then.hpp"

#include "engine/cancel.hpp"
#include "engine/engine_lock.hpp"
#include "engine/inputs.hpp"
#include "engine/lost_jobs.hpp"
#include "engine/task_run.hpp"
#include "job/inside.hpp"

#include <algorithm>
#include <memory>
#include <string>

namespace jobpool::detail {

JOBPOOL_EARLY_GLOBAL const NoOptions kNoOptions;

void Check(const PushOptions& options) {
  if (options.label.size() <= kLongestLabel) return;
  Reject("label", std::to_string(options.label.size()) + " bytes long",
         "must be at most " + std::to_string(kLongestLabel));
}

// Both durations count from one reading of the clock, so that equal ones mean equal times.
void PendingPush::ReadConditions() {
  Check(options_);
  pusher_.priority = lane_.PriorityOf(options_.priority);
  pusher_.key = options_.key;
  if (options_.start_by.IsNever() && options_.finish_by.IsNever() && !options_.start_after) return;
  const PoolClock& clock = engine_.pool_clock();
  const os::Time now = clock.Now();
  finish_by_ = clock.From(options_.finish_by, now);
  start_by_ = std::min(clock.From(options_.start_by, now), finish_by_);
  if (options_.start_after) due_ = clock.DueOf(*options_.start_after, now);
  if (due_) pusher_.due = due_->at;
}

void PendingPush::WriteConditions() {
  ticket_->conditions()->priority = pusher_.priority;
  ticket_->conditions()->gate = gate_ & 3U;
  const JobType& type = ticket_->type();
  pusher_.returns = type.ComesBack();
  const bool is_limited = type.takes_token && !options_.time_limit.IsNever();
  if (start_by_ != os::kNever || is_limited || !options_.label.empty() || type.ComesBack() ||
      lane_.needs_extras) {
    std::unique_ptr<Extras>& made = ticket_->MakeControls().extras;
    made = type.task != nullptr ? std::make_unique<TaskRun>() : std::make_unique<Extras>();
    Extras& extras = *made;
    extras.alarm.ticket = ticket_.get();
    extras.start_by = start_by_;
    extras.finish_by = finish_by_;
    extras.is_plain =
        lane_.is_own && !HasConditions(options_) && !pusher_.awaits_input && !type.ComesBack();
    if (is_limited) extras.time_limit = options_.time_limit;
    extras.label = options_.label;
  }
}

void PendingPush::LinkStop() {
  const auto cancel = [](void* stopped) { CancelTicket(*static_cast<Ticket*>(stopped)); };
  ticket_->MakeControls().on_stop.emplace(options_.stop, cancel, ticket_.get());
}

JOBPOOL_NOINLINE void PendingPush::CaptureContext() {
  if (!context_.Capture(engine_)) found_drained_ = true;
}

void PendingPush::Prepare(const JobType& type) {
  if (engine_.config().has_context) CaptureContext();
  if (!has_conditions_ && !NeedsTicket({}, type, options_)) return;
  MakeTicket<Ticket>(type);
  ListenForStop();
}

void PendingPush::KeepTargetAlive() {
  if (keep_.get() != nullptr) return;
  keep_ = Ref<Engine>(engine_);
  if (!lane_.is_own) keep_lane_ = Ref<LaneState>(lane_);
}

bool PendingPush::Unbounded() const {
  return when_full_ != WhenFull::kRefuse && options_.wait.IsNever() &&
         Inside::Of(engine_.identity());
}

os::Time PendingPush::WaitUntil() {
  if (!wait_until_)
    wait_until_ = std::min(os::Resolve(options_.wait), engine_.pool_clock().ToSteady(start_by_));
  return *wait_until_;
}

bool PendingPush::HasTimedOut() {
  return os::HasPassed(WaitUntil()) || engine_.pool_clock().HasPassed(start_by_);
}

Sleeper& PendingPush::BeginWaiting() {
  KeepTargetAlive();
  if (ticket_.get() != nullptr) ticket_->SetPusher(&pusher_.sleeper);
  return pusher_.sleeper;
}

// --- Finding room ---

JOBPOOL_FLATTEN Status PendingPush::Admit(const Offer& offer) {
  if (const Status status = FindRoom(); status != Status::kOk) return Refuse(status);
  Accept(offer);
  return Status::kOk;
}

JOBPOOL_NOINLINE Status PendingPush::Refuse(Status reason) {
  engine_.AssertHeld();
  if (ticket_.get() != nullptr) ticket_->SetPusher(nullptr);
  engine_.backlog().Count(&Counters::refused, lane_);
  return reason;
}

// While it drains, a pool takes jobs from inside and a lane from its own jobs, if they are due in
// time.
Status PendingPush::Refusal() const {
  engine_.AssertHeld();
  if (found_drained_) return Status::kClosed;
  const Lifecycle& lifecycle = engine_.lifecycle();
  if (!lifecycle.IsOpen() || (has_conditions_ && lane_.life.closed())) [[unlikely]] {
    const bool in_time = !pusher_.due || engine_.pool_clock().HasPassed(*pusher_.due) ||
                         lifecycle.AllowsDelayUntil(lane_, *pusher_.due);
    const ThreadState& thread = engine_.identity().CallingThread();
    if (!lifecycle.AcceptsFromInside(lane_, thread) || !in_time || !Unbounded())
      return Status::kClosed;
  }
  return ticket_.get() != nullptr ? ticket_->Refusal() : Status::kOk;
}

bool PendingPush::LacksPlace() {
  return !(has_conditions_ || pusher_.returns ? engine_.HasRoomFor(pusher_) : engine_.HasRoom());
}

bool PendingPush::LacksQuota() {
  return has_conditions_ && (options_.cost != 0 || lane_.limits != nullptr) &&
         !engine_.HasQuotaFor(need());
}

bool PendingPush::MayBlock() const {
  return when_full_ != WhenFull::kRefuse &&
         engine_.admission().AllBlocked() < engine_.config().max_waiting;
}

bool PendingPush::MustWaitForRoom() {
  engine_.AssertHeld();
  overflows_ = LacksPlace() || LacksQuota();
  return overflows_ && !PassesBounds();
}

Status PendingPush::FindRoom() {
  engine_.AssertHeld();
  if (const Status refusal = Refusal(); refusal != Status::kOk) return refusal;
  return MustWaitForRoom() ? MakeOrAwaitRoom() : Status::kOk;
}

// A pusher that has had to wait for its quota keeps that while it waits for a place, or small jobs
// could starve it after all. Any other does not, lest a lane that is full keep cost from the rest.
JOBPOOL_NOINLINE Status PendingPush::MakeOrAwaitRoom() {
  Quotas& quotas = engine_.admission().quotas();
  if (!quotas.CouldEverFit(need())) return Status::kFull;
  if (LaneShedder* const shedder = lane_.shedder(); shedder != nullptr && LacksQuota())
    shedder->DisplaceCost(quotas.CostLackedBy(need()), pusher_.priority);
  if (!LacksQuota()) {
    const Status status = FindPlace();
    if (status != Status::kOk || !LacksQuota()) return status;
  }
  if (!MayBlock()) return Status::kFull;
  QuotaRequest request(need(), BeginWaiting());
  Status status = AwaitQuota(request);
  if (status == Status::kOk) status = FindPlace();
  quotas.Release(request);
  return status;
}

Status PendingPush::FindPlace() {
  overflows_ = false;
  LaneShedder* const shedder = lane_.shedder();
  while (LacksPlace()) {
    const bool has_displaced = shedder != nullptr &&
                               engine_.admission().MayReturn(pusher_, engine_.load()) &&
                               shedder->DisplaceBelow(pusher_.priority);
    if (!has_displaced) return MayBlock() ? AwaitRoom() : Status::kFull;
  }
  return Status::kOk;
}

// While it is patient the workers keep their leases, and it hears of their jobs' ends in batches.
Status PendingPush::AwaitQuota(QuotaRequest& request) {
  Quotas& quotas = engine_.admission().quotas();
  const os::Time patience_ends = os::Now() + tuning::kPusherPatience;
  engine_.workers().ExpectCaller(false);
  quotas.Block(request);
  while (request.state == QuotaRequest::State::kWaiting && Refusal() == Status::kOk &&
         !HasTimedOut()) {
    if (request.patient && os::HasPassed(patience_ends)) quotas.EndPatience(request);
    engine_.Park(request.sleeper,
                 request.patient ? std::min(WaitUntil(), patience_ends) : WaitUntil(), start_by_,
                 nullptr);
  }
  if (request.state == QuotaRequest::State::kDismissed) return Status::kClosed;
  if (const Status refusal = Refusal(); refusal != Status::kOk) return refusal;
  return request.state == QuotaRequest::State::kGranted ? Status::kOk : TimedOut();
}

// The commit grants the pusher a place. If it wakes for another reason and finds room, it takes
// that.
JOBPOOL_NOINLINE Status PendingPush::AwaitRoom() {
  using State = Pusher::State;
  Admission& admission = engine_.admission();
  Sleeper& sleeper = BeginWaiting();
  const os::Time deadline = WaitUntil();
  engine_.workers().ExpectCaller(false);
  const os::Time patience_ends =
      admission.Block(pusher_, engine_.load(), engine_.backlog().TakenFrom(lane_), os::Now());
  // This sets a timer for when the rate would let its job start.
  if (lane_.HasRate()) engine_.schedule().Update(lane_);

  for (SpinBudget* budget = &engine_.workers().pusher_spin(); pusher_.state == State::kBlocked;
       budget = nullptr) {
    const bool came_due = pusher_.due && engine_.pool_clock().HasPassed(*pusher_.due);
    if (came_due) pusher_.due.reset();
    if (came_due || (pusher_.patient && os::HasPassed(patience_ends))) {
      engine_.CatchUp();
      admission.EndPatience(pusher_);
    }
    if (admission.HasRoomFor(pusher_, engine_.load())) break;
    if (Refusal() != Status::kOk || HasTimedOut()) break;
    // Once its job is due, that may start on a free worker.
    engine_.Park(sleeper, pusher_.patient ? std::min(deadline, patience_ends) : deadline,
                 std::min(start_by_, pusher_.due.value_or(os::kNever)), budget);
  }

  const Admission::Permit permit = admission.Unblock(pusher_);
  overflows_ = pusher_.state == State::kGrantedPastBound;
  if (pusher_.state == State::kDismissed) return Status::kClosed;  // It may have been rebooted.
  if (const Status refusal = Refusal(); refusal != Status::kOk) return refusal;
  return permit.valid() || engine_.HasRoomFor(pusher_) ? Status::kOk : TimedOut();
}

// --- Taking the job from its caller ---

JOBPOOL_FLATTEN void PendingPush::Accept(const Offer& offer) {
  engine_.AssertHeld();
  Ticket* const ticket = ticket_.get();
  if (ticket != nullptr) ticket->SetPusher(nullptr);
  ticket != nullptr && ticket->conditions() != nullptr ? MoveIntoSchedule(offer)
                                                       : MoveIntoQueue(offer);
  context_.HandOver();
  if (overflows_) engine_.CountOverflow(lane_);
  if (!offer.constructs_under_lock) CatchMissedCancel(ticket);
}

// Copying a job, or a move that can throw, is user code and must run without the lock. Its place is
// reserved meanwhile, so a job is taken from its caller only once it cannot be refused.
template <std::invocable UserCode>
JOBPOOL_NOINLINE void PendingPush::WithPlaceReserved(UserCode user_code) {
  if (has_conditions_) KeepTargetAlive();
  const Admission::Permit permit = engine_.admission().Reserve(pusher_);
  QuotaRequest request(need(), pusher_.sleeper);
  if (Quotas& quotas = engine_.admission().quotas(); quotas.Bind(request.need))
    quotas.Reserve(request);
  const auto call = [&]() REQUIRES(engine_) {
    const EngineUnlock unlocked(engine_);
    const Inside inside(engine_.identity());
    user_code();
  };
  RunThen(call, [&]() REQUIRES(engine_) { engine_.admission().quotas().Release(request); });
}

// A cancellation or a Close that came while the job was being made has missed it.
JOBPOOL_NOINLINE void PendingPush::CatchMissedCancel(Ticket* ticket) {
  if (ticket != nullptr && (ticket->Cancelled() || lane_.life.cancelled())) {
    CancelJob(engine_, *ticket);
  } else if (ticket != nullptr && !engine_.backlog().cancelled() && ticket->IsHeld() &&
             (ticket->conditions()->holds & kForTime) != 0 &&
             !engine_.lifecycle().AllowsDelayUntil(lane_, *pusher_.due)) {
    KeepTargetAlive();
    LostJobs lost(engine_, Status::kClosed);
    lost.Drop(*ticket);
    lost.Report();
  }
  DropQueueIfCancelling(engine_);
}

void PendingPush::MoveIntoQueue(const Offer& offer) {
  Backlog& backlog = engine_.backlog();
  if (Ticket* const ticket = ticket_.get()) {
    const auto construct = [&] { offer.construct(ticket->job(), offer.source); };
    offer.constructs_under_lock ? construct() : WithPlaceReserved(construct);
    return backlog.Add(std::move(ticket_), context_.AcceptNow(engine_));
  }
  if (offer.constructs_under_lock) return backlog.Add(offer, context_.AcceptNow(engine_));
  JobBox copy;
  WithPlaceReserved([&] { copy = JobBox(offer, {}); });
  try {
    backlog.Add(copy.Reoffer(), context_.AcceptNow(engine_));
  } catch (...) {
    WithPlaceReserved([&] { copy.DestroyJob(); });
    throw;
  }
}

// The schedule's memory is got before the job is moved, and the lock is kept until it is added.
JOBPOOL_NOINLINE void PendingPush::MoveIntoSchedule(const Offer& offer) {
  Ticket& ticket = *ticket_;
  Conditions& job = *ticket.conditions();
  const JobType& type = ticket.type();
  const auto construct = [&] { offer.construct(ticket.job(), offer.source); };
  if (!offer.constructs_under_lock) WithPlaceReserved(construct);
  // It may have been let in only because it was due by then.
  std::optional<Due> due = pusher_.due ? due_ : std::nullopt;
  const auto may_be_held = [&]() REQUIRES(engine_) {
    return keep_.get() == nullptr && engine_.lifecycle().IsOpen() &&
           engine_.admission().HasRoomForHeldJob(lane_, engine_.load());
  };
  if (due && !may_be_held() && engine_.pool_clock().HasPassed(due->at)) due.reset();
  try {
    engine_.schedule().Prepare(job, pusher_.key, due || type.ComesBack());
  } catch (...) {
    if (!offer.constructs_under_lock && type.destroy != nullptr) {
      WithPlaceReserved([&] { type.destroy(ticket.job()); });
    }
    throw;
  }
  if (offer.constructs_under_lock) construct();

  if (lane_.needs_extras || !options_.label.empty())
    ticket.extras()->waiting_since = ticket.extras()->accepted_at = engine_.pool_clock().Now();
  if (pusher_.awaits_input) job.holds |= kForInput;
  engine_.backlog().Add(std::move(ticket_), context_.AcceptNow(engine_), due);
  if (start_by_ == os::kNever) return;
  const bool prompt = engine_.config().prompt_expiry || !lane_.is_own || ticket.IsHeld();
  engine_.timers().Set(ticket.extras()->alarm, start_by_,
                       prompt ? JobAlarm::State::kSet : JobAlarm::State::kSetWhilePaused);
}

}  // namespace jobpool::detail
