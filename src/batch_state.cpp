#include "batch_state.hpp"

#include <os/lock.hpp>

#include "cancel.hpp"
#include "inside.hpp"
#include "job_end.hpp"

#include <stdexcept>
#include <utility>

namespace jobpool::detail {
namespace {

using namespace std::chrono_literals;

// How long a pipeline lets a ready result wait for company, to be woken once for many. Each
// wake-up measured about 30 µs of CPU.
constexpr os::Duration kResultPatience = 10ms;

}  // namespace

BatchState::BatchState(Core& core, const BatchOptions& options, bool keeps_results)
    : keep_(core),
      core_(core),
      order_(options.order),
      window_(options.window),
      cancel_on_error_(options.cancel_on_error),
      keeps_results_(keeps_results) {
  if (window_ == 0) throw std::invalid_argument("jobpool: window is 0, but must be at least 1");
  if (os::CanStop(options.stop)) {
    on_stop.emplace(
        options.stop, [](void* batch) { static_cast<BatchState*>(batch)->Cancel(); }, this);
  }
}

// Waits until `condition` holds, or `deadline`. If the caller `may_run_jobs` and is a worker, it
// runs the batch's queued jobs meanwhile (P7).
template <std::predicate Condition>
bool BatchState::Await(WaitList& list, Condition condition, os::Time deadline, bool may_run_jobs) {
  while (!condition()) {
    const bool runs_jobs = may_run_jobs && WaiterRunsJobs(core_);
    if (runs_jobs && !queued_.Empty()) {
      if (os::HasPassed(deadline)) return false;
      RunForWaiter(core_, *queued_.Front());
      continue;
    }
    const auto can_go_on = [&]() REQUIRES(core_.mutex) {
      return condition() || (runs_jobs && !queued_.Empty());
    };
    if (!list.Await(core_.mutex, can_go_on, deadline, &core_.waiter_spin)) return false;
  }
  return true;
}

void BatchState::Notify() {
  if (keeps_results_) ready_.Set(ResultIsReady());
  waiters_.Notify(core_.mutex);
  if (window_ != kUnlimited) core_.held_pushes.Notify(core_.mutex);
}

void BatchState::RejectOwnJob() const {
  if (Inside::Of(*this)) throw std::logic_error("jobpool: a job waits for its own batch");
}

Status BatchState::Queue(const Offer& offer, const PushOptions& options) {
  Ref<BatchState> keep;
  Admission admission(core_, options, WhenFull::kWait);
  auto made = Ticket::Make<BatchTicket>(core_, *offer.type, *this);
  const BatchTicket& ticket = *made;
  admission.Use(Ref<Ticket>::Adopt(made.Leak()));

  const os::Lock lock(core_.mutex);
  // Cancel ends a wait here, and the Batch may be gone by the time that we wake.
  if (unfinished_ >= window_ || core_.Room() == 0) keep = Ref<BatchState>(*this);
  if (const Status status = FindPlace(admission, ticket); status != Status::kOk) {
    return Admission::Refuse(core_, status);
  }
  ++unfinished_;
  try {
    admission.Accept(core_, offer);
  } catch (...) {
    --unfinished_;
    Notify();
    throw;
  }
  return Status::kOk;
}

// A place in the window and a slot in the pool, both at once. Neither is held while waiting for the
// other, as a worker that wanted it could be what the wait is for.
Status BatchState::FindPlace(Admission& admission, const BatchTicket& ticket) {
  const auto window_open = [&]() REQUIRES(core_.mutex) {
    return unfinished_ < window_ || ticket.from_own_job_;
  };
  for (;;) {
    if (!window_open()) {
      const bool unbounded = admission.Unbounded();
      const auto decided = [&]() REQUIRES(core_.mutex) {
        return window_open() || admission.Refusal(core_, unbounded) != Status::kOk;
      };
      if (!Await(core_.held_pushes, decided, admission.WaitUntil(), unbounded)) {
        return admission.TimedOut();
      }
    }
    const Status status = admission.FindSlot(core_);
    if (status != Status::kOk || window_open()) return status;
    core_.NoteProgress();
  }
}

void BatchState::QueueComplete() {
  const os::Lock lock(core_.mutex);
  complete_ = true;
  core_.NoteRefusals();
  Notify();
}

// Tokens before drops, as a dropped job's destructor may wait for a running job. The queued jobs
// are claimed before either, so that all are dropped here and none by a worker after this returns.
void BatchState::Cancel() {
  if (Forked()) return;
  const Ref<BatchState> keep(*this);  // Ending the last job lets the owner destroy the Batch.
  const os::Lock lock(core_.mutex);
  cancelled = true;
  core_.NoteRefusals();
  Notify();
  List<BatchTicket, AmongQueued> claimed;
  while (BatchTicket* ticket = queued_.Front()) {
    ticket->AddRef();
    core_.queue.Withdraw(*ticket);
    SetAside(core_);
    claimed.PushBack(*ticket);
  }
  {
    const os::Unlocked unlocked(core_.mutex);
    FireTokens(core_, stop);
  }
  while (BatchTicket* ticket = claimed.PopFront()) {
    EndSetAside(core_, JobBox(Ref<Ticket>::Adopt(ticket)), Status::kCancelled);
  }
}

Status BatchState::WaitAll(os::Time deadline) {
  RejectOwnJob();
  const os::Lock lock(core_.mutex);
  const auto finished = [this]() REQUIRES(core_.mutex) { return unfinished_ == 0; };
  if (!Await(waiters_, finished, deadline, deadline == os::kNever)) return Status::kTimeout;
  if (std::exception_ptr error = ReadFirstError()) std::rethrow_exception(std::move(error));
  return first_drop_;
}

std::exception_ptr BatchState::ReadFirstError() {
  if (!keeps_results_ || failures_ == 0) return std::exchange(first_error_, nullptr);
  BatchTicket* first = nullptr;
  results_.ForEach([&](BatchTicket& ticket) {
    if (!ticket.HasUnreadError()) return;
    if (first == nullptr || ticket.failure_rank_ < first->failure_rank_) first = &ticket;
  });
  return first != nullptr ? first->ReadError() : nullptr;
}

bool BatchState::ResultIsReady() const {
  return !results_.Empty() && results_.Front()->stage == Ticket::Stage::kEnded;
}

Receipt BatchState::Next() {
  RejectOwnJob();
  const os::Lock lock(core_.mutex);
  const auto decided = [this]() REQUIRES(core_.mutex) {
    return ResultIsReady() || ((complete_ || cancelled) && unfinished_ == 0);
  };
  Await(waiters_, decided, os::kNever, true);
  return Receipt(results_.PopFront());
}

BatchState::Results BatchState::TakeReady() {
  const os::Lock lock(core_.mutex);
  const auto ready = [this]() REQUIRES(core_.mutex) { return ResultIsReady(); };
  if (!ready()) {
    const auto half_done = [&, half = unfinished_ / 2]()
                               REQUIRES(core_.mutex) { return ready() && unfinished_ <= half; };
    Await(waiters_, half_done, os::Now() + kResultPatience, true);
    Await(waiters_, ready, os::kNever, true);
  }
  Results taken;
  while (ready()) taken.PushBack(*results_.PopFront());
  ready_.Set(false);
  return taken;
}

bool BatchState::HasFailed() const {
  const os::Lock lock(core_.mutex);
  return failures_ != 0;
}

void BatchState::Return(Results& results) {
  const os::Lock lock(core_.mutex);
  while (BatchTicket* ticket = results_.PopFront()) results.PushBack(*ticket);
  results_ = std::exchange(results, {});
}

void BatchState::Finish() noexcept {
  {
    const os::Lock lock(core_.mutex);
    // It cannot wait for the job that it is in, so the last job to end disposes of it.
    orphaned_ = Inside::Of(*this);
    if (orphaned_) return;
    const auto finished = [this]() REQUIRES(core_.mutex) { return unfinished_ == 0; };
    Await(waiters_, finished, os::kNever, true);
  }
  Dispose();
}

void BatchState::Dispose() noexcept {
  on_stop.reset();
  Results unread;
  std::exception_ptr error;
  {
    const os::Lock lock(core_.mutex);
    unread = std::exchange(results_, {});
    error = std::exchange(first_error_, nullptr);
  }
  unread.ForEach([](BatchTicket& ticket) { ticket.DropReader(); });
  if (error != nullptr) core_.Report(std::move(error));
  DropRef();
}

}  // namespace jobpool::detail
