// Submit, and the Receipt behind Future and Result.
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/detail/receipt.hpp>
#include <jobpool/pool.hpp>
#include <os/clock.hpp>
#include <os/lock.hpp>

#include "admission.hpp"
#include "cancel.hpp"
#include "result_ticket.hpp"

#include <stdexcept>
#include <utility>

namespace jobpool {

detail::Receipt Pool::Issue(const detail::Offer& offer, const PushOptions& options) {
  using detail::ResultTicket;
  detail::Core& core = detail::PoolAccess::CoreOf(*this);
  auto made = detail::Ticket::Make<ResultTicket>(core, *offer.type);
  ResultTicket& ticket = *made;
  ticket.BeginReading();
  detail::Receipt receipt(&ticket);
  Status status = Status::kClosed;
  if (!core.Forked()) {
    detail::Admission admission(core, options, detail::WhenFull::kWait);
    admission.Use(detail::Ref<detail::Ticket>::Adopt(made.Leak()));
    const os::Lock lock(core.mutex);
    status = admission.Admit(core, offer);
  }
  if (status != Status::kOk) ticket.EndRefused(status);
  return receipt;
}

namespace detail {

Receipt::Receipt(const Receipt& other) : ticket_(other.ticket_) {
  if (ticket_ != nullptr) ticket_->AddReader();
}

ResultTicket& Receipt::Ticket() const {
  if (ticket_ == nullptr) throw std::logic_error("jobpool: this Future or Result is empty");
  return *ticket_;
}

void Receipt::Leave() noexcept { ticket_->DropReader(); }

Status Receipt::Wait(Deadline deadline) const { return Ticket().Wait(os::Resolve(deadline)); }

bool Receipt::Ready() const { return Ticket().Ended() || ticket_->core.Forked(); }

bool Receipt::Cancel() const {
  ResultTicket& ticket = Ticket();
  const Ref<Core> keep(ticket.core);  // The dropped job may own this Future, and the Pool.
  return CancelTicket(ticket);
}

bool Receipt::OnEnd(void (*function)(void*), void* context) const {
  return Ticket().CallOnEnd(function, context);
}

std::uint64_t Receipt::Index() const { return Ticket().Index(); }

void* Receipt::Take() const { return Ticket().Take(); }

}  // namespace detail
}  // namespace jobpool
