#include "results/submit.hpp"

#include <os/compiler.hpp>

#include "engine/engine_lock.hpp"
#include "engine/helper.hpp"
#include "engine/pending_push.hpp"
#include "engine/quick_push.hpp"
#include "results/result_ticket.hpp"

namespace jobpool::detail {
namespace {

// The job is taken before the commit, so no worker is woken for it.
JOBPOOL_NOINLINE Status AdmitAndHelp(Engine& engine, PendingPush& push, const Offer& offer,
                                     Ticket& ticket) {
  Helper helper(engine, Helper::Role::kIfInsideOrCaller);
  const Status status = push.Admit(offer);
  if (status != Status::kOk || !helper.Helps()) return status;
  engine.AssertHeld();
  // It is not in the lineup yet, but workers may have taken slots of its lane there.
  engine.backlog().lineup().Reclaim(ticket);
  if (helper.ObstacleTo(ticket) == Obstacle::kNone) helper.Run(ticket);
  return status;
}

// Returns null if it takes more than a QuickPush.
ResultTicket* SubmitQuickly(Target target, const Offer& offer, const PushOptions* options) {
  const bool would_wait_for_ever = options == nullptr || options->wait.IsNever();
  ResultTicket* ticket = nullptr;
  const auto submit = [=, &offer, &ticket](Acceptance acceptance) {
    QuickPush<ResultTicket> push(target, offer, options, acceptance);
    ticket = &push.ticket();
    const auto accepts = [&push](auto... /*number*/) {
      push.ticket().BeginReading();
      return true;
    };
    return push.TryPost(would_wait_for_ever, nullptr, accepts) ||
           push.TryAccept(would_wait_for_ever, accepts);
  };
  return TryPush(target, submit) ? ticket : nullptr;
}

}  // namespace

JOBPOOL_FLATTEN Receipt AdmitWithReceipt(Target target, const Offer& offer,
                                         const PushOptions& options) {
  const bool suits = SuitsQuickPush(offer) && SuitsQuickPush(options);
  ResultTicket* const ticket = suits ? SubmitQuickly(target, offer, &options) : nullptr;
  return ticket != nullptr ? Receipt(ticket) : Submit(target, offer, options, Submitter::kGoesOn);
}

JOBPOOL_FLATTEN Receipt AdmitWithReceipt(Target target, const Offer& offer) {
  ResultTicket* const ticket =
      SuitsQuickPush(offer) ? SubmitQuickly(target, offer, nullptr) : nullptr;
  return ticket != nullptr ? Receipt(ticket)
                           : Submit(target, offer, kNoOptions.options, Submitter::kGoesOn);
}

JOBPOOL_NOINLINE JOBPOOL_FLATTEN Receipt Submit(Target target, const Offer& offer,
                                                const PushOptions& options, Submitter submitter) {
  Engine& engine = *target.engine;
  PendingPush push(target, options, WhenFull::kWait);
  ResultTicket& ticket = push.MakeTicket<ResultTicket>(*offer.type);
  ticket.BeginReading();
  Receipt receipt(&ticket);
  push.ListenForStop();
  const EngineLock lock(engine);
  const Status status = lock.InForkedChild() ? Status::kClosed
                        : submitter == Submitter::kWaitsAtOnce
                            ? AdmitAndHelp(engine, push, offer, ticket)
                            : push.Admit(offer);
  if (status != Status::kOk) ticket.EndRefused(status);
  return receipt;
}

}  // namespace jobpool::detail
