#include "engine/pending_push.hpp"

#include <os/stop.hpp>

#include "engine/door.hpp"
#include "job/inside.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

void PendingPush::Use(Ref<Ticket> ticket) {
  ForgetTicket();
  ticket_ = std::move(ticket);
  if (start_by_ != os::kNever) ticket_->MakeControls().start_by = start_by_;
  if (os::CanStop(options_.stop)) {
    const auto cancel = [](void* stopped) { CancelTicket(*static_cast<Ticket*>(stopped)); };
    ticket_->MakeControls().on_stop.emplace(options_.stop, cancel, ticket_.get());
  }
}

void PendingPush::Prepare(const JobType& type) {
  if (NeedsTicket(type, options_)) Use(engine_.MakeTicket<Ticket>(type));
}

bool PendingPush::Unbounded() const {
  return when_full_ != WhenFull::kRefuse && options_.wait.IsNever() &&
         Inside::Of(engine_.identity());
}

os::Time PendingPush::WaitUntil() {
  if (!wait_until_) wait_until_ = std::min(os::Resolve(options_.wait), start_by_);
  return *wait_until_;
}

os::Parker& PendingPush::BeginWaiting() {
  if (keep_.get() == nullptr) keep_ = Ref<Engine>(engine_);
  if (ticket_.get() != nullptr) ticket_->SetPusher(&pusher_.parker);
  return pusher_.parker;
}

}  // namespace jobpool::detail
