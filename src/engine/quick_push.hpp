// The short way for a push that has few options and finds room. PendingPush does any other.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/job_queue.hpp>
#include <os/compiler.hpp>
#include <os/stop.hpp>

#include "base/ref.hpp"
#include "engine/context.hpp"
#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"
#include "job/due.hpp"
#include "job/thread_state.hpp"
#include "job/ticket.hpp"

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>

namespace jobpool::detail {

// Whether the job can be moved under a lock, and its ticket needs nothing but its own memory.
inline bool SuitsQuickPush(const Offer& offer) {
  return offer.constructs_under_lock && !offer.type->takes_token && !offer.type->ComesBack();
}
inline bool SuitsQuickPush(const PushOptions& options) {
  return options.start_by.IsNever() && options.finish_by.IsNever() && options.label.empty() &&
         !os::CanStop(options.stop);
}

template <class... Args, std::predicate<Acceptance, Args...> Push>
JOBPOOL_NOINLINE JOBPOOL_FLATTEN bool TryNotedPush(Target target, Push push, Args... args) {
  Engine& engine = *target.engine;
  if (engine.LaneOrOwn(target.lane).needs_extras) return false;
  PushContext context;
  if (!context.Capture(engine) || !push(context.AcceptNow(engine), args...)) return false;
  context.HandOver();
  return true;
}

// Calls `push` with what the pool notes of each job, and returns whether that was accepted. What
// `push` captured would have to be stored before the test, so it gets `args` instead.
template <class... Args, std::predicate<Acceptance, Args...> Push>
bool TryPush(Target target, Push push, Args... args) {
  if (target.engine->config().notes_jobs) [[unlikely]] {
    return TryNotedPush(target, push, args...);
  }
  return push(Acceptance(), args...);
}

// One push of a job that needs a ticket. It reads only the priority, the key, the cost and the
// delay of its options.
template <std::derived_from<Ticket> T>
class QuickPush {
 public:
  template <class... Args>
  QuickPush(Target target, const Offer& offer, const PushOptions* options, Acceptance acceptance,
            Args&&... args)
      : engine_(*target.engine),
        thread_(engine_.identity().CallingThread()),
        offer_(offer),
        options_(options),
        acceptance_(acceptance),
        lane_(target.lane != nullptr ||
                      (options != nullptr && (options->priority != 0 || options->key ||
                                              options->start_after || options->cost != 0))
                  ? &engine_.LaneOrOwn(target.lane)
                  : nullptr),
        ticket_(engine_.MakeTicket<T>(thread_, Place(), *offer.type, std::forward<Args>(args)...)) {
    if (lane_ != nullptr) {
      ticket_->conditions()->priority =
          lane_->PriorityOf(options != nullptr ? options->priority : 0);
    }
  }

  T& ticket() const { return *ticket_; }
  ThreadState& thread() const { return thread_; }

  // These two return false, with the job untouched, if it takes more to accept it. They call
  // `accepts` last of all, under a lock. It may refuse the job, and otherwise must see to whatever
  // else has to be done before another thread can reach the ticket.

  // It gives `accepts` the post's number.
  template <std::predicate<std::uint64_t> Accepts>
  bool TryPost(bool would_wait_for_ever, const TicketGroup* group, Accepts accepts) {
    Outbox* const outbox = engine_.OutboxOf(thread_);
    if (outbox == nullptr || IsDelayed()) return false;
    const Outbox::Request request{offer_, acceptance_, &engine_.LaneOrOwn(lane_),
                                  would_wait_for_ever, Key()};
    if (!outbox->Post(thread_, request, *ticket_, group, accepts)) return false;
    ticket_.Leak();
    return true;
  }

  template <std::predicate Accepts>
  bool TryAccept(bool would_wait_for_ever, Accepts accepts) NO_THREAD_SAFETY_ANALYSIS {
    if (IsDelayed()) {
      if (const std::optional<Due> due =
              engine_.pool_clock().DueOf(*options_->start_after, engine_.pool_clock().Now()))
        return TrySchedule(accepts, due);
    }
    if (lane_ != nullptr) return TrySchedule(accepts, kAtOnce);
    const EngineLock lock(engine_);
    if (lock.InForkedChild()) return false;
    const auto add = [&]() NO_THREAD_SAFETY_ANALYSIS {
      if (!accepts()) return false;
      offer_.construct(ticket_->job(), offer_.source);
      engine_.backlog().Add(Ref<Ticket>::Adopt(ticket_.Leak()), acceptance_);
      return true;
    };
    const bool is_worker = thread_.pool == &engine_.identity();
    if (!engine_.TryAccept(is_worker, would_wait_for_ever, add)) return false;
    if (is_worker && would_wait_for_ever) engine_.leases().OpenOutbox(thread_);
    return true;
  }

 private:
  static constexpr std::optional<Due> kAtOnce{};

  Placement Place() const {
    if (lane_ == nullptr || options_ == nullptr) return {lane_};
    return {lane_, options_->key.has_value(), options_->cost};
  }
  bool IsDelayed() const { return options_ != nullptr && options_->start_after; }
  std::uint64_t Key() const { return options_ != nullptr ? options_->key.value_or(0) : 0; }

  // If it throws, that is before `accepts` is called.
  template <std::predicate Accepts>
  bool TrySchedule(Accepts accepts, const std::optional<Due>& due) {
    if (lane_->needs_extras) return false;
    const EngineLock lock(engine_);
    if (lock.InForkedChild()) return false;
    Conditions& job = *ticket_->conditions();
    engine_.leases().CollectPosts();
    if (!engine_.lifecycle().IsOpen() || lane_->life.closed() ||
        !engine_.admission().HasPlace(*lane_, job.priority, engine_.backlog().queue().Size())) {
      return false;
    }
    const bool may_be_bound = job.has_cost != 0 || lane_->limits != nullptr;
    if (may_be_bound && options_ != nullptr &&
        !engine_.admission().quotas().Fit({*lane_, options_->cost, options_->key, job.priority})) {
      return false;
    }
    if (job.keyed != 0) engine_.schedule().ReserveKey();
    if (due) engine_.schedule().ReserveDelay(job);
    if (!accepts()) {
      engine_.schedule().UnreserveDelay(job);
      return false;
    }
    engine_.schedule().PrepareReserved(job, Key());
    offer_.construct(ticket_->job(), offer_.source);
    engine_.backlog().Add(Ref<Ticket>::Adopt(ticket_.Leak()), acceptance_, due);
    if (engine_.workers().AreMany() && !due) engine_.leases().OpenWindow(thread_, *lane_, job);
    return true;
  }

  Engine& engine_;
  ThreadState& thread_;
  const Offer& offer_;
  const PushOptions* const options_;
  const Acceptance acceptance_;
  LaneState* const lane_;
  Ref<T> ticket_;
};

}  // namespace jobpool::detail
