// What Promise's methods do. A waiter may destroy the Promise as soon as its future is ready, so
// those that end it keep references of their own.
#include <jobpool/promise.hpp>
#include <os/stop.hpp>

#include "engine/engine_lock.hpp"
#include "results/promise_ticket.hpp"

#include <concepts>
#include <stdexcept>
#include <utility>

namespace jobpool::detail {

class UsersPromise final : public PromiseTicket {
 public:
  UsersPromise(Engine& engine, const JobType& type, const Heritage& heritage,
               const os::StopSource& stop) noexcept
      : PromiseTicket(engine, type, heritage), stop_(stop) {}

  const os::StopSource& source() const { return stop_; }

  // Calls `end` under the lock if the promise is still open, and returns whether it was.
  template <std::invocable End>
  bool IfOpen(End end) {
    const Ref<Engine> keep(engine());
    const EngineLock lock(*keep);
    if (lock.InForkedChild() || !IsOpen()) return false;
    end();
    return true;
  }

 private:
  void OnBroken() override { stop_.Request(); }

  const os::StopSource stop_;
};

PromiseHandle::PromiseHandle(Target target, const JobType& type) {
  Engine& engine = *target.engine;
  ticket_ =
      &JoblessTicket::Make<UsersPromise>(future_, engine, type, {target}, os::StopSource::Make());
  ticket_->AddRef();
  engine.AddRef();
  bool is_open = false;
  {
    const EngineLock lock(engine);
    if (lock.InForkedChild()) {
      ticket_->EndRefused(Status::kClosed);
    } else {
      is_open = ticket_->Open(engine.LaneOrOwn(target.lane));
    }
  }
  if (!is_open) ticket_->source().Request();
}

PromiseHandle::~PromiseHandle() {
  if (ticket_ == nullptr) return;
  const auto engine = Ref<Engine>::Adopt(&ticket_->engine());
  const auto ticket = Ref<UsersPromise>::Adopt(ticket_);
  if (!ticket->Ended()) ticket->IfOpen([&] { ticket->Abandon(); });
}

UsersPromise& PromiseHandle::Ticket() const {
  if (ticket_ == nullptr) throw std::logic_error("jobpool: this Promise was moved from");
  return *ticket_;
}

Receipt PromiseHandle::TakeFuture() {
  static_cast<void>(Ticket());
  if (!future_.Valid()) throw std::logic_error("jobpool: GetFuture was called twice");
  return std::move(future_);
}

bool PromiseHandle::Set(Construct construct, void* from) const {
  UsersPromise& ticket = Ticket();
  const auto make_value = [&] { construct(ticket.result(), from); };
  return ticket.IfOpen([&] { ticket.Fulfil(Callback::To(make_value)); });
}

bool PromiseHandle::Fail(std::exception_ptr error) const {
  UsersPromise& ticket = Ticket();
  if (error == nullptr) throw std::invalid_argument("jobpool: Fail was given no exception");
  return ticket.IfOpen([&] { ticket.Fail(std::move(error)); });
}

std::stop_token PromiseHandle::Token() const { return Ticket().source().token(); }

}  // namespace jobpool::detail
