// The Receipt behind Future and Result.
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/detail/receipt.hpp>
#include <os/clock.hpp>

#include "engine/context.hpp"
#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"
#include "engine/inputs.hpp"
#include "engine/pending_push.hpp"
#include "results/result_ticket.hpp"

#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <utility>

namespace jobpool::detail {
namespace {

// It frees itself as it makes the call, which has the context of whoever asked for it.
class CallOnEnd final : public Dependent {
 public:
  CallOnEnd(Engine& engine, const Callback& callback)
      : engine_(engine), callback_(callback), context_(ContextOfPusher(engine).value_or(nullptr)) {}

  FollowUpKind OnInputEnded(Ticket& input) override {
    input_ = &static_cast<ResultTicket&>(input);
    return FollowUpKind::kAsPartOfJob;
  }
  bool CallsBack() const override { return true; }
  // The coroutine keeps its future, and so the lane.
  bool TryProceedInJob() noexcept override {
    const Target home = input_->Home();
    if (home.engine == nullptr) return false;
    try {
      const PoolHandle keep(home);
      const PushOptions options{.priority = input_->OwnPriority()};
      return WithOffer<void>(InJob{this}, [&](const Offer& offer) {
        PendingPush push(home, options, WhenFull::kOverflow);
        push.ExemptFromRate();
        if (engine_.config().has_context) push.UseContext(context_);
        push.Prepare(*offer.type);
        const EngineLock lock(*home.engine);
        return !lock.InForkedChild() && push.Admit(offer) == Status::kOk;
      });
    } catch (const std::bad_alloc&) {
      return false;
    }
  }
  Ticket* WaitingTicket() override { return nullptr; }
  Dependent* Proceed() override {
    const Callback callback = callback_;
    std::optional<ContextScope> scope;
    if (engine_.config().has_context && Inside::Of(engine_.identity()))
      scope.emplace(engine_, std::move(context_));
    delete this;
    callback();
    return nullptr;
  }

 private:
  struct InJob {
    void operator()() const { call->Proceed(); }
    void OnDropped(Status /*reason*/) const noexcept { call->Proceed(); }

    CallOnEnd* call;
  };

  Engine& engine_;
  Callback callback_;
  Context context_;
  const ResultTicket* input_ = nullptr;
};

}  // namespace

Receipt::Receipt(const Receipt& other) : ticket_(other.ticket_) {
  if (ticket_ != nullptr) ticket_->AddReader();
}

ResultTicket& Receipt::Ticket() const {
  if (ticket_ == nullptr) throw std::logic_error("jobpool: this Future or Result is empty");
  return *ticket_;
}

void Receipt::Leave() noexcept { ticket_->DropReader(); }

Status Receipt::Wait(Deadline deadline) const { return Ticket().Wait(os::Resolve(deadline)); }

bool Receipt::Ready() const { return Ticket().IsReady() || ticket_->engine().InForkedChild(); }

bool Receipt::Cancel() const { return CancelTicket(Ticket()); }

bool Receipt::OnEnd(const Callback& callback) const {
  ResultTicket& ticket = Ticket();
  auto dependent = std::make_unique<CallOnEnd>(ticket.engine(), callback);
  if (!ticket.Attach(*dependent)) return false;
  static_cast<void>(dependent.release());
  return true;
}

ResultTicket& Receipt::Unread() const {
  if (ticket_ == nullptr) throw std::invalid_argument("jobpool: a future is not valid");
  if (ticket_->IsSpokenFor()) {
    throw std::invalid_argument("jobpool: a future was read with Get, or is being awaited");
  }
  return *ticket_;
}

std::uint64_t Receipt::Index() const { return Ticket().Index(); }

void* Receipt::Take() const { return Ticket().Take(); }

}  // namespace jobpool::detail
