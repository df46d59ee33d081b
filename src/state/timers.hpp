// The times, other than a job's becoming due, at which the dispatcher must act, and the user code
// that those call for.
#pragma once

#include <os/clock.hpp>

#include "base/effects.hpp"
#include "base/list.hpp"
#include "base/tree.hpp"
#include "base/wait_list.hpp"
#include "job/controls.hpp"
#include "job/taken_job.hpp"

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <utility>

namespace jobpool::detail {

// A time at which some part of the library is called, as for the next run of a periodic job.
class Tick : public Alarm {
 public:
  // One for a limit cuts jobs short, which a TestClock needs to know.
  enum class Kind : std::uint8_t { kOther, kLimit };

  explicit Tick(Kind kind = Kind::kOther) : kind_(kind) {}

  // The dispatcher calls this under the lock, which it must not let go of. The tick is no longer
  // set.
  virtual void Ring() noexcept = 0;

 protected:
  ~Tick() = default;

 private:
  friend class Timers;

  const Kind kind_;
  bool is_set_ = false;
};

// Work for a chore thread, other than what a job's alarm calls for.
class Chore : public Link<Chore> {
 public:
  // It is called under the lock, which it may let go of. It may destroy this object.
  virtual void Do() noexcept = 0;

 protected:
  ~Chore() = default;

 private:
  friend class Timers;

  Slot slot_;
};

// A timer that is unset still wakes the dispatcher once, which is cheaper than telling it.
class Timers {
 public:
  using State = JobAlarm::State;

  explicit Timers(Effects& effects) : effects_(effects) {}

  os::Time Next(bool paused) const {
    return std::min({First(set_), First(ticks_), paused ? First(while_paused_) : os::kNever});
  }
  // Whether any of them would cut a job short, or is doing so.
  bool HasLimit() const {
    return !set_.Empty() || !while_paused_.Empty() || limit_ticks_ != 0 || HasChoresUnderWay();
  }
  // Says when the dispatcher will next look at the timers.
  void SetWatchedUntil(os::Time time) { watched_until_ = time; }
  // For the commit: has the dispatcher woken if `next` comes before that.
  void Rearm(os::Time next) {
    if (next >= watched_until_) return;
    watched_until_ = next;
    effects_.Add(Effects::kDispatcher);
  }

  // --- A job's alarm ---

  // `state` is kSet or kSetWhilePaused, and the alarm must be off.
  void Set(JobAlarm& alarm, os::Time at, State state) {
    alarm.at = at;
    alarm.state = state;
    (state == State::kSet ? set_ : while_paused_).Insert(alarm);
    effects_.Add(Effects::kTimer);
  }
  // This may be called in any state.
  void Unset(JobAlarm& alarm) {
    if (alarm.state == State::kSet) set_.Remove(alarm);
    if (alarm.state == State::kSetWhilePaused) while_paused_.Remove(alarm);
    if (alarm.state == State::kOverrun) overrun_.Remove(alarm);
    alarm.state = State::kOff;
  }
  // Unsets and returns an alarm whose time has come, or null.
  JobAlarm* PopDue(os::Time now, bool paused) {
    JobAlarm* due = First(set_) <= now ? set_.Front() : nullptr;
    if (due == nullptr && paused && First(while_paused_) <= now) due = while_paused_.Front();
    if (due != nullptr) Unset(*due);
    return due;
  }

  // --- Ticks ---

  void Set(Tick& tick, os::Time at) {
    tick.at = at;
    tick.is_set_ = true;
    ticks_.Insert(tick);
    if (tick.kind_ == Tick::Kind::kLimit) ++limit_ticks_;
    effects_.Add(Effects::kTimer);
  }
  void Unset(Tick& tick) {
    if (!std::exchange(tick.is_set_, false)) return;
    ticks_.Remove(tick);
    if (tick.kind_ == Tick::Kind::kLimit) --limit_ticks_;
  }
  // For a pool that closes. The ticks for limits go on while it drains.
  void UnsetOtherTicks() {
    for (Tick* next = ticks_.Front(); next != nullptr;) {
      Tick& tick = *std::exchange(next, ticks_.After(*next));
      if (tick.kind_ == Tick::Kind::kOther) Unset(tick);
    }
  }
  // Unsets and returns the first tick that is no later than `now`, or null.
  Tick* PopDueTick(os::Time now) {
    Tick* const due = !ticks_.Empty() && First(ticks_) <= now ? ticks_.Front() : nullptr;
    if (due != nullptr) Unset(*due);
    return due;
  }

