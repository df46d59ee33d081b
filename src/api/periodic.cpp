// Every. Each tick pushes one job, and that job's end sets the next tick.
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/periodic.hpp>
#include <os/clock.hpp>
#include <os/stop.hpp>

#include "engine/cancel.hpp"
#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"
#include "engine/pending_push.hpp"
#include "engine/wait.hpp"
#include "policy/delay_rule.hpp"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <utility>

namespace jobpool {
namespace detail {

// The pool's lock guards it. Its Periodic owns it, unless a run has destroyed that.
class PeriodicState final : public RefCounted, private Tick {
 public:
  PeriodicState(Target target, os::Duration period, std::unique_ptr<Attachment> function,
                const Offer& run, const PushOptions& options)
      : target_(target),
        engine_(*target.engine),
        period_(period),
        function_(std::move(function)),
        offer_(run),
        label_(options.label),
        options_{.start_by = options.start_by,
                 .priority = options.priority,
                 .key = options.key,
                 .time_limit = options.time_limit,
                 .label = label_,
                 .cost = options.cost,
                 .finish_by = options.finish_by},
        context_(ContextOfPusher(engine_)) {}

  void Start(const PushOptions& options) {
    const PoolClock& clock = engine_.pool_clock();
    const os::Time now = clock.Now();
    const Deadline start = options.start_after.value_or(Deadline(period_));
    os::Time first = clock.From(start, now);
    // A tick that is less than a period ago is only late, and is still made.
    if (first < now && now - first >= period_) first = NextTick(first, period_, now);
    if (const std::optional<Due> due = clock.DueOf(start, now))
      first_time_of_day_ = due->time_of_day;
    if (os::CanStop(options.stop)) {
      const auto cancel = [](void* self) { static_cast<PeriodicState*>(self)->Cancel(); };
      on_stop_.emplace(options.stop, cancel, this);
    }
    const EngineLock lock(engine_);
    if (lock.InForkedChild()) return;
    if (!cancelled_ && (!context_ || engine_.lifecycle().IsClosed(lane()))) {
      const Error error(Status::kClosed, "a periodic job will never run");
      return engine_.ReportUnderLock(std::make_exception_ptr(error));
    }
    SetTick(first_time_of_day_ != os::WallTime::max() ? NextLookAtTimeOfDay() : first);
  }

  void Cancel() {
    const Ref<PeriodicState> keep(*this);  // Ending the run lets the owner destroy the Periodic.
    const EngineLock lock(engine_);
    if (lock.InForkedChild()) return;
    cancelled_ = true;
    engine_.timers().Unset(*this);
    if (run_ != nullptr) CancelJob(engine_, *run_);
  }

  // The owner's last call. It gives up the owner's reference.
  void Finish() noexcept {
    Cancel();
    {
      const EngineLock lock(engine_);
      if (lock.InForkedChild()) return;
      if (run_ != nullptr) {
        // It cannot wait for the run that it is called from, nor for one that needs its caller.
        RunEnds goal(*this);
        orphaned_ = !Wait(engine_, goal, os::kNever).reached && run_ != nullptr;
        if (orphaned_) return;
      }
    }
    Dispose();
  }

 private:
  class RunEnds final : public ListGoal {
   public:
    explicit RunEnds(PeriodicState& periodic)
        : ListGoal(Kind::kJobs, periodic.waiters_), periodic_(periodic) {}

   private:
    Ticket* First() override { return periodic_.run_; }

    PeriodicState& periodic_;
  };

  class RunTicket final : public Ticket {
   public:
    RunTicket(Engine& engine, const JobType& type, PeriodicState& periodic) noexcept
        : Ticket(engine, type), periodic_(periodic) {
      MarkAwaited();
    }

    void FollowUp() override { periodic_.Dispose(); }

   private:
    FollowUpKind OnEnded(Status /*status*/) override {
      return periodic_.RunEnded() ? FollowUpKind::kAsPartOfJob : FollowUpKind::kNone;
    }

