// What a batch does at each step of one of its jobs.
#include "results/batch_ticket.hpp"

#include <os/prefetch.hpp>

#include "engine/door.hpp"
#include "results/batch_state.hpp"

#include <utility>

namespace jobpool::detail {

BatchTicket::BatchTicket(Engine& engine, const JobType& type, BatchState& batch) noexcept
    : ResultTicket(engine, type, true), batch_(batch) {}

TicketGroup* BatchTicket::OwnGroup() const { return &batch_; }

Status BatchTicket::Refusal() const {
  const BatchState& state = batch_;
  state.engine_.mutex().AssertHeld();
  const bool closed = state.cancelled || (state.complete_ && !from_own_job_);
  return closed ? Status::kClosed : Ticket::Refusal();
}

void BatchTicket::OnQueued() {
  BatchState& state = batch_;
  state.engine_.mutex().AssertHeld();
  index_ = state.next_index_++;
  state.queued_.PushBack(*this);
  ++state.queued_count_;
  if (state.keeps_results_) {
    BeginReading();
    if (state.order_ == Order::kInput) state.results_.PushBack(*this);
  }
  state.WakeWaiters();
}

void BatchTicket::OnClaimed() {
  BatchState& state = batch_;
  state.engine_.mutex().AssertHeld();
  state.queued_.Remove(*this);
  --state.queued_count_;
  state.WakeWaiters();
}

std::exception_ptr BatchTicket::Deliver(Status status, std::exception_ptr error) {
  BatchState& state = batch_;
  interrupted_ = stop() != nullptr && stop()->Requested();
  if (status == Status::kFailed) {
    {
      const Door door(state.engine_);
      state.has_failed_ = true;
      if (state.keeps_results_) {
        state.unread_failures_.PushBack(*this);
        among_failures_ = true;
      } else if (state.first_error_ == nullptr) {
        std::swap(state.first_error_, error);
      }
    }
    // This comes while the worker is still busy, so that it starts no other job of the batch.
    if (state.cancel_on_error_) state.Cancel();
  }
  return state.keeps_results_ ? ResultTicket::Deliver(status, std::move(error)) : error;
}

bool BatchTicket::OnEnded(Status status) {
  BatchState& state = batch_;
  state.engine_.mutex().AssertHeld();
  os::PrefetchToWrite(&state.queued_);
  os::PrefetchToWrite(&state.waiter_count_);
  if (state.keeps_results_) {
    ResultTicket::OnEnded(status);
    if (state.order_ == Order::kCompletion) state.results_.PushBack(*this);
    state.result_ready_.Set(state.ResultIsReady());
  }
  if (!runs()) state.NoteMissedJob(status);
  --state.unfinished_;
  state.WakeWaiters();
  return state.orphaned_ && state.unfinished_ == 0;
}

void BatchTicket::FollowUp() { batch_.Dispose(); }

}  // namespace jobpool::detail
