// What the tests of the owners share.
#pragma once

#include <doctest/doctest.h>

#include "base/effects.hpp"
#include "engine/engine.hpp"

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace jobpool::detail {

using Sleepers = std::vector<const Sleeper*>;

// A moment on a clock that the tests do not read.
inline os::Time Second(int count) { return os::Time() + std::chrono::seconds(count); }

struct Recording {
  // The effects that were recorded since the last call.
  Effects::Set Recorded() {
    Effects::Set recorded = 0;
    for (Effects::Set effect = 1; effect != 0; effect <<= 1U) {
      if (effects.Has(effect)) recorded |= effect;
    }
    effects.Clear();
    return recorded;
  }
  // Whether all of these are among the effects that were recorded since the last call.
  bool RecordedAll(Effects::Set wanted) { return (Recorded() & wanted) == wanted; }
  // The threads that a commit would wake now, in order.
  Sleepers Woken() {
    Sleepers woken;
    while (const Sleeper* const sleeper = effects.PopSleeper()) woken.push_back(sleeper);
    return woken;
  }

  Effects effects;
};

// Stands for a thread that sleeps on a list.
struct Listener {
  explicit Listener(WaitList& list) : entry(sleeper, list) { sleeper.asleep = true; }

  // Returns whether it was woken, and goes back to sleep.
  bool Heard(Recording& recording) {
    const bool heard = recording.Woken() == Sleepers{&sleeper};
    sleeper.asleep = true;
    return heard;
  }

  Sleeper sleeper;
  WaitList::Entry entry;
};

// Makes tickets with no job in them. They belong to an engine that is never opened.
class TicketMaker {
 public:
  Ref<Ticket> Make(Placement placement = {}) {
    return engine_->MakeTicket<Ticket>(ThisThread(), placement, kResultType<void>);
  }

 private:
  Options options_{.workers = 1};
  const Ref<Engine> engine_ = Ref<Engine>::Adopt(new Engine(options_, nullptr));
};

struct JobSpec {
  int priority = 0;
  std::optional<std::uint64_t> key{};
  std::optional<os::Time> due{};
};

// A backlog, with the steps that the engine takes around its calls.
class WithBacklog : public Recording {
 public:
  explicit WithBacklog(std::size_t own_capacity = 4) : backlog(effects, own_capacity, 2) {}
  ~WithBacklog() {
    for (const Ref<Ticket>& ticket : tickets_) {
      if (ticket->stage() == Ticket::Stage::kQueued) Drop(*ticket);
    }
    for (TakenJob job; backlog.WithdrawOldest(job);) {
    }
    while (LaneState* const lane = schedule.PopChangedLane()) schedule.Release(*lane);
    for (const Ref<LaneState>& lane : lanes_) schedule.Release(*lane);
  }
  WithBacklog(const WithBacklog&) = delete;
  WithBacklog& operator=(const WithBacklog&) = delete;

  LaneState& NewLane(const LaneOptions& options = {}) {
    LaneState& lane = *lanes_.emplace_back(Ref<LaneState>::Adopt(new LaneState(options)));
    schedule.Retain(lane);
    return lane;
  }

  // Adds a ticket to the job queue.
  Ticket& Queue() {
    Ticket& ticket = *tickets_.emplace_back(maker.Make());
    backlog.Add(Ref<Ticket>(ticket), {});
    return ticket;
  }
  // Adds a ticket to the schedule.
  Ticket& Queue(LaneState& lane, const JobSpec& spec = {}) {
    Ticket& ticket = *tickets_.emplace_back(maker.Make({&lane, spec.key.has_value()}));
    ticket.conditions()->priority = lane.PriorityOf(spec.priority);
    schedule.Prepare(*ticket.conditions(), spec.key, spec.due.has_value());
    backlog.Add(Ref<Ticket>(ticket), {}, spec.due ? std::optional(Due{*spec.due}) : std::nullopt);
    return ticket;
  }

  void End(TakenJob& job) {
    if (job.turn.lane != nullptr) schedule.EndTurn(job.turn, std::chrono::milliseconds(1));
    backlog.Finish(job.ticket.get(), job.verdict);
  }
  void Drop(Ticket& ticket) {
    TakenJob job;
    backlog.Withdraw(ticket, job);
    job.verdict = Status::kCancelled;
    End(job);
  }

  TicketMaker maker;
  Backlog backlog;
  Schedule& schedule = backlog.schedule();
  LaneState& own = schedule.own_lane();

 private:
  std::vector<Ref<LaneState>> lanes_;
  std::vector<Ref<Ticket>> tickets_;
};

}  // namespace jobpool::detail
