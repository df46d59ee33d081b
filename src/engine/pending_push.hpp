// A call of Push, Submit or Queue whose job has not yet been accepted or refused.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/job_queue.hpp>
#include <jobpool/status.hpp>
#include <os/clock.hpp>
#include <os/compiler.hpp>

#include "base/ref.hpp"
#include "engine/context.hpp"
#include "engine/engine.hpp"
#include "job/ticket.hpp"
#include "state/admission.hpp"

#include <concepts>
#include <optional>
#include <utility>

namespace jobpool::detail {

// Whether any of these decides when the job may start, or must be watched while it runs.
inline bool HasConditions(const PushOptions& options) {
  return options.priority != 0 || options.key || options.start_after ||
         !options.start_by.IsNever() || !options.time_limit.IsNever() || !options.label.empty() ||
         options.cost != 0 || !options.finish_by.IsNever();
}

// Whether a job cannot be a plain one: it is too large, or these must be kept with it.
inline bool NeedsTicket(Target target, const JobType& type, const PushOptions& options) {
  return !type.fits_inline || target.lane != nullptr || HasConditions(options) ||
         os::CanStop(options.stop);
}

// It is never destroyed, because a global pool may be used until the process has ended.
union NoOptions {
  JOBPOOL_EARLY_CONSTRUCTOR NoOptions() : options() {}
  ~NoOptions() {}  // NOLINT(modernize-use-equals-default): that would be deleted.
  PushOptions options;
};
JOBPOOL_HIDDEN extern const NoOptions kNoOptions;

// Throws std::invalid_argument, which names the field.
void Check(const PushOptions& options);

// Make it before taking the lock, so that it is destroyed after the lock is let go.
class PendingPush {
 public:
  PendingPush(Target target, const PushOptions& options, WhenFull when_full)
      : engine_(*target.engine),
        lane_(engine_.LaneOrOwn(target.lane)),
        options_(options),
        when_full_(when_full),
        has_conditions_(target.lane != nullptr || lane_.needs_extras ||
                        (&options != &kNoOptions.options && HasConditions(options))),
        pusher_(lane_) {
    if (has_conditions_) ReadConditions();
  }
  ~PendingPush() { ForgetTicket(); }
  PendingPush(const PendingPush&) = delete;
  PendingPush& operator=(const PendingPush&) = delete;

  // --- Before the lock is taken ---

  // Says that the job is a continuation, and is to be held until its input has ended.
  void HoldForInput() { has_conditions_ = pusher_.awaits_input = true; }
  // Says that the job is the library's own, so that a lane's rate neither counts nor delays it.
  void ExemptFromRate() { gate_ = kPauseOnly; }

  // Gives the job that context, and not the calling thread's. It throws std::bad_alloc.
  void UseContext(Context context) { context_.Use(engine_, std::move(context)); }
  // Gives the job Conditions though it has none, so that a waiter can watch its steps.
  void KeepInSchedule() { has_conditions_ = true; }
  // Makes the ticket in which the next job will live. This object owns it until that is accepted.
  template <std::derived_from<Ticket> T, class... Args>
  T& MakeTicket(const JobType& type, Args&&... args) {
    if (engine_.config().has_context) CaptureContext();
    const bool waits_in_lane = has_conditions_ || type.ComesBack();
    auto made = engine_.MakeTicket<T>(
        engine_.identity().CallingThread(),
        {waits_in_lane ? &lane_ : nullptr, options_.key.has_value(), options_.cost}, type,
        std::forward<Args>(args)...);
    T& ticket = *made;
    ForgetTicket();
    ticket_ = Ref<Ticket>::Adopt(made.Leak());
    if (waits_in_lane) WriteConditions();
    return ticket;
  }
  // Makes an ordinary ticket, if a job of this type needs one.
  void Prepare(const JobType& type);
  // From here on, another thread may cancel the ticket through PushOptions::stop.
  void ListenForStop() {
    if (os::CanStop(options_.stop)) LinkStop();
  }

  // Whether this is a push from inside the pool with no deadline. To block it could deadlock the
  // pool, so it is accepted past the bound, and while the pool drains (P7).
  bool Unbounded() const;
  // When to stop waiting. The first call fixes it.
  os::Time WaitUntil();
  // What to say once that time has passed.
  Status TimedOut() const {
    const PoolClock& clock = engine_.pool_clock();
    const bool has_expired =
        clock.IsForTests() ? clock.HasPassed(start_by_) : wait_until_ == start_by_;
    return has_expired ? Status::kExpired : Status::kFull;
  }

  // --- The rest needs the lock. ---

  // Waits for room as the options allow, and then accepts the job or counts the refusal.
  Status Admit(const Offer& offer);

  // The steps of Admit, for a feature with a condition of its own. If FindRoom says kOk, the place
  // is the caller's for as long as it keeps the lock.
  Status FindRoom();
  // Takes the job from its caller, or throws with nothing accepted.
  void Accept(const Offer& offer);
  Status Refuse(Status reason);
  // Why the push must be refused however long it waits, or kOk.
  Status Refusal() const;
  bool MustWaitForRoom();
  // Call this before any wait. Returns where to sleep, so that cancelling the ticket wakes this
  // thread.
  Sleeper& BeginWaiting();

 private:
  void CaptureContext();
  void ReadConditions();
  void WriteConditions();
  void LinkStop();
  // The destructor of the Pool or the Lane may be what ends a wait.
  void KeepTargetAlive();
  void ForgetTicket() {
    if (ticket_.get() != nullptr) ticket_->StopListening();
  }

  Need need() const { return {lane_, options_.cost, pusher_.key, pusher_.priority}; }
  bool PassesBounds() const { return when_full_ == WhenFull::kOverflow || Unbounded(); }
  bool LacksPlace() REQUIRES(engine_);
  bool LacksQuota() REQUIRES(engine_);
  bool MayBlock() const REQUIRES(engine_);
  bool HasTimedOut();
  Status MakeOrAwaitRoom() REQUIRES(engine_);
  Status FindPlace() REQUIRES(engine_);
  Status AwaitQuota(QuotaRequest& request) REQUIRES(engine_);
  Status AwaitRoom() REQUIRES(engine_);
  template <std::invocable UserCode>
  void WithPlaceReserved(UserCode user_code) REQUIRES(engine_);
  void MoveIntoQueue(const Offer& offer) REQUIRES(engine_);
  void MoveIntoSchedule(const Offer& offer) REQUIRES(engine_);
  void CatchMissedCancel(Ticket* ticket) REQUIRES(engine_);

  Engine& engine_;
  LaneState& lane_;
  const PushOptions& options_;
  const WhenFull when_full_;
  bool has_conditions_;
  bool overflows_ = false;
  // It has no context for that reason. See ContextOfPusher.
  bool found_drained_ = false;
  Gate gate_ = kRateAndPause;
  // The earlier of `start_by` and `finish_by`, and the second.
  os::Time start_by_ = os::kNever;
  os::Time finish_by_ = os::kNever;
  std::optional<Due> due_;
  std::optional<os::Time> wait_until_;
  Pusher pusher_;
  Ref<Engine> keep_;
  Ref<LaneState> keep_lane_;
  PushContext context_;
  Ref<Ticket> ticket_;  // Null once the queue has it.
};

}  // namespace jobpool::detail
