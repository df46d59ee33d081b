// Finally and Flatten: futures with no job, which pass on the outcome of another.
#include <jobpool/detail/continuation.hpp>
#include <jobpool/detail/relay.hpp>

#include "engine/cancel.hpp"
#include "engine/context.hpp"
#include "engine/cycle.hpp"
#include "engine/engine_lock.hpp"
#include "engine/inputs.hpp"
#include "engine/pinned.hpp"
#include "results/jobless_ticket.hpp"

#include <exception>
#include <memory>
#include <optional>
#include <utility>

namespace jobpool::detail {
namespace {

class Relay : public JoblessTicket, public Dependent {
 public:
  Relay(Engine& engine, const JobType& type, const Heritage& heritage, MoveValue move) noexcept
      : JoblessTicket(engine, type, heritage), move_(move) {}

  FollowUpKind OnInputEnded(Ticket& /*input*/) final { return FollowUpKind::kAfterJob; }
  Ticket* WaitingTicket() final { return this; }

 protected:
  void Await(ResultTicket& input) {
    until_ended_ = Pinned(*this);
    if (!input.Attach(*this)) ProceedAll(this);
  }

  // Ends as `from` did, or else with `error` if there is one. BeginEndWithoutJob must come first.
  Dependent* EndAs(Receipt from, std::exception_ptr error) {
    const Pinned keep = std::move(until_ended_);
    ResultTicket& input = *from.ticket();
    Status status = error != nullptr ? Status::kFailed : input.Outcome();
    if (error == nullptr) error = input.TakeError();
    try {
      if (status == Status::kOk) move_(result(), input.result());
    } catch (...) {
      status = Status::kFailed;
      error = std::current_exception();
    }
    from = {};
    return EndWithoutJob(status, std::move(error));
  }

 private:
  bool IsComposed() const final { return true; }

  const MoveValue move_;
  Pinned until_ended_;
};

// The function is called by a continuation if possible, so that it has a worker and keeps to the
// lane. This awaits that, and makes the call itself if the continuation is refused or dropped.
class FinallyTicket final : public Relay {
 public:
  using Relay::Relay;

  void Start(Receipt& input, std::unique_ptr<Cleanup> cleanup) {
    Context context = ContextOfPusher(engine()).value_or(nullptr);
    Receipt for_job = input;
    input_ = input;
    cleanup_ = std::move(cleanup);
    try {
      job_ = WithOffer<void>([this] { Call(); },
                             [&](const Offer& offer) {
                               return Continue(for_job, {}, offer, Runs::kLast, NoPushOptions());
                             });
    } catch (...) {
      input_ = {};
      cleanup_ = nullptr;
      throw;
    }
    input = {};
    context_ = std::move(context);
    Await(*job_.ticket());
  }

  Ticket* Input(std::size_t index) const override {
    if (index != 0 || !job_.Valid()) return nullptr;
    return is_cancelled_ ? input_.ticket() : job_.ticket();
  }
  // It drops its own job and then stands for its input, so that CancelTicket answers for that.
  std::optional<bool> Cancel() override {
    Engine& pool = engine();
    pool.AssertHeld();
    if (job_.Valid() && &job_.ticket()->engine() == &pool && !std::exchange(is_cancelled_, true)) {
      CancelJob(pool, *job_.ticket());
    }
    return std::nullopt;
  }
  bool CallsBack() const override { return cleanup_ != nullptr; }

  Dependent* Proceed() override {
    Receipt job;
    {
      const EngineLock lock(engine());
      job = std::move(job_);
      if (!lock.InForkedChild()) BeginEndWithoutJob();
    }
    // It is the function's if the job ran, and otherwise the input's.
    std::exception_ptr error = job.ticket()->TakeError();
    std::exception_ptr thrown = cleanup_ == nullptr ? std::exchange(error, nullptr) : nullptr;
    Context context = std::move(context_);
    try {
      if (cleanup_ != nullptr) CallWithoutJob(std::move(context));
    } catch (...) {
      thrown = std::current_exception();
    }
    context = nullptr;
    if (input_.ticket()->Outcome() == Status::kOk) {
      error = std::move(thrown);
    } else if (thrown != nullptr) {
      engine().Report(std::move(thrown));
    }
    return EndAs(std::move(input_), std::move(error));
  }

 private:
  void Call() { std::exchange(cleanup_, nullptr)->Call(input_.ticket()->Outcome()); }

