#include "job/ticket.hpp"

namespace jobpool::detail {

Controls& Ticket::MakeControls() {
  if (controls_ == nullptr) controls_ = std::make_unique<Controls>();
  return *controls_;
}

Status Ticket::LastCheck(const PoolClock& clock) const {
  const auto fired = [](const std::optional<os::StopCallback>& callback) {
    return callback && callback->Requested();
  };
  if (group_listens_ && fired(OwnGroup()->on_stop)) return Status::kCancelled;
  if (controls_ == nullptr) return Status::kOk;
  if (fired(controls_->on_stop)) return Status::kCancelled;
  return extras() != nullptr && clock.HasPassed(extras()->start_by) ? Status::kExpired
                                                                    : Status::kOk;
}

void Ticket::MarkCancelled(Effects& effects) {
  cancelled_ = true;
  if (stage_ == Stage::kOffered && by_stage_.pusher != nullptr) effects.Wake(*by_stage_.pusher);
}

}  // namespace jobpool::detail
