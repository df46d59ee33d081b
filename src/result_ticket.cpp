#include "result_ticket.hpp"

#include <os/lock.hpp>

#include "inside.hpp"
#include "job_end.hpp"

#include <stdexcept>
#include <utility>

namespace jobpool::detail {

void ResultTicket::BeginReading() {
  readers_.Store(1);
  AddRefUnshared();
  core.AddRef();
}

void ResultTicket::DropReader() noexcept {
  if (readers_.Load() != 1 && readers_.Subtract(1) != 1) return;
  const auto pool = Ref<Core>::Adopt(&core);
  const auto self = Ref<Ticket>::Adopt(this);
  if (!Ended() && (flags_.Or(kAbandoned) & kDelivered) == 0) return;
  if (std::exception_ptr unread = Dispose()) core.Report(std::move(unread));
}

std::exception_ptr ResultTicket::Deliver(Status status, std::exception_ptr error) {
  status_ = static_cast<std::uint8_t>(status);
  error_ = std::move(error);
  return (flags_.Or(kDelivered) & kAbandoned) != 0 ? Dispose() : nullptr;
}

std::exception_ptr ResultTicket::Dispose() {
  if (status() == Status::kOk && type.destroy_result != nullptr) type.destroy_result(result());
  std::exception_ptr error = std::exchange(error_, nullptr);
  return error_read_ ? nullptr : error;
}

std::exception_ptr ResultTicket::ReadError() {
  error_read_ = true;
  return error_;
}

bool ResultTicket::OnEnded(Status /*status*/) {
  core.mutex.AssertHeld();
  ended_.Store(true);
  waiters_.Notify(core.mutex);
  return on_end_.function != nullptr;
}

void ResultTicket::EndRefused(Status reason) {
  status_ = static_cast<std::uint8_t>(reason);
  stage = Stage::kEnded;
  ended_.Store(true);
}

Status ResultTicket::Wait(os::Time deadline) {
  if (Ended()) return status();
  if (core.Forked()) return Status::kClosed;
  if (Inside::Of(*this)) throw std::logic_error("jobpool: a job waits for its own future");
  const os::Lock lock(core.mutex);
  if (stage == Stage::kQueued && deadline == os::kNever && WaiterRunsJobs(core)) {
    RunForWaiter(core, *this);
  }
  const auto ended = [this] { return stage == Stage::kEnded; };
  return waiters_.Await(core.mutex, ended, deadline, &core.waiter_spin) ? status()
                                                                        : Status::kTimeout;
}

void* ResultTicket::Take() {
  const Status outcome = Wait(os::kNever);
  if ((flags_.Or(kTaken) & kTaken) != 0) throw std::logic_error("jobpool: Get was called twice");
  if (outcome == Status::kFailed) std::rethrow_exception(std::exchange(error_, nullptr));
  if (outcome != Status::kOk) throw Error(outcome);
  return result();
}

bool ResultTicket::CallOnEnd(void (*function)(void*), void* context) {
  if (Ended() || core.Forked()) return false;
  const os::Lock lock(core.mutex);
  if (stage == Stage::kEnded) return false;
  if (on_end_.function != nullptr) throw std::logic_error("jobpool: a future is awaited twice");
  on_end_ = {function, context};
  return true;
}

}  // namespace jobpool::detail
