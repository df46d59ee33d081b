// What a batch does at each step of one of its jobs.
#include <os/lock.hpp>

#include "batch_state.hpp"
#include "inside.hpp"

#include <utility>

namespace jobpool::detail {

BatchTicket::BatchTicket(Core& pool, const JobType& job_type, BatchState& batch)
    : ResultTicket(pool, job_type), from_own_job_(Inside::Of(batch)) {
  group = &batch;
}

BatchState& BatchTicket::batch() const { return static_cast<BatchState&>(*group); }

Status BatchTicket::Refusal() const {
  const BatchState& state = batch();
  state.core_.mutex.AssertHeld();
  const bool closed = state.cancelled || (state.complete_ && !from_own_job_);
  return closed ? Status::kClosed : Ticket::Refusal();
}

void BatchTicket::OnQueued() {
  BatchState& state = batch();
  state.core_.mutex.AssertHeld();
  index_ = state.next_index_++;
  state.queued_.PushBack(*this);
  if (state.keeps_results_) {
    BeginReading();
    if (state.order_ == Order::kInput) state.results_.PushBack(*this);
  }
  state.Notify();  // A worker that waits for the batch can run it.
}

void BatchTicket::OnClaimed() {
  BatchState& state = batch();
  state.core_.mutex.AssertHeld();
  state.queued_.Remove(*this);
}

std::exception_ptr BatchTicket::Deliver(Status status, std::exception_ptr error) {
  BatchState& state = batch();
  interrupted_ = stop() != nullptr && stop()->Requested();
  if (status == Status::kFailed) {
    {
      const os::Lock lock(state.core_.mutex);
      failure_rank_ = ++state.failures_;
      if (!state.keeps_results_ && state.first_error_ == nullptr) {
        std::swap(state.first_error_, error);
      }
    }
    // Before the slot is freed, so that this worker starts no sibling.
    if (state.cancel_on_error_) state.Cancel();
  }
  return state.keeps_results_ ? ResultTicket::Deliver(status, std::move(error)) : error;
}

bool BatchTicket::OnEnded(Status status) {
  BatchState& state = batch();
  state.core_.mutex.AssertHeld();
  if (state.keeps_results_) {
    ResultTicket::OnEnded(status);
    if (state.order_ == Order::kCompletion) state.results_.PushBack(*this);
  }
  if (!runs && state.first_drop_ == Status::kOk) state.first_drop_ = status;
  --state.unfinished_;
  state.Notify();
  return state.orphaned_ && state.unfinished_ == 0;
}

void BatchTicket::FollowUp() { batch().Dispose(); }

}  // namespace jobpool::detail
