// WhenAll and WhenAny: a future that has no job, and follows several others.
#include <jobpool/options.hpp>
#include <jobpool/when.hpp>
#include <os/atomic.hpp>

#include "engine/engine_lock.hpp"
#include "engine/inputs.hpp"
#include "engine/pinned.hpp"
#include "results/result_ticket.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

namespace jobpool::detail {
namespace {

// Its inputs end under the locks of their own pools, so they are counted with atomics. It belongs
// to the pool of its first input, whose lock guards `inputs_` and its waiters.
class JoinTicket final : public ResultTicket, public Dependent {
 public:
  JoinTicket(Engine& engine, const JobType& type, Awaits awaits, Combine combine, bool has_home,
             int priority) noexcept
      : ResultTicket(engine, type),
        awaits_(awaits),
        has_home_(has_home),
        priority_(priority),
        combine_(combine) {}

  void Start(std::vector<Receipt> inputs) {
    inputs_ = std::move(inputs);
    unheard_.Store<os::kRelaxed>(inputs_.size());
    until_followed_ = Pinned(*this);
    if (inputs_.empty()) return ProceedAll(this);
    until_all_heard_ = Pinned(*this);
    for (const Receipt& input : inputs_) {
      if (!input.ticket()->Attach(*this)) OnInputEnded(*input.ticket());
    }
    if (TakeStep()) ProceedAll(this);
  }

  Ticket* Input(std::size_t index) const override {
    const bool is_won = IsRace() && chosen_.LoadRelaxed() != nullptr;
    return index < inputs_.size() && !is_won ? inputs_[index].ticket() : nullptr;
  }
  bool IsRace() const override { return awaits_ == Awaits::kAny; }
  Ticket* WaitingTicket() override { return this; }
  int OwnPriority() const override { return priority_; }
  Target Home() const override { return has_home_ ? ResultTicket::Home() : Target(); }

  // WhenAll chooses the first failure, and WhenAny the first success or else the last input.
  FollowUpKind OnInputEnded(Ticket& ticket) override {
    auto& input = static_cast<ResultTicket&>(ticket);
    const bool is_any = awaits_ == Awaits::kAny;
    const auto choose = [&] {
      ResultTicket* none = nullptr;
      return chosen_.CompareExchange<os::kRelaxed>(none, &input);
    };
    const bool won = (input.Outcome() == Status::kOk) == is_any && choose() && is_any;
    // Only the last input to be heard of may touch this object after the count, unless it must
    // proceed.
    bool follows = won && TakeStep();
    if (unheard_.Subtract(1) == 1) {
      const Pinned last_use = std::move(until_all_heard_);
      if (!is_any || choose()) follows = TakeStep();
    }
    return follows ? FollowUpKind::kAfterJob : FollowUpKind::kNone;
  }

  Dependent* Proceed() override {
    const Pinned keep = std::move(until_followed_);
    std::vector<Receipt> inputs;
    {
      const EngineLock lock(engine());
      inputs.swap(inputs_);
      if (!lock.InForkedChild()) BeginEndWithoutJob();
    }
    ResultTicket* const chosen = chosen_.LoadRelaxed();
    Status status = chosen != nullptr ? chosen->Outcome() : Status::kOk;
    std::exception_ptr error = chosen != nullptr ? chosen->TakeError() : nullptr;
    try {
      if (status == Status::kOk) CancelTheRestAndCombine(inputs, chosen);
    } catch (...) {
      status = Status::kFailed;
      error = std::current_exception();
    }
    inputs.clear();  // This reports the exceptions that are not passed on.
    return EndWithoutJob(status, std::move(error));
  }

 private:
  bool IsComposed() const override { return true; }

  // Two steps must both be over before Proceed: attaching to all the inputs, and the decision.
  // Returns true to the second.
  bool TakeStep() { return steps_left_.Subtract(1) == 1; }

  void CancelTheRestAndCombine(const std::vector<Receipt>& inputs, const ResultTicket* winner) {
    std::size_t index = 0;
    for (std::size_t i = 0; winner != nullptr && i < inputs.size(); ++i) {
      ResultTicket& input = *inputs[i].ticket();
      if (&input == winner) index = i;
      if (!input.Ended()) CancelTicket(input);
    }
    combine_(inputs, index, result());
  }

  const Awaits awaits_;
  const bool has_home_;
  const int priority_;
  const Combine combine_;
  os::Atomic<std::uint32_t> steps_left_{2};
  os::Atomic<std::size_t> unheard_;
  os::Atomic<ResultTicket*> chosen_;
  Pinned until_all_heard_;
  Pinned until_followed_;
  std::vector<Receipt> inputs_;
};

// A future needs an engine for its memory and its lock. This one is never opened, and has no
// thread.
Ref<Engine> MakeIdleEngine() {
  Options options{.workers = 1};
  return Ref<Engine>::Adopt(new Engine(options, nullptr));
}

}  // namespace

Receipt Join(std::vector<Receipt> inputs, Awaits awaits, const JobType& type, Combine combine) {
  if (inputs.empty() && awaits == Awaits::kAny) {
    throw std::invalid_argument("jobpool: WhenAny was given no futures");
  }
  Target home;
  std::optional<int> most_urgent;
  for (const Receipt& input : inputs) {
    const ResultTicket& ticket = input.Unread();
    if (home.engine == nullptr) home = ticket.Home();
    most_urgent = std::max(most_urgent.value_or(ticket.OwnPriority()), ticket.OwnPriority());
  }
  const Ref<Engine> engine = home.engine != nullptr ? Ref<Engine>(*home.engine) : MakeIdleEngine();
  const auto ticket =
      engine->MakeTicket<JoinTicket>(engine->identity().CallingThread(), {home.lane}, type, awaits,
                                     combine, home.engine != nullptr, most_urgent.value_or(0));
  ticket->BeginReading();
  Receipt receipt(ticket.get());
  ticket->Start(std::move(inputs));
  return receipt;
}

}  // namespace jobpool::detail
