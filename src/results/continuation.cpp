// Then and Catch: a job that is held until its input has ended.
#include <jobpool/detail/continuation.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/pool.hpp>
#include <os/stop.hpp>

#include "engine/cancel.hpp"
#include "engine/engine_lock.hpp"
#include "engine/inputs.hpp"
#include "engine/pending_push.hpp"
#include "engine/timing.hpp"
#include "results/result_ticket.hpp"
#include "results/shared_failure.hpp"

#include <optional>
#include <tuple>
#include <utility>

namespace jobpool::detail {
namespace {

// Its job may be refused or dropped before the input has ended. That frees its place at once, but
// the future is ready only when both are over (P5).
class Continuation final : public ResultTicket, public Dependent {
 public:
  Continuation(Engine& engine, const JobType& type, Runs runs) noexcept
      : ResultTicket(engine, type), runs_after_failure_(runs != Runs::kAfterSuccess) {}

  // Pushes the job. It takes `input` over, unless it throws.
  void Start(PendingPush& push, const Offer& offer, Receipt& input) {
    Engine& pool = engine();
    ResultTicket& awaited = *input.ticket();
    const bool same_pool = &awaited.engine() == &pool;
    bool attached = false;
    {
      const EngineLock lock(pool);
      if (lock.InForkedChild()) return EndRefused(Status::kClosed);
      const Status status = push.Admit(offer);
      if (status != Status::kOk) missed_ = status;
      job_is_over_ = job_is_over_ || status != Status::kOk;
      input_ = std::move(input);
      attached = same_pool && awaited.TryAttach(*this);
      if (same_pool && !attached && !job_is_over_) return NoteInputEnded();
      // These references are the input's, until that has been heard of.
      AddRef();
      if (!same_pool) pool.AddRef();
    }
    if (!attached && (same_pool || !awaited.Attach(*this))) ProceedAll(this);
  }

  Ticket* Input(std::size_t index) const override {
    return index == 0 && !heard_ ? input_.ticket() : nullptr;
  }
  bool HearsOfDrop() const override { return runs_after_failure_ || ResultTicket::HearsOfDrop(); }
  Ticket* WaitingTicket() override { return this; }

  FollowUpKind OnInputEnded(Ticket& input) override {
    if (&input.engine() != &engine() || job_is_over_ || IsSkipped()) return FollowUpKind::kAfterJob;
    NoteInputEnded();
    DropRef();
    return FollowUpKind::kNone;
  }

  Dependent* Proceed() override {
    Engine& pool = engine();
    const bool same_pool = &input_.ticket()->engine() == &pool;
    const auto keep_pool = same_pool ? Ref<Engine>(pool) : Ref<Engine>::Adopt(&pool);
    const auto keep = Ref<Ticket>::Adopt(this);
    {
      const EngineLock lock(pool);
      if (lock.InForkedChild()) return nullptr;
      NoteInputEnded();
      if (!job_is_over_) return nullptr;
      BeginEndWithoutJob();
    }
    return EndAfterInput();
  }

  std::exception_ptr Deliver(Status status, std::exception_ptr error) override {
    if (status != Status::kOk && status != Status::kFailed) {
      if (const EngineLock lock(engine()); !heard_) {
        missed_ = status;
        return nullptr;
      }
      std::tie(status, error) = OutcomeAfter(status);
    }
    input_ = {};
    return ResultTicket::Deliver(status, std::move(error));
  }

  void DeliverSuccess() noexcept override {
    input_ = {};
    ResultTicket::DeliverSuccess();
  }

  void FollowUp() override { missed_ ? ProceedAll(EndAfterInput()) : ResultTicket::FollowUp(); }

 private:
  bool IsComposed() const override { return true; }

  FollowUpKind OnEnded(Status status) override {
    job_is_over_ = true;
    if (!missed_) return ResultTicket::OnEnded(status);
    if (!heard_) return FollowUpKind::kNone;
    BeginEndWithoutJob();
    return FollowUpKind::kAfterJob;
  }

  // The input must have ended.
  bool IsSkipped() const {
    return !runs_after_failure_ && input_.ticket()->Outcome() != Status::kOk;
  }

  void NoteInputEnded() {
    Engine& pool = engine();
    pool.AssertHeld();
    heard_ = true;
    if (stage() != Stage::kQueued) return;
    // A failure must not wait for a worker, as it may be what stops the jobs that keep them all
    // busy. Nor may this thread drop the job: it may hold a mutex that the destructor needs.
    if (IsSkipped()) return DropAsChore(pool, *this, Status::kCancelled);
    const bool has_failed = input_.ticket()->Outcome() != Status::kOk;
    // A job that only passes its input's value on calls nothing of the user's.
    if (runs_after_failure_ && !has_failed) conditions()->gate = kPauseOnly;
    pool.schedule().Lift(*conditions(), kForInput);
    const bool is_delayed = (conditions()->holds & kForTime) != 0;
    if (is_delayed && has_failed) pool.schedule().Lift(*conditions(), kForTime);
  }

  // The outcome of a job that never ran: the input's failure, or else `reason`.
  std::pair<Status, std::exception_ptr> OutcomeAfter(Status reason) {
    ResultTicket& input = *input_.ticket();
    return {input.Outcome() != Status::kOk ? input.Outcome() : reason, input.TakeError()};
  }

  Dependent* EndAfterInput() {
    auto [status, error] = OutcomeAfter(*missed_);
    input_ = {};
    return EndWithoutJob(status, std::move(error));
  }

  const bool runs_after_failure_;
  // The pool's lock guards the rest, except that `input_` is let go without it once `heard_` is
  // set.
  bool heard_ = false;
  bool job_is_over_ = false;
  // Why the job never ran, if that was settled before the input was heard of.
  std::optional<Status> missed_;
  Receipt input_;
};

}  // namespace

const PushOptions& NoPushOptions() { return kNoOptions.options; }

Receipt Continue(Receipt& input, Target target, const Offer& offer, Runs runs,
                 const PushOptions& options) {
  const ResultTicket& awaited = input.Unread();
  if (target.engine == nullptr) target = awaited.Home();
  if (target.engine == nullptr) target.engine = &PoolAccess::EngineOf(DefaultPool());
  PushOptions own = options;
  own.wait = {};
  if (own.priority == 0) own.priority = awaited.OwnPriority();
  Receipt receipt;
  PendingPush push(target, own, WhenFull::kOverflow);
  push.HoldForInput();
  if (runs == Runs::kLast) push.ExemptFromRate();
  Continuation& ticket = push.MakeTicket<Continuation>(*offer.type, runs);
  ticket.BeginReading();
  receipt = Receipt(&ticket);
  push.ListenForStop();
  ticket.Start(push, offer, input);
  // A token that fired before the ticket had its input has not cancelled that.
  if (os::CanStop(own.stop) && os::StopRequested(own.stop)) CancelTicket(ticket);
  return receipt;
}

void* ValueOf(ResultTicket& input) { return input.result(); }

std::exception_ptr TakeFailureOf(ResultTicket& input) {
  const Status outcome = input.Outcome();
  if (outcome == Status::kOk) return nullptr;
  if (outcome != Status::kFailed) return std::make_exception_ptr(Error(outcome));
  return input.MayAwaitOthers() ? Unwrap(input.TakeError()) : input.TakeError();
}

}  // namespace jobpool::detail
