// SharedFuture. Its copies are readers of one ticket, and their threads wait for that directly.
// Each continuation or coroutine gets a future of its own, whose input is the shared ticket.
// Helping, cancelling and the search for cycles then work as they do for any chain.
#include <jobpool/shared_future.hpp>
#include <os/stop.hpp>

#include "engine/engine_lock.hpp"
#include "engine/inputs.hpp"
#include "engine/pinned.hpp"
#include "results/jobless_ticket.hpp"
#include "results/shared_failure.hpp"

#include <memory>
#include <new>
#include <optional>
#include <utility>

namespace jobpool::detail {
namespace {

class Followers;

// Its value is a Receipt for the shared ticket. It belongs to the same pool.
class Follower final : public JoblessTicket, public Dependent, public Link<Followers> {
 public:
  using JoblessTicket::JoblessTicket;

  void Start(Receipt shared, const std::stop_token& stop);

  Ticket* Input(std::size_t index) const override {
    return index == 0 ? shared_.ticket() : nullptr;
  }
  const void* SharedValue() override {
    return static_cast<Receipt*>(result())->ticket()->SharedValue();
  }
  std::optional<Ticket*> NextReaderOfInput() const override {
    if (!has_joined_) return std::nullopt;
    return shared_.ticket()->HasOutcome() ? nullptr : List<Follower, Followers>::After(*this);
  }
  bool NeedsEachInput() const override { return false; }
  // The shared future's other readers may.
  bool HearsOfDrop() const override { return true; }
  std::optional<bool> Cancel() override;

  // Followers hears of the end in its place.
  FollowUpKind OnInputEnded(Ticket& /*input*/) override { return FollowUpKind::kNone; }
  Ticket* WaitingTicket() override { return this; }
  Dependent* Proceed() override;

 private:
  bool IsComposed() const override { return true; }
  bool TryJoinOthers();

  // The pool's lock guards these. The last keeps it from Start until it has ended.
  Receipt shared_;
  bool has_joined_ = false;
  Pinned until_ended_;
};

// The shared ticket's one dependent, for as long as it has any followers. Once that has ended, only
// the thread that tells them touches this.
class Followers final : public Fanout {
 public:
  FollowUpKind OnInputEnded(Ticket& /*input*/) override { return FollowUpKind::kAfterJob; }
  Ticket* WaitingTicket() override { return list.Front(); }
  Dependent* Next() override {
    Follower* const next = list.PopFront();
    if (next == nullptr) delete this;
    return next;
  }

  List<Follower, Followers> list;
};

void Follower::Start(Receipt shared, const std::stop_token& stop) {
  if (os::CanStop(stop)) {
    const auto cancel = [](void* self) { CancelTicket(*static_cast<Follower*>(self)); };
    MakeControls().on_stop.emplace(stop, cancel, this);
  }
  bool waits = false;
  try {
    const EngineLock lock(engine());
    shared_ = std::move(shared);
    waits = !lock.InForkedChild() && TryJoinOthers();
    until_ended_ = Pinned(*this);
  } catch (...) {
    StopListening();
    shared_ = {};
    throw;
  }
  if (!waits) return ProceedAll(this);
  // The callback does nothing if it comes before the joining.
  if (os::CanStop(stop) && os::StopRequested(stop)) CancelTicket(*this);
}

// Returns false if the shared ticket has ended.
bool Follower::TryJoinOthers() {
  ResultTicket& shared = *shared_.ticket();
  if (shared.HasOutcome()) return false;
  if (shared.dependent() == nullptr) {
    auto first = std::make_unique<Followers>();
    if (!shared.TryAttach(*first)) return false;
    static_cast<void>(first.release());
  }
  static_cast<Followers*>(shared.dependent())->list.PushBack(*this);
  has_joined_ = true;
  return true;
}

Dependent* Follower::Proceed() {
  Pinned keep;
  Receipt shared;
  {
    const EngineLock lock(engine());
    keep = std::move(until_ended_);
    shared = std::move(shared_);
    has_joined_ = false;
    if (!lock.InForkedChild()) BeginEndWithoutJob();
  }
  StopListening();
  const Status status = shared.ticket()->Outcome();
  std::exception_ptr error = status == Status::kFailed ? MakeStandIn(shared) : nullptr;
  if (status == Status::kOk) ::new (result()) Receipt(std::move(shared));
  shared = {};
  return EndWithoutJob(status, std::move(error));
}

// The last reader cancels the job, and waits for it as any continuation does (P5). Another leaves.
std::optional<bool> Follower::Cancel() NO_THREAD_SAFETY_ANALYSIS {
  Engine& pool = engine();
  pool.AssertHeld();
  if (!has_joined_ || shared_.ticket()->HasOutcome()) return false;
  ResultTicket& shared = *shared_.ticket();
  if (!shared.LeaveUnlessLast()) return std::nullopt;
  shared_.Forget();
  has_joined_ = false;
  auto* const others = static_cast<Followers*>(shared.dependent());
  others->list.Remove(*this);
  if (others->list.Empty()) {
    shared.SetDependent(nullptr);
    delete others;
  }
  const Pinned keep = std::move(until_ended_);
  BeginEndWithoutJob();
  const EngineUnlock unlocked(pool);
  StopListening();
  ProceedAll(EndWithoutJob(Status::kCancelled, nullptr));
  return false;
}

}  // namespace

Receipt Follow(Receipt shared, const std::stop_token& stop) {
  ResultTicket& ticket = shared.Ticket();
  Receipt future;
  JoblessTicket::Make<Follower>(future, ticket.engine(), kResultType<Receipt>, Heritage::Of(ticket))
      .Start(std::move(shared), stop);
  return future;
}

const void* SharedValueOf(const Receipt& shared) { return shared.ticket()->SharedValue(); }

const void* ReadShared(const Receipt& shared) {
  const Status outcome = shared.Wait({});
  if (outcome == Status::kFailed) std::rethrow_exception(Unwrap(shared.ticket()->ReadError()));
  if (outcome != Status::kOk) throw Error(outcome);
  return SharedValueOf(shared);
}

}  // namespace jobpool::detail
