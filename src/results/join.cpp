// WhenAll and WhenAny: a future that has no job, and follows several others.
#include <jobpool/options.hpp>
#include <jobpool/when.hpp>
#include <os/atomic.hpp>

#include "engine/cycle.hpp"
#include "engine/engine_lock.hpp"
#include "engine/inputs.hpp"
#include "engine/pinned.hpp"
#include "results/jobless_ticket.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

namespace jobpool::detail {
namespace {

// Its inputs end under the locks of their own pools, so they are counted with atomics. It belongs
// to the pool of its first input, whose lock guards `inputs_` and its waiters.
class JoinTicket final : public JoblessTicket, public Dependent {
 public:
  JoinTicket(Engine& engine, const JobType& type, const Heritage& heritage, Awaits awaits,
             Combine combine) noexcept
      : JoblessTicket(engine, type, heritage), awaits_(awaits), combine_(combine) {}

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
  std::optional<bool> Cancel() override {
    is_cancelled_ = true;
    return std::nullopt;
  }
  // The search then takes each input's lock. So it sees that input's end, or the end sees this.
  bool MarkSuspect() override { return !is_suspect_.Exchange<os::kRelaxed>(true); }

  // WhenAll chooses the first failure, and WhenAny the first success or else the last input. Where
  // an end calls for more than can be done under a lock, the input is counted only after that.
  FollowUpKind OnInputEnded(Ticket& ticket) override {
    auto& input = static_cast<ResultTicket&>(ticket);
    const bool is_chosen = (input.Outcome() == Status::kOk) == IsRace() && Choose(input);
    if (IsRace() && is_suspect_.LoadRelaxed() && chosen_.LoadRelaxed() == nullptr) {
      last_failure_.Store<os::kRelaxed>(&input);
      input.SetDependent(&review_);
      return FollowUpKind::kAfterJob;
    }
    bool follows = is_chosen && awaits_ != Awaits::kAll && TakeStep();
    if (!is_chosen || awaits_ != Awaits::kAllOrCancel) follows = Count(&input) || follows;
    return follows ? FollowUpKind::kAfterJob : FollowUpKind::kNone;
  }

  bool CallsBack() const override {
    return IsRace() ? unheard_.LoadRelaxed() != 0 : MustCancel() && unheard_.LoadRelaxed() > 1;
  }

  Dependent* Proceed() override {
    if (MustCancel()) {
      if (!IsCancelled()) CancelUnfinished(inputs_);
      has_cancelled_ = true;
      if (!Count(nullptr)) return nullptr;
    }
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
      if (chosen == this) ThrowCycle(cycle_);
      if (status == Status::kOk) CancelTheRestAndCombine(inputs, chosen);
    } catch (...) {
      status = Status::kFailed;
      error = std::current_exception();
    }
    inputs.clear();  // This reports the exceptions that are not passed on.
    return EndWithoutJob(status, std::move(error));
  }

 private:
  // Gets the Proceed for each failed input of a suspect WhenAny, on several threads at once.
  class Review final : public Dependent {
   public:
    explicit Review(JoinTicket& race) : race_(race) {}

    FollowUpKind OnInputEnded(Ticket& /*input*/) override { return FollowUpKind::kNone; }
    Ticket* WaitingTicket() override { return &race_; }
    Dependent* Proceed() override {
      JoinTicket* const race = &race_;
      const bool follows = race->FailIfInCycle();
      return race->Count(nullptr) || follows ? race : nullptr;
    }

   private:
    JoinTicket& race_;
  };

  bool IsComposed() const override { return true; }

  bool Choose(ResultTicket& input) {
    ResultTicket* none = nullptr;
    return chosen_.CompareExchange<os::kRelaxed>(none, &input);
  }

  // Two steps must both be over before Proceed: attaching to all the inputs, and the decision.
  // Returns true to the second.
  bool TakeStep() { return steps_left_.Subtract(1) == 1; }

  // Counts an input, which is null if that was put off. Returns whether the caller must proceed.
  // Only the last input to be counted may touch this object afterwards, unless it must proceed.
  bool Count(ResultTicket* input) {
    if (unheard_.Subtract(1) != 1) return false;
    const Pinned last_use = std::move(until_all_heard_);
    if (!IsRace()) return has_cancelled_ || TakeStep();
    return Choose(input != nullptr ? *input : *last_failure_.LoadRelaxed()) && TakeStep();
  }

  // A WhenAny that no input can end chooses itself. Returns whether the caller must proceed.
  bool FailIfInCycle() {
    const Cycle cycle = FindCycleBelowRace(*this);
    if (cycle == Cycle::kNone || !Choose(*this)) return false;
    cycle_ = cycle;
    return TakeStep();
  }

  bool MustCancel() const {
    return awaits_ == Awaits::kAllOrCancel && chosen_.LoadRelaxed() != nullptr && !has_cancelled_;
  }

  // Whoever cancelled it cancels its inputs in a loop. To do so here would recurse in a deep tree.
  bool IsCancelled() const {
    const EngineLock lock(engine());
    return is_cancelled_;
  }

  static void CancelUnfinished(const std::vector<Receipt>& inputs) {
    for (const Receipt& input : inputs) {
      if (!input.ticket()->Ended()) CancelTicket(*input.ticket());
    }
  }

  void CancelTheRestAndCombine(const std::vector<Receipt>& inputs, const ResultTicket* winner) {
    std::size_t index = 0;
    if (winner != nullptr) {
      CancelUnfinished(inputs);
      while (inputs[index].ticket() != winner) ++index;
    }
    combine_(inputs, index, result());
  }

  const Awaits awaits_;
  const Combine combine_;
  os::Atomic<std::uint32_t> steps_left_{2};
  os::Atomic<bool> is_suspect_;
  // The lock guards the first. The second is set before the first failure is counted.
  bool is_cancelled_ = false;
  bool has_cancelled_ = false;
  Cycle cycle_ = Cycle::kNone;
  os::Atomic<std::size_t> unheard_;
  os::Atomic<ResultTicket*> chosen_;
  os::Atomic<ResultTicket*> last_failure_;
  Review review_{*this};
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
  Receipt receipt;
  JoblessTicket::Make<JoinTicket>(receipt, *engine, type, {home, most_urgent.value_or(0)}, awaits,
                                  combine)
      .Start(std::move(inputs));
  return receipt;
}

}  // namespace jobpool::detail
