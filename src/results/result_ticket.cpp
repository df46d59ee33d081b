#include "results/result_ticket.hpp"

#include <os/compiler.hpp>

#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"
#include "engine/take_back.hpp"
#include "engine/wait.hpp"
#include "results/shared_failure.hpp"

#include <stdexcept>
#include <utility>

namespace jobpool::detail {

JOBPOOL_FLATTEN void ResultTicket::DropReader() noexcept {
  if (readers_.Load() != 1 && readers_.Subtract(1) != 1) return;
  Engine& pool = engine();
  const std::size_t own_shard = shard();
  LaneState* const lane = SubLaneOf(*this);
  if (Ended() || (flags_.Or(kAbandoned) & kDelivered) != 0) {
    status() == Status::kOk ? DestroyValue() : ReportUnreadError();
  }
  DropRef();
  if (lane != nullptr) lane->DropRef();
  pool.sharded_refs().Drop(own_shard);
}

// The lock orders the caller's use of the ticket before its end, and so before its disposal.
bool ResultTicket::DropReaderAbove(std::uint32_t fewest) {
  std::uint32_t readers = readers_.LoadRelaxed();
  while (readers > fewest) {
    if (readers_.CompareExchange<os::kRelaxed>(readers, readers - 1)) return true;
  }
  return false;
}

JOBPOOL_NOINLINE void ResultTicket::ReportUnreadError() noexcept {
  if (std::exception_ptr unread = Dispose()) engine().Report(std::move(unread));
}

std::exception_ptr ResultTicket::Deliver(Status status, std::exception_ptr error) {
  status_ = static_cast<std::uint8_t>(status);
  error_ = std::move(error);
  return (flags_.Or(kDelivered) & kAbandoned) != 0 ? Dispose() : nullptr;
}

std::exception_ptr ResultTicket::Dispose() {
  if (status() == Status::kOk) DestroyValue();
  std::exception_ptr error = std::exchange(error_, nullptr);
  if (error == nullptr || (flags_.LoadRelaxed() & kErrorRead) != 0) return nullptr;
  return IsComposed() && IsStandIn(error) ? nullptr : error;
}

std::exception_ptr ResultTicket::ReadError() {
  flags_.Or<os::kRelaxed>(kErrorRead);
  return error_;
}

FollowUpKind ResultTicket::OnEnded(Status /*status*/) {
  engine().AssertHeld();
  ended_.Store(true);
  waiters_.WakeAll(engine().effects());
  return on_end_ != nullptr ? on_end_->OnInputEnded(*this) : FollowUpKind::kNone;
}

void ResultTicket::BeginEndWithoutJob() {
  engine().AssertHeld();
  MarkCompleting(&engine().identity().CallingThread());
  engine().schedule().watches().Fire(*this);
}

Dependent* ResultTicket::EndWithoutJob(Status status, std::exception_ptr error) {
  Engine& pool = engine();
  if (std::exception_ptr unread = ResultTicket::Deliver(status, std::move(error))) {
    pool.Report(std::move(unread));
  }
  const EngineLock lock(pool);
  if (lock.InForkedChild()) {
    ended_.Store<os::kRelaxed>(true);
    return nullptr;
  }
  MarkCompleting(nullptr);
  return ResultTicket::OnEnded(status) != FollowUpKind::kNone ? on_end_ : nullptr;
}

Target ResultTicket::Home() const {
  LaneState* const lane = SubLaneOf(*this);
  return {&engine(), lane != nullptr && !lane->life.RecentlyGone() ? lane : nullptr};
}

int ResultTicket::OwnPriority() const {
  const Conditions* const job = conditions();
  return job != nullptr ? job->lane->OwnPriorityOf(job->priority) : 0;
}

void ResultTicket::EndRefused(Status reason) {
  status_ = static_cast<std::uint8_t>(reason);
  ended_.Store<os::kRelaxed>(true);
}

Status ResultTicket::Wait(os::Time deadline) {
  return Ended() || (deadline == os::kNever && TryTakeBack()) ? status() : WaitUntilEnded(deadline);
}

// Nobody else waits for a job that is still in the outbox, since they would have collected it.
JOBPOOL_NOINLINE JOBPOOL_FLATTEN bool ResultTicket::TryTakeBack() {
  Engine& pool = engine();
  ThreadState& thread = pool.identity().CallingThread();
  Outbox* const outbox = OutboxToTakeFrom(pool, thread);
  const std::uint64_t number = outbox != nullptr ? outbox->TakeBack(thread, *this) : Outbox::kNone;
  if (number == Outbox::kNone) return false;
  RunTakenBack(pool, thread, *outbox, number, *this, [this] { ended_.Store(true); });
  return true;
}

class ResultTicket::Ready final : public Goal {
 public:
  explicit Ready(ResultTicket& ticket)
      : Goal(Kind::kFuture, sleeper_), ticket_(ticket), until_it_ends_(sleeper_) {}