  // --- Chores ---
  //
  // A chore is user code that a timer has called for: the drop of a job that has expired or is
  // shed, or the firing of a token. The dispatcher must not run those, so it has threads started
  // for them. They also drop a Then whose input has failed, and do what a promise's setter must
  // not.

  bool HasChores() const {
    return !expired_.Empty() || !shed_.Empty() || !skipped_.Empty() || !chores_.Empty() ||
           HasOverrun();
  }
  // The same, with those that have been taken and have not ended.
  bool HasChoresUnderWay() const { return HasChores() || chores_ended_ != chores_taken_; }
  bool HasOverrun() const { return !overrun_.Empty(); }
  std::uint64_t chores_taken() const { return chores_taken_; }
  std::uint64_t overruns_taken() const { return overruns_taken_; }
  // Its verdict is kExpired, kFull or kCancelled.
  void AddDrop(TakenJob job) {
    DropList& list = job.verdict == Status::kExpired ? expired_
                     : job.verdict == Status::kFull  ? shed_
                                                     : skipped_;
    list.Push(std::move(job.ticket), std::move(job.slot));
    WakeChoreThread();
  }
  // For a job that has passed its time limit.
  void AddOverrun(JobAlarm& alarm) {
    alarm.state = State::kOverrun;
    overrun_.PushBack(alarm);
    WakeChoreThread();
  }
  // `slot` keeps the pool from being idle until the chore is done.
  void AddChore(Chore& chore, Slot slot) {
    chore.slot_ = std::move(slot);
    chores_.PushBack(chore);
    WakeChoreThread();
    effects_.Add(Effects::kDispatcher);
  }
  // CountChoreEnded must follow each chore that these three give.
  bool PopDrop(TakenJob& job) {
    if (!expired_.Pop(job, Status::kExpired) && !shed_.Pop(job, Status::kFull) &&
        !skipped_.Pop(job, Status::kCancelled)) {
      return false;
    }
    ++chores_taken_;
    return true;
  }
  Chore* PopChore(Slot& slot) {
    Chore* const chore = chores_.PopFront();
    if (chore == nullptr) return nullptr;
    slot = std::move(chore->slot_);
    ++chores_taken_;
    return chore;
  }
  JobAlarm* PopOverrun() {
    JobAlarm* const alarm = overrun_.Front();
    if (alarm == nullptr) return nullptr;
    Unset(*alarm);
    ++chores_taken_;
    ++overruns_taken_;
    return alarm;
  }
  void CountChoreEnded() { ++chores_ended_; }

  // The chore threads that have nothing to do.
  WaitList& idle_chore_threads() { return idle_chore_threads_; }
  void WakeChoreThread() { idle_chore_threads_.WakeFirst(effects_); }

 private:
  template <std::derived_from<Alarm> T>
  static os::Time First(const Tree<T>& alarms) {
    return alarms.Empty() ? os::kNever : alarms.Front()->at;
  }

  Effects& effects_;
  os::Time watched_until_ = os::kNever;
  Tree<JobAlarm> set_;
  Tree<JobAlarm> while_paused_;
  Tree<Tick> ticks_;
  List<JobAlarm> overrun_;
  DropList expired_;
  DropList shed_;
  DropList skipped_;
  std::size_t limit_ticks_ = 0;
  List<Chore, Chore> chores_;
  std::uint64_t chores_taken_ = 0;
  std::uint64_t chores_ended_ = 0;
  std::uint64_t overruns_taken_ = 0;
  WaitList idle_chore_threads_;
};

}  // namespace jobpool::detail