    PeriodicState& periodic_;
  };

  LaneState& lane() const { return engine_.LaneOrOwn(target_.target().lane); }

  void SetTick(os::Time when) REQUIRES(engine_) {
    if (cancelled_ || engine_.lifecycle().IsClosed(lane())) return;
    engine_.timers().Set(*this, when);
  }
  // It counts the ticks that have gone by since the last, and that one too unless it `made_a_run`.
  void SetNextTick(bool made_a_run) REQUIRES(engine_) {
    const os::Time when = NextTick(at, period_, engine_.pool_clock().Now());
    if (cancelled_ || when == os::kNever || engine_.lifecycle().IsClosed(lane())) return;
    const auto skipped = static_cast<std::uint64_t>((when - at) / period_) - (made_a_run ? 1 : 0);
    engine_.backlog().Count(&Counters::skipped_ticks, lane(), skipped);
    SetTick(when);
  }

  // The steady clock may stand still while the machine is suspended, so a first tick at a time of
  // day is approached in steps.
  os::Time NextLookAtTimeOfDay() const {
    return os::Now() + std::min(first_time_of_day_ - os::WallClockNow(), tuning::kLookAtTimeOfDay);
  }

  // The run is a copy of a pointer, so accepting it runs no user code and keeps the lock. There
  // is at most one, so it needs no room.
  void Ring() noexcept override {
    engine_.AssertHeld();
    if (first_time_of_day_ != os::WallTime::max()) {
      if (os::WallClockNow() < first_time_of_day_) return SetTick(NextLookAtTimeOfDay());
      at =
          os::Now() - (os::WallClockNow() - std::exchange(first_time_of_day_, os::WallTime::max()));
    }
    try {
      PendingPush push(target_.target(), options_, WhenFull::kOverflow);
      push.UseContext(context_.value_or(nullptr));
      Ticket& run = push.MakeTicket<RunTicket>(*offer_.type, *this);
      if (push.FindRoom() != Status::kOk) return SetNextTick(false);
      push.Accept(offer_);
      run_ = &run;
    } catch (const std::bad_alloc&) {
      SetNextTick(false);
    }
  }

  // Returns whether Dispose must follow.
  bool RunEnded() {
    engine_.AssertHeld();
    run_ = nullptr;
    waiters_.WakeAll(engine_.effects());
    SetNextTick(true);
    return orphaned_;
  }

  void Dispose() noexcept {
    on_stop_.reset();
    function_ = nullptr;
    context_.reset();
    DropRef();
  }

  const PoolHandle target_;
  Engine& engine_;
  const os::Duration period_;
  std::unique_ptr<Attachment> function_;
  const Offer offer_;
  const std::string label_;
  const PushOptions options_;
  // That of the call to Every.
  std::optional<Context> context_;
  std::optional<os::StopCallback> on_stop_;
  // It is set until the first tick, if the user gave that as a time of day.
  os::WallTime first_time_of_day_ = os::WallTime::max();
  // The run that is queued or running.
  Ticket* run_ = nullptr;
  bool cancelled_ = false;
  // The Periodic was destroyed by a job that its run needs, so that run's end disposes of this
  // object.
  bool orphaned_ = false;
  WaitList waiters_;
};

void CheckPeriod(std::chrono::nanoseconds period, const PushOptions& options) {
  if (period.count() <= 0)
    Reject("period", std::to_string(period.count()) + " ns", "must be positive");
  Check(options);
}

PeriodicState* StartTicking(Target target, std::chrono::nanoseconds period,
                            std::unique_ptr<Attachment> function, const Offer& run,
                            const PushOptions& options) {
  auto* const state = new PeriodicState(target, period, std::move(function), run, options);
  state->Start(options);
  return state;
}

}  // namespace detail

Periodic::~Periodic() {
  if (state_ != nullptr) state_->Finish();
}

void Periodic::Cancel() {
  if (state_ != nullptr) state_->Cancel();
}

}  // namespace jobpool
