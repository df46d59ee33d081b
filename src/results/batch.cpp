// The part of Batch that its header sees.
#include <jobpool/batch.hpp>
#include <os/clock.hpp>

#include "results/batch_state.hpp"

#include <exception>

namespace jobpool::detail {

BatchHandle::BatchHandle(Target target, const BatchOptions& options, bool keeps_results)
    : state_(BatchState::Make(target, options, keeps_results)),
      exceptions_in_flight_(std::uncaught_exceptions()) {}

BatchHandle::~BatchHandle() {
  if (std::uncaught_exceptions() > exceptions_in_flight_) state_->Cancel();
  state_->Finish();
}

Status BatchHandle::Queue(const Offer& offer, const PushOptions& options) {
  return state_->Queue(offer, options);
}

Status BatchHandle::Queue(const Offer& offer) { return state_->Queue(offer); }

void BatchHandle::QueueComplete() { state_->QueueComplete(); }

Status BatchHandle::WaitAll(Deadline deadline) { return state_->WaitAll(os::Resolve(deadline)); }

void BatchHandle::Cancel() { state_->Cancel(); }

Receipt BatchHandle::Next() { return state_->Next(); }

}  // namespace jobpool::detail
