// What a batch does at each step of one of its jobs.
#include "results/batch_ticket.hpp"

#include "engine/engine_lock.hpp"
#include "results/batch_state.hpp"

#include <utility>

namespace jobpool::detail {

TicketGroup* BatchTicket::OwnGroup() const { return &batch_; }

Status BatchTicket::Refusal() const {
  batch_.engine_.AssertHeld();
  const bool closed = batch_.cancelled || (batch_.complete_ && !from_own_job_);
  return closed ? Status::kClosed : Ticket::Refusal();
}

void BatchTicket::JoinList() {
  batch_.engine_.AssertHeld();
  among_ = stage() == Stage::kSuspended || gate() == kNoGate ? Among::kSuspended
           : !IsHeld()                                       ? Among::kReady
           : conditions()->holds == kForTime                 ? Among::kDelayed
                                                             : Among::kBehindKeys;
  if (among_ == Among::kReady) return batch_.ready_.PushBack(*this);
  if (among_ == Among::kDelayed) return batch_.delayed_.PushBack(*this);
  (among_ == Among::kSuspended ? batch_.suspended_ : batch_.behind_keys_).PushBack(*this);
  batch_.searchers_.WakeAll(batch_.engine_.effects());
}

void BatchTicket::LeaveList() {
  batch_.engine_.AssertHeld();
  if (among_ == Among::kReady) return batch_.ready_.Remove(*this);
  if (among_ == Among::kDelayed) return batch_.delayed_.Remove(*this);
  (among_ == Among::kSuspended ? batch_.suspended_ : batch_.behind_keys_).Remove(*this);
}

void BatchTicket::OnQueued(bool first) {
  batch_.engine_.AssertHeld();
  JoinList();
  ++batch_.queued_count_;
  if (first) index_ = batch_.next_index_++;
  if (first && batch_.keeps_results_) {
    BeginReading();
    if (batch_.order_ == Order::kInput) batch_.results_.PushBack(*this);
  }
  batch_.WakeWaiters();
}

void BatchTicket::OnHoldLifted() {
  batch_.engine_.AssertHeld();
  LeaveList();
  JoinList();
  batch_.WakeWaiters();
}

void BatchTicket::OnClaimed() {
  batch_.engine_.AssertHeld();
  LeaveList();
  --batch_.queued_count_;
  batch_.WakeWaiters();
}

std::exception_ptr BatchTicket::Deliver(Status status, std::exception_ptr error) {
  // The batch must hear of a job that it has no stack for, even if that was taken back.
  if (status == Status::kNoThread) {
    const EngineLock lock(batch_.engine_);
    batch_.posts_.Share(batch_.engine_);
  }
  if (status == Status::kFailed) {
    {
      const EngineLock lock(batch_.engine_);
      batch_.posts_.MarkKnown();
      batch_.engine_.backlog().CatchUp();  // Its start takes it off the list that it is on.
      batch_.has_failed_ = true;
      if (batch_.keeps_results_) {
        batch_.unread_failures_.PushBack(*this);
        among_failures_ = true;
      } else if (batch_.first_error_ == nullptr) {
        std::swap(batch_.first_error_, error);
      }
    }
    // This comes while the worker is still busy, so that it starts no other job of the batch.
    if (batch_.cancel_on_error_) batch_.Cancel();
  }
  if (!batch_.keeps_results_) return error;
  NumberEnd();
  return ResultTicket::Deliver(status, std::move(error));
}

void BatchTicket::DeliverSuccess() noexcept {
  if (!batch_.keeps_results_) return;
  NumberEnd();
  ResultTicket::DeliverSuccess();
}

void BatchTicket::NumberEnd() {
  if (batch_.order_ == Order::kCompletion) end_number_ = batch_.ends_.Add<os::kRelaxed>(1);
}

// Ends in the lineup are replayed in the order of their starts, so this may pass a few results.
void BatchTicket::JoinResultsByEnd() {
  batch_.engine_.AssertHeld();
  BatchTicket* next = nullptr;
  for (BatchTicket* other = batch_.results_.Back();
       other != nullptr && static_cast<std::int32_t>(other->end_number_ - end_number_) > 0;
       other = batch_.results_.Before(*other)) {
    next = other;
  }
  batch_.results_.InsertBefore(next, *this);
}

FollowUpKind BatchTicket::OnEnded(Status status) {
  batch_.engine_.AssertHeld();
  if (batch_.keeps_results_) {
    ResultTicket::OnEnded(status);
    if (batch_.order_ == Order::kCompletion) JoinResultsByEnd();
  }
  if (status != Status::kOk && status != Status::kFailed) batch_.NoteMissedJob(status);
  batch_.CountFinished();
  // Only the first of the readers, or of those who wait for the window, is woken for this end.
  const bool ends_all_waits = batch_.unfinished_ == 0 && batch_.readers_.Empty() &&
                              batch_.window_waiters_.Empty() &&
                              batch_.inside_window_waiters_.Empty();
  batch_.end_watch.NoteEnd(awaited(), ends_all_waits, batch_.engine_.effects());
  const bool is_last = batch_.orphaned_ && batch_.unfinished_ == 0;
  return is_last ? FollowUpKind::kAsPartOfJob : FollowUpKind::kNone;
}

void BatchTicket::FollowUp() { batch_.Dispose(); }

}  // namespace jobpool::detail
