#include "ticket.hpp"

#include <algorithm>

namespace jobpool::detail {

std::size_t Ticket::Trailing(const JobType& type) {
  const std::size_t job_padding = type.alignment - std::min(type.alignment, alignof(Ticket));
  const std::size_t result_padding =
      type.result_alignment - std::min(type.result_alignment, type.alignment);
  return job_padding + type.size + result_padding + type.result_size;
}

Controls& Ticket::MakeControls() {
  if (controls_ == nullptr) controls_ = std::make_unique<Controls>();
  return *controls_;
}

Status Ticket::LastCheck() const {
  const auto fired = [](const std::optional<os::StopCallback>& callback) {
    return callback && callback->Requested();
  };
  if (group != nullptr && fired(group->on_stop)) return Status::kCancelled;
  if (controls_ == nullptr) return Status::kOk;
  if (fired(controls_->on_stop)) return Status::kCancelled;
  return os::HasPassed(controls_->start_by) ? Status::kExpired : Status::kOk;
}

}  // namespace jobpool::detail
