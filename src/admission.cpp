#include "admission.hpp"

#include <os/lock.hpp>
#include <os/stop.hpp>

#include "cancel.hpp"
#include "inside.hpp"
#include "job_end.hpp"

#include <algorithm>
#include <concepts>
#include <span>
#include <stdexcept>
#include <utility>

namespace jobpool::detail {
namespace {

using namespace std::chrono_literals;

// A blocked pusher is overdue after this long (see Core::OfferRoom), and at once if the queue is
// too short for waiting to save many thread switches.
constexpr os::Duration kPatience = 1ms;
constexpr std::size_t kShortQueue = 16;

bool NeedsTicket(const JobType& type, const PushOptions& options) {
  return !type.fits_inline || !options.start_by.IsNever() || os::CanStop(options.stop);
}

// Whether the job can go straight into the queue, given room: all that a flood ever does.
bool IsPlain(const Offer& offer, const PushOptions& options) {
  return offer.constructs_under_lock && !NeedsTicket(*offer.type, options);
}

os::Time AcceptedAt(const Core& core) { return core.config.times_jobs ? os::Now() : os::Time(); }

bool HasRoomNow(const Core& core) REQUIRES(core.mutex) {
  return core.phase == Phase::kOpen && core.Room() > 0;
}

// Copying a job, or a move that can throw, is user code and runs without the lock. The slot is
// reserved meanwhile, so a job is taken from its caller only once it cannot be refused.
template <std::invocable UserCode>
void WithSlotReserved(Core& core, UserCode user_code) REQUIRES(core.mutex) {
  ++core.reserved;
  try {
    const os::Unlocked unlocked(core.mutex);
    const Inside inside(core);
    user_code();
  } catch (...) {
    --core.reserved;
    throw;
  }
  --core.reserved;
}

[[gnu::noinline]] Status AdmitSlowly(Core& core, const Offer& offer, const PushOptions& options,
                                     WhenFull when_full) {
  Admission admission(core, options, when_full);
  admission.Prepare(*offer.type);
  const os::Lock lock(core.mutex);
  return admission.Admit(core, offer);
}

}  // namespace

void ThrowEmptyJob() { throw std::invalid_argument("jobpool: the job is empty or null"); }

Status Admit(Core& core, const Offer& offer, const PushOptions& options, WhenFull when_full) {
  if (core.Forked()) return Status::kClosed;
  if (IsPlain(offer, options)) {
    const os::Lock lock(core.mutex);
    if (HasRoomNow(core)) [[likely]] {
      core.queue.Push(offer, AcceptedAt(core));
      ++core.counters.accepted;
      core.CallWorker();
      return Status::kOk;
    }
  }
  return AdmitSlowly(core, offer, options, when_full);
}

PushManyResult AdmitAll(Core& core, Offer each, Offers& offers, const PushOptions& options) {
  if (core.Forked()) return {.status = Status::kClosed};
  PushManyResult result;
  const Ref<Core> keep(core);  // An early job may destroy the Pool.
  Admission admission(core, options, WhenFull::kWait);
  admission.WaitUntil();  // Fixes the deadline now, for all the jobs.
  const bool plain = IsPlain(each, options);
  try {
    for (std::span<void* const> sources; !sources.empty() || !(sources = offers.Next()).empty();) {
      admission.Prepare(*each.type);
      const os::Lock lock(core.mutex);
      each.source = sources.front();
      result.status = admission.Admit(core, each);
      if (result.status != Status::kOk) break;
      // The first job has called a worker, and each worker that takes one calls the next.
      std::size_t pushed = 1;
      if (plain && HasRoomNow(core)) {
        const auto more = sources.subspan(1, std::min(core.Room(), sources.size() - 1));
        pushed += core.queue.PushEach(each, more, AcceptedAt(core));
        core.counters.accepted += pushed - 1;
      }
      result.accepted += pushed;
      sources = sources.subspan(pushed);
    }
  } catch (...) {
    result.status = Status::kFailed;
    result.error = std::current_exception();
    if (result.error == nullptr) throw;  // The thread is being ended.
  }
  return result;
}

void Admission::Use(Ref<Ticket> ticket) {
  Unlink();
  ticket_ = std::move(ticket);
  if (start_by_ != os::kNever) ticket_->MakeControls().start_by = start_by_;
  if (os::CanStop(options_.stop)) {
    const auto cancel = [](void* stopped) { CancelTicket(*static_cast<Ticket*>(stopped)); };
    ticket_->MakeControls().on_stop.emplace(options_.stop, cancel, ticket_.get());
  }
}

void Admission::Prepare(const JobType& type) {
  if (NeedsTicket(type, options_)) Use(Ticket::Make<Ticket>(core_, type));
}

Status Admission::Admit(Core& core, const Offer& offer) {
  if (const Status status = FindSlot(core); status != Status::kOk) return Refuse(core, status);
  Accept(core, offer);
  return Status::kOk;
}

Status Admission::Refusal(const Core& core, bool may_join_drain) const {
  if (core.phase != Phase::kOpen && !(core.phase == Phase::kDraining && may_join_drain)) {
    return Status::kClosed;
  }
  return ticket_.get() != nullptr ? ticket_->Refusal() : Status::kOk;
}

bool Admission::Unbounded() const {
  return when_full_ != WhenFull::kRefuse && options_.wait.IsNever() && Inside::Of(core_);
}

os::Time Admission::WaitUntil() {
  if (!wait_until_) wait_until_ = std::min(os::Resolve(options_.wait), start_by_);
  return *wait_until_;
}

Status Admission::FindSlot(Core& core) {
  overflows_ = core.Room() == 0;
  const bool unbounded = (overflows_ || core.phase != Phase::kOpen) && Unbounded();
  if (const Status refusal = Refusal(core, unbounded); refusal != Status::kOk) return refusal;
  if (!overflows_ || unbounded || when_full_ == WhenFull::kOverflow) return Status::kOk;
  overflows_ = false;
  if (when_full_ == WhenFull::kRefuse || core.pushers.Size() >= core.config.max_waiting) {
    return Status::kFull;
  }
  return AwaitSlot(core);
}

Status Admission::AwaitSlot(Core& core) {
  keep_ = Ref<Core>(core);
  Pusher pusher;
  pusher.ticket = ticket_.get();
  pusher.overdue = core.config.queue_capacity < kShortQueue;
  const os::Time deadline = WaitUntil();
  const os::Time patient_until = pusher.overdue ? os::kNever : os::Now() + kPatience;
  SpinBudget* budget = &core.pusher_spin;

  core.pushers.Add(pusher);
  while (pusher.blocked && core.Room() == 0 && !os::HasPassed(deadline)) {
    pusher.overdue = pusher.overdue || os::HasPassed(patient_until);
    const os::Time until = pusher.overdue ? deadline : std::min(deadline, patient_until);
    SpinThenWait(core.mutex, pusher.parker, until, std::exchange(budget, nullptr),
                 core.flood.Flooded());
  }

  Status status = Refusal(core, false);
  if (pusher.granted) {
    --core.reserved;
  } else if (pusher.blocked) {
    core.pushers.Remove(pusher);
    if (core.Room() == 0) status = TimedOut();
  } else if (status == Status::kOk) {
    status = Status::kClosed;  // Dismissed by a Close, and the pool has been rebooted since.
  }
  // Room that we leave, or take only a part of, may be due to those behind us.
  const std::size_t taken = status == Status::kOk ? 1 : 0;
  core.reserved += taken;
  core.NoteProgress();
  core.reserved -= taken;
  return status;
}

void Admission::Accept(Core& core, const Offer& offer) {
  Ticket* const ticket = ticket_.get();
  try {
    if (ticket != nullptr) {
      AcceptTicket(core, offer);
    } else {
      AcceptInline(core, offer);
    }
  } catch (...) {
    core.NoteProgress();
    throw;
  }
  ++core.counters.accepted;
  if (overflows_) ++core.counters.overflowed;
  core.CallWorker();
  if (offer.constructs_under_lock) return;
  // A cancellation that came while the job was being made has missed it.
  if (ticket != nullptr && ticket->Cancelled()) {
    EndAside(core, core.queue.Withdraw(*ticket), Status::kCancelled);
  }
  DropIfCancelling(core);
}

void Admission::AcceptInline(Core& core, const Offer& offer) {
  if (offer.constructs_under_lock) return core.queue.Push(offer, AcceptedAt(core));
  JobBox box;
  WithSlotReserved(core, [&] { box = JobBox(offer, {}); });
  box.set_accepted_at(AcceptedAt(core));
  try {
    core.queue.Push(box);
  } catch (...) {
    WithSlotReserved(core, [&] { box.DestroyJob(); });
    throw;
  }
}

void Admission::AcceptTicket(Core& core, const Offer& offer) {
  Ticket& ticket = *ticket_;
  const auto construct = [&] { offer.construct(ticket.job(), offer.source); };
  if (!offer.constructs_under_lock) WithSlotReserved(core, construct);
  ticket.accepted_at = AcceptedAt(core);
  JobBox box(std::move(ticket_));
  try {
    core.queue.Push(box);
  } catch (...) {
    ticket_ = Ref<Ticket>(ticket);
    if (!offer.constructs_under_lock) WithSlotReserved(core, [&] { box.DestroyJob(); });
    throw;
  }
  if (offer.constructs_under_lock) construct();
  ticket.stage = Ticket::Stage::kQueued;
  ticket.OnQueued();
}

}  // namespace jobpool::detail
