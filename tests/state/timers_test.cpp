#include "state/timers.hpp"

#include "fixtures.hpp"

namespace jobpool::detail {
namespace {

struct SilentTick final : Tick {
  void Ring() noexcept override {}
};

struct WithTimers : Recording {
  using State = JobAlarm::State;

  Timers timers{effects};
  JobAlarm early;
  JobAlarm late;
};

TEST_CASE_FIXTURE(WithTimers, "Alarms ring in the order of their times, and never early") {
  CHECK(timers.Next(false) == os::kNever);
  timers.Set(late, Second(2), State::kSet);
  timers.Set(early, Second(1), State::kSet);
  CHECK(Recorded() == Effects::kTimer);
  CHECK(timers.Next(false) == Second(1));
  CHECK(timers.PopDue(Second(0), false) == nullptr);
  CHECK(timers.PopDue(Second(2), false) == &early);
  CHECK(early.state == State::kOff);
  CHECK(timers.PopDue(Second(2), false) == &late);
  CHECK(timers.Next(false) == os::kNever);
}

TEST_CASE_FIXTURE(WithTimers, "An alarm that is set for a pause rings only in one") {
  timers.Set(early, Second(1), State::kSetWhilePaused);
  CHECK(timers.Next(false) == os::kNever);
  CHECK(timers.PopDue(Second(5), false) == nullptr);
  CHECK(timers.Next(true) == Second(1));
  CHECK(timers.PopDue(Second(5), true) == &early);
}

TEST_CASE_FIXTURE(WithTimers, "An alarm can be unset in any state, which wakes nobody") {
  JobAlarm overrun;
  timers.Set(early, Second(1), State::kSet);
  timers.Set(late, Second(2), State::kSetWhilePaused);
  timers.AddOverrun(overrun);
  effects.Clear();
  for (JobAlarm* const each : {&early, &late, &overrun, &early}) timers.Unset(*each);
  CHECK(timers.Next(true) == os::kNever);
  CHECK_FALSE(timers.HasChores());
  CHECK(Recorded() == 0);
}

TEST_CASE_FIXTURE(WithTimers, "The dispatcher is woken only for a time before its own") {
  timers.SetWatchedUntil(Second(5));
  timers.Rearm(Second(5));
  CHECK(Recorded() == 0);
  timers.Rearm(Second(3));
  CHECK(Recorded() == Effects::kDispatcher);
  timers.Rearm(Second(4));
  CHECK(Recorded() == 0);
}

TEST_CASE_FIXTURE(WithTimers, "Ticks come due in order, unless they are unset") {
  SilentTick first;
  SilentTick unset;
  SilentTick last;
  timers.Set(last, Second(3));
  timers.Set(unset, Second(2));
  timers.Set(first, Second(1));
  CHECK(Recorded() == Effects::kTimer);
  CHECK(timers.Next(false) == Second(1));
  timers.Unset(unset);
  timers.Unset(unset);
  CHECK(timers.PopDueTick(Second(2)) == &first);
  CHECK(timers.PopDueTick(Second(2)) == nullptr);
  CHECK(timers.PopDueTick(os::kNever) == &last);
  CHECK(timers.PopDueTick(os::kNever) == nullptr);
}

TEST_CASE_FIXTURE(WithTimers, "Each kind of chore wakes the chore thread, and is done once") {
  TicketMaker maker;
  Listener chore_thread(timers.idle_chore_threads());

  timers.AddOverrun(early);
  CHECK(chore_thread.Heard(*this));
  CHECK(timers.HasChores());
  CHECK(timers.PopOverrun() == &early);
  CHECK(timers.PopOverrun() == nullptr);

  TakenJob expired;
  expired.ticket = maker.Make();
  expired.verdict = Status::kExpired;
  const Ticket* const ticket = expired.ticket.get();
  timers.AddDrop(std::move(expired));
  CHECK(chore_thread.Heard(*this));
  CHECK(timers.HasChores());
  TakenJob popped;
  CHECK(timers.PopDrop(popped));
  CHECK(popped.ticket.get() == ticket);
  CHECK(popped.verdict == Status::kExpired);
  CHECK_FALSE(timers.HasChores());
}

}  // namespace
}  // namespace jobpool::detail