  bool Reached() const override { return ticket_.HasOutcome(); }

 private:
  void BeforeSleep(const Helper& helper, bool /*searches*/) override NO_THREAD_SAFETY_ANALYSIS {
    helper.engine().backlog().lineup().Await(ticket_);
    until_it_ends_.Join(ticket_.waiters_);
  }
  bool MayThrow() const override { return ticket_.MayAwaitOthers(); }
  Ticket* First() override { return &ticket_; }

  ResultTicket& ticket_;
  Sleeper sleeper_;
  WaitList::Entry until_it_ends_;
};

JOBPOOL_NOINLINE Status ResultTicket::WaitUntilEnded(os::Time deadline) {
  Engine& pool = engine();
  const EngineLock lock(pool);
  if (lock.InForkedChild()) return Status::kClosed;
  pool.leases().CollectIfPosted(*this);
  const ThreadState& thread = pool.identity().CallingThread();
  if (IsBeingEndedBy(thread) || thread.outermost_job == this) ThrowCycle(Cycle::kOwnFuture);
  Ready goal(*this);
  return detail::Wait(pool, goal, deadline).OrThrow() ? status() : Status::kTimeout;
}

void* ResultTicket::Take() {
  os::PrefetchToWrite(&flags_);
  const Status outcome = Wait(os::kNever);
  const bool was_taken = taken_.Exchange<os::kRelaxed>(true);
  if (was_taken || outcome != Status::kOk) ThrowFromTake(was_taken, outcome);
  return result();
}

JOBPOOL_NOINLINE void ResultTicket::ThrowFromTake(bool was_taken, Status outcome) {
  if (was_taken) throw std::logic_error("jobpool: Get was called twice");
  if (outcome != Status::kFailed) throw Error(outcome);
  if (IsComposed()) error_ = Unwrap(std::move(error_));
  std::rethrow_exception(std::exchange(error_, nullptr));
}

void ResultTicket::AwaitEnd() {
  Engine& pool = engine();
  pool.AssertHeld();
  pool.leases().CollectIfPosted(*this);
  pool.backlog().lineup().Await(*this);
  if (InLineup()) pool.backlog().CatchUp();
}

bool ResultTicket::IsReady() {
  if (!MayBeInLineup()) return Ended();
  const EngineLock lock(engine());
  if (!lock.InForkedChild()) AwaitEnd();
  return Ended();
}

bool ResultTicket::TryAttach(Dependent& dependent) {
  AwaitEnd();
  if (ended_.LoadRelaxed()) return false;
  if (on_end_ != nullptr) throw std::logic_error("jobpool: a future is awaited twice");
  on_end_ = &dependent;
  return true;
}

bool ResultTicket::Detach() {
  const EngineLock lock(engine());
  if (HasOutcome()) return false;
  on_end_ = nullptr;
  return true;
}

bool ResultTicket::Attach(Dependent& dependent) {
  if (Ended()) return false;
  const EngineLock lock(engine());
  return !lock.InForkedChild() && TryAttach(dependent);
}

}  // namespace jobpool::detail
