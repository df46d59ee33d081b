// What JobQueue's methods do.
#include <jobpool/job_queue.hpp>

#include "engine/door.hpp"
#include "engine/engine.hpp"
#include "engine/pending_push.hpp"

#include <exception>
#include <span>
#include <stdexcept>

namespace jobpool {
namespace detail {
namespace {

// Whether the job can go straight into the queue, if there is room.
bool IsPlain(const Offer& offer, const PushOptions& options) {
  return offer.constructs_under_lock && !NeedsTicket(*offer.type, options);
}

[[gnu::noinline]] Status AdmitSlowly(Engine& engine, const Offer& offer, const PushOptions& options,
                                     WhenFull when_full) {
  PendingPush push(engine, options, when_full);
  push.Prepare(*offer.type);
  const Door door(engine);
  return door.InForkedChild() ? Status::kClosed : engine.Admit(push, offer);
}

}  // namespace

void ThrowEmptyJob() { throw std::invalid_argument("jobpool: the job is empty or null"); }

Status Admit(Engine& engine, const Offer& offer, const PushOptions& options, WhenFull when_full) {
  if (IsPlain(offer, options)) {
    const bool would_wait_for_ever = when_full == WhenFull::kWait && options.wait.IsNever();
    const Door door(engine);
    if (!door.InForkedChild() && engine.TryAccept(offer, would_wait_for_ever)) [[likely]] {
      return Status::kOk;
    }
  }
  return AdmitSlowly(engine, offer, options, when_full);
}

PushManyResult AdmitAll(Engine& engine, Offer each, Offers& offers, const PushOptions& options) {
  PushManyResult result;
  const Ref<Engine> keep(engine);  // An early job may destroy the Pool.
  PendingPush push(engine, options, WhenFull::kWait);
  push.WaitUntil();  // This fixes one deadline for all the jobs.
  const bool plain = IsPlain(each, options);
  try {
    for (std::span<void* const> sources; !sources.empty() || !(sources = offers.Next()).empty();) {
      push.Prepare(*each.type);
      each.source = sources.front();
      const Door door(engine);
      result.status = door.InForkedChild() ? Status::kClosed : engine.Admit(push, each);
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

std::size_t JobQueue::Size() const { return detail::StatsOf(*engine_).queued; }
std::size_t JobQueue::Capacity() const { return engine_->config().queue_capacity; }

}  // namespace jobpool