  // Outside the pool the thread keeps its own context, as the hooks may be gone (P6).
  void CallWithoutJob(Context context) {
    std::optional<ContextScope> scope;
    if (engine().config().has_context && Inside::Of(engine().identity())) {
      scope.emplace(engine(), std::move(context));
    }
    Call();
  }

  Receipt input_;
  std::unique_ptr<Cleanup> cleanup_;
  Context context_;
  // The pool's lock guards these, once the ticket has been started.
  Receipt job_;
  bool is_cancelled_ = false;
};

// It awaits the outer future, and then the one that is its value.
class FlattenTicket final : public Relay {
 public:
  using InnerOf = Receipt& (*)(void* value);

  FlattenTicket(Engine& engine, const JobType& type, const Heritage& heritage, MoveValue move,
                InnerOf inner_of) noexcept
      : Relay(engine, type, heritage, move), inner_of_(inner_of) {}

  void Start(Receipt outer) {
    input_ = std::move(outer);
    // A waiter is woken for a change in a suspended ticket, and may have to run the inner job.
    MarkCompleting(&engine().identity().CallingThread());
    MarkSuspended();
    Await(*input_.ticket());
  }

  Ticket* Input(std::size_t index) const override { return index == 0 ? input_.ticket() : nullptr; }
  // It is passed on only once, because the inner future may be in a cycle that is not yet found.
  std::optional<bool> Cancel() override {
    return std::exchange(is_cancelled_, true) ? std::optional(false) : std::nullopt;
  }
  bool CallsBack() const override { return must_cancel_inner_; }

  Dependent* Proceed() override {
    std::exception_ptr error;
    try {
      const bool has_inner = inner_of_ != nullptr && input_.ticket()->Outcome() == Status::kOk;
      if (has_inner) TakeInner();
      // To cancel is a step of its own, so that the thread which may not call back can stop short.
      if (has_inner && must_cancel_inner_) return this;
      if ((has_inner || must_cancel_inner_) && AwaitInner()) return nullptr;
    } catch (...) {
      error = std::current_exception();
    }
    Receipt input;
    {
      const EngineLock lock(engine());
      input = std::move(input_);
      if (!lock.InForkedChild()) BeginEndWithoutJob();
    }
    return EndAs(std::move(input), std::move(error));
  }

 private:
  void TakeInner() {
    Engine& pool = engine();
    Receipt other = std::move(std::exchange(inner_of_, nullptr)(input_.ticket()->result()));
    static_cast<void>(other.Unread());
    const EngineLock lock(pool);
    std::swap(input_, other);
    must_cancel_inner_ = is_cancelled_;
    if (!lock.InForkedChild()) pool.schedule().watches().Fire(*this);
  }

  // Returns false if the inner future has ended. Otherwise another thread may end this at any time.
  bool AwaitInner() {
    ResultTicket& inner = *input_.ticket();
    const Pinned keep_self(*this);
    const Pinned keep_inner(inner);
    if (std::exchange(must_cancel_inner_, false)) CancelTicket(inner);
    if (!inner.Attach(*this)) return false;
    // A task may be awaiting this already, and the inner job may need that task to end.
    const bool may_wait = inner.MayAwaitOthers() || inner.conditions() != nullptr;
    const Cycle cycle = may_wait ? FindCycle(*this, inner) : Cycle::kNone;
    if (cycle != Cycle::kNone && inner.Detach()) ThrowCycle(cycle);
    return true;
  }

  // It is null once the inner future has been taken.
  InnerOf inner_of_;
  bool must_cancel_inner_ = false;
  // These are written under the pool's lock.
  Receipt input_;
  bool is_cancelled_ = false;
};

}  // namespace

Receipt AddCleanup(Receipt& input, const JobType& type, MoveValue move,
                   std::unique_ptr<Cleanup> cleanup) {
  const ResultTicket& ticket = input.Unread();
  Receipt future;
  JoblessTicket::Make<FinallyTicket>(future, ticket.engine(), type, Heritage::Of(ticket), move)
      .Start(input, std::move(cleanup));
  return future;
}

Receipt FollowInner(Receipt& input, const JobType& type, MoveValue move,
                    Receipt& (*inner_of)(void* value)) {
  const ResultTicket& ticket = input.Unread();
  Receipt future;
  JoblessTicket::Make<FlattenTicket>(future, ticket.engine(), type, Heritage::Of(ticket), move,
                                     inner_of)
      .Start(std::move(input));
  return future;
}

}  // namespace jobpool::detail
