// What JobQueue's methods do.
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/job_queue.hpp>
#include <os/compiler.hpp>

#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"
#include "engine/pending_push.hpp"
#include "engine/quick_push.hpp"
#include "engine/stats.hpp"

#include <exception>
#include <span>
#include <stdexcept>

namespace jobpool {
namespace detail {
namespace {

// Whether the job can go straight into the queue, if there is room.
bool IsPlain(Target target, const Offer& offer) {
  return target.lane == nullptr && offer.constructs_under_lock && offer.type->fits_inline;
}
bool IsPlain(Target target, const Offer& offer, const PushOptions& options) {
  return offer.constructs_under_lock && !NeedsTicket(target, *offer.type, options);
}

JOBPOOL_NOINLINE JOBPOOL_FLATTEN bool TryPost(Engine& engine, ThreadState& thread,
                                              const Offer& offer, Acceptance acceptance,
                                              bool would_wait_for_ever) {
  Outbox* const outbox = engine.OutboxOf(thread);
  return outbox != nullptr &&
         outbox->Post(thread, {offer, acceptance, &engine.LaneOrOwn(nullptr), would_wait_for_ever});
}

// In another copy of the library the thread's state is not the worker's, and counts as an
// outsider's. A worker that has the lock to itself gains nothing from an outbox for plain jobs.
bool AdmitPlainJob(Engine& engine, const Offer& offer, Acceptance acceptance,
                   bool would_wait_for_ever) {
  ThreadState& thread = ThisThread();
  if (thread.outbox != 0 && TryPost(engine, thread, offer, acceptance, would_wait_for_ever))
    return true;
  const EngineLock lock(engine);
  const bool is_worker = thread.pool == &engine.identity();
  const auto add = [&]() NO_THREAD_SAFETY_ANALYSIS {
    engine.backlog().Add(offer, acceptance);
    return true;
  };
  if (lock.InForkedChild() || !engine.TryAccept(is_worker, would_wait_for_ever, add)) return false;
  if (is_worker && would_wait_for_ever &&
      (engine.workers().counts().busy > 1 || lease_limits.eager)) {
    engine.leases().OpenOutbox(thread);
  }
  return true;
}

bool AdmitPlainJob(Engine& engine, const Offer& offer, bool would_wait_for_ever) {
  const auto push = [](Acceptance acceptance, Engine* to, const Offer* job, bool waits) {
    return AdmitPlainJob(*to, *job, acceptance, waits);
  };
  return TryPush({&engine}, push, &engine, &offer, would_wait_for_ever);
}

JOBPOOL_NOINLINE JOBPOOL_FLATTEN bool AdmitQuickly(Target target, const Offer& offer,
                                                   const PushOptions* options,
                                                   bool would_wait_for_ever) {
  const auto try_push = [](Acceptance acceptance, Target to, const Offer* job,
                           const PushOptions* given, bool waits) {
    QuickPush<Ticket> push(to, *job, given, acceptance);
    const auto accepts = [](auto... /*number*/) { return true; };
    return push.TryPost(waits, nullptr, accepts) || push.TryAccept(waits, accepts);
  };
  return TryPush(target, try_push, target, &offer, options, would_wait_for_ever);
}

JOBPOOL_NOINLINE Status AdmitSlowly(Target target, const Offer& offer, const PushOptions& options,
                                    WhenFull when_full) {
  Engine& engine = *target.engine;
  PendingPush push(target, options, when_full);
  push.Prepare(*offer.type);
  const EngineLock lock(engine);
  return lock.InForkedChild() ? Status::kClosed : push.Admit(offer);
}

JOBPOOL_NOINLINE Status AdmitWithTicket(Target target, const Offer& offer, WhenFull when_full) {
  const bool is_accepted =
      SuitsQuickPush(offer) && AdmitQuickly(target, offer, nullptr, when_full == WhenFull::kWait);
  return is_accepted ? Status::kOk : AdmitSlowly(target, offer, kNoOptions.options, when_full);
}

}  // namespace

void ThrowEmptyJob() { throw std::invalid_argument("jobpool: the job is empty or null"); }

// The commonest push has this function to itself, and so needs few registers.
JOBPOOL_FLATTEN Status Admit(Target target, const Offer& offer, WhenFull when_full) {
  if (!IsPlain(target, offer)) [[unlikely]] {
    return AdmitWithTicket(target, offer, when_full);
  }
  Engine& engine = *target.engine;
  if (AdmitPlainJob(engine, offer, when_full == WhenFull::kWait)) [[likely]] {
    return Status::kOk;
  }
  return AdmitSlowly({&engine}, offer, kNoOptions.options, when_full);
}

JOBPOOL_FLATTEN Status Admit(Target target, const Offer& offer, const PushOptions& options,
                             WhenFull when_full) {
  const bool would_wait_for_ever = when_full == WhenFull::kWait && options.wait.IsNever();
  if (IsPlain(target, offer, options)
          ? AdmitPlainJob(*target.engine, offer, would_wait_for_ever)
          : SuitsQuickPush(offer) && SuitsQuickPush(options) &&
                AdmitQuickly(target, offer, &options, would_wait_for_ever)) {
    return Status::kOk;
  }
  return AdmitSlowly(target, offer, options, when_full);
}

PushManyResult AdmitAll(Target target, Offer each, Offers& offers, const PushOptions& options) {
  PushManyResult result;
  Engine& engine = *target.engine;
  const PoolHandle keep(target);  // An early job may destroy the Pool or the Lane.
  const bool plain = IsPlain(target, each, options) && !engine.config().has_context &&
                     !engine.LaneOrOwn(nullptr).needs_extras;
  try {
    PendingPush push(target, options, WhenFull::kWait);
    push.WaitUntil();  // This fixes one deadline for all the jobs.
    for (std::span<void* const> sources; !sources.empty() || !(sources = offers.Next()).empty();) {
      push.Prepare(*each.type);
      each.source = sources.front();
      const EngineLock lock(engine);
      result.status = lock.InForkedChild() ? Status::kClosed : push.Admit(each);
      if (result.status != Status::kOk) break;
      const std::size_t pushed = 1 + (plain ? engine.TryAcceptEach(each, sources.subspan(1)) : 0);
      result.accepted += pushed;
      sources = sources.subspan(pushed);
    }
  } catch (...) {
    result.status = Status::kFailed;
    result.error = std::current_exception();
    if (result.error == nullptr) throw;  // The thread is being ended.
  }
  return result;
}

}  // namespace detail

std::size_t JobQueue::Size() const { return detail::StatsOf(target_).queued; }
std::size_t JobQueue::Capacity() const { return target_.engine->LaneOrOwn(target_.lane).capacity; }

}  // namespace jobpool
