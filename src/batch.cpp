// The public face of BatchState.
#include <jobpool/batch.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <os/clock.hpp>

#include "batch_state.hpp"

#include <exception>

namespace jobpool::detail {

BatchHandle::BatchHandle(Pool& pool, const BatchOptions& options, bool keeps_results)
    : state_(new BatchState(PoolAccess::CoreOf(pool), options, keeps_results)),
      exceptions_in_flight_(std::uncaught_exceptions()) {}

BatchHandle::~BatchHandle() {
  if (state_->Forked()) return;
  if (std::uncaught_exceptions() > exceptions_in_flight_) state_->Cancel();
  state_->Finish();
}

Status BatchHandle::Queue(const Offer& offer, const PushOptions& options) {
  return state_->Forked() ? Status::kClosed : state_->Queue(offer, options);
}

void BatchHandle::QueueComplete() {
  if (!state_->Forked()) state_->QueueComplete();
}

Status BatchHandle::WaitAll(Deadline deadline) {
  return state_->Forked() ? Status::kClosed : state_->WaitAll(os::Resolve(deadline));
}

void BatchHandle::Cancel() { state_->Cancel(); }

Receipt BatchHandle::Next() { return state_->Forked() ? Receipt() : state_->Next(); }

}  // namespace jobpool::detail
