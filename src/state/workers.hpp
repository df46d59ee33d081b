// A pool's workers: how many are in each state, the worker channel, and who waits for idleness.
#pragma once

#include <os/clock.hpp>

#include "base/effects.hpp"
#include "base/list.hpp"
#include "base/wait_list.hpp"
#include "job/taken_job.hpp"
#include "policy/lease_limits.hpp"
#include "policy/spin_budget.hpp"
#include "policy/wake_rule.hpp"
#include "policy/worker_counts.hpp"
#include "queue/worker_channel.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// policy/worker_counts.hpp shows how a worker goes from state to state.
class Workers {
 public:
  using Message = Mailbox::Message;

  struct Settings {
    std::size_t limit = 1;
    std::size_t cpus = 1;
    // So many start without being needed, if the limit allows, and never retire for idleness.
    std::size_t floor = SIZE_MAX;
    bool idle_ones_retire = false;
  };

  Workers(Effects& effects, const Settings& settings);

  const WorkerCounts& counts() const { return counts_; }
  bool BelowLimit() const { return counts_.busy < counts_.limit; }
  std::size_t Floor() const { return std::min(floor_, counts_.limit); }
  // The input of the wake rule, given how much work is `waiting`.
  Demand DemandFor(std::size_t waiting) const {
    return {.waiting = waiting,
            .useful_workers = useful_,
            .watched = backlog_watched_,
            .start_failed = start_failed_};
  }
  // Whether work that waits will soon get a worker that is not busy now.
  bool AnyToSpare() const {
    return BelowLimit() && (counts_.free + counts_.searching + counts_.starting != 0 ||
                            (counts_.MayGrow() && !start_failed_));
  }
  // Whether some workers are waking up, or all the free ones are asleep.
  bool AnyIsSlowToCome() const {
    return counts_.searching != 0 || (counts_.free != 0 && !channel_.MayHaveSpinner());
  }
  const List<WorkerState>& live() const { return live_; }
  std::size_t index_bound() const { return index_bound_; }
  void SetLimit(std::size_t limit);

  // --- Slots ---

  // The pool must be below its limit.
  Slot Acquire() {
    ++counts_.busy;
    effects_.Add(Effects::kWork | Effects::kWorkerBusy);
    return Slot(Slot::Kind::kWorker);
  }
  Slot AcquireInline() {
    ++inline_slots_;
    return Slot(Slot::Kind::kInline);
  }
  void Release(Slot slot) {
    slot.on_worker() ? --counts_.busy : --inline_slots_;
    effects_.Add(Effects::kRoom);
  }
  // A thief gives up its slot without the lock, through the ForkBoard. This counts such slots.
  void ReleaseThieves(std::uint32_t count) {
    if (count == 0) return;
    counts_.busy -= count;
    effects_.Add(Effects::kRoom);
  }
  std::uint32_t inline_slots() const { return inline_slots_; }
  bool NoSlotIsOut() const { return counts_.busy == 0 && inline_slots_ == 0; }
  // The commit wakes these once no slot is out and no job is queued.
  WaitList& idle_waiters() { return idle_waiters_; }

  // --- A worker's steps ---

  // Its thread has begun to run.
  void Arrive(Mailbox& mailbox);
  // Its on_worker_start has returned.
  void FinishStart();
  // It has nothing to do, and will wait for a message. Its deque must not be announced.
  void Register(Mailbox& mailbox, bool spins, bool pool_is_stopping);
  Message Receive(Mailbox& mailbox);
  void AcknowledgeStop(Mailbox& mailbox);

  // --- The dispatcher's steps ---

  void BeginStart(std::size_t index);
  void FailStart();
  void AllowStarts() { start_failed_ = false; }
  // These four need a free worker. The first gives it a job that has a worker's slot.
  void Pair(TakenJob job);
  void SendToSearch() {
    --counts_.free;
    ++counts_.searching;
    channel_.Send(effects_, channel_.Newest(), Message::kSearch);
  }
  os::Time OldestFreeSince() const { return channel_.Oldest().free_since; }
  const Mailbox& SendStopToOldest();
  const Mailbox* TakeAcknowledgement() { return channel_.TakeAcknowledgement(); }
  void CountJoined() { --counts_.threads; }
  bool retirement_timed() const { return retirement_timed_; }
  // Says for what the dispatcher has a timer, so that it is not woken for those things.
  void SetDispatcherTimers(bool for_backlog, bool for_retirement) {
    // An outbox may be open only because the dispatcher was watching.
    if (backlog_watched_ && !for_backlog) effects_.Add(Effects::kWork);
    backlog_watched_ = for_backlog;
    retirement_timed_ = for_retirement;
  }

  // Work that was taken out of the order of the queue still shows that the workers are not stuck.
  void CountUnqueuedWork() { ++unqueued_work_; }
  std::uint64_t unqueued_work() const { return unqueued_work_; }

  // --- Callers that help (Options::callers_help) ---

  // Takes a free or searching worker out of service until it is registered again, or returns null.
  Mailbox* Lend();
  // A caller that has waited once is likely to push some more and wait again. While it is expected
  // a CPU is left for it, so that it does not find every worker awake and competing with it.
  void ExpectCaller(bool expected) {
    const std::uint32_t useful = expected ? std::max(cpus_, 2U) - 1 : cpus_;
    if (useful == useful_) return;
    if (useful > useful_) effects_.Add(Effects::kWork);
    useful_ = useful;
  }

  // --- Spinning ---

  // As the rule of that name, for the calling thread and `others`. It cannot tell how many workers
  // still spin, and counts one.
  bool IsCrowded(std::size_t others) const {
    return detail::IsCrowded(counts_, 1 + others + (channel_.MayHaveSpinner() ? 1 : 0), cpus_);
  }
  // Whether so many are busy, each on a CPU of its own, that they could keep pushers from the lock.
  bool AreMany() const { return lease_limits.eager || (counts_.busy > 2 && counts_.busy <= cpus_); }
  SpinBudget& worker_spin() { return worker_spin_; }
  SpinBudget& pusher_spin() { return pusher_spin_; }
  SpinBudget& waiter_spin() { return waiter_spin_; }

  // False if the wake rule would wake nobody, however much work is waiting.
  bool MayNeedAnother() const {
    if (counts_.busy + counts_.searching >= counts_.limit) return false;
    if (channel_.MayHaveSpinner()) return true;
    return counts_.busy + counts_.searching < useful_ ||
           (counts_.searching == 0 && !backlog_watched_);
  }
  // For the commit: applies the wake rule.
  void SendFor(std::size_t waiting) {
    if (waiting <= counts_.searching) return;
    if (effects_.Has(Effects::kWorkerBusy)) SendBehind(waiting);
    Demand demand = DemandFor(waiting);
    demand.has_spinner = channel_.HasSpinner();
    const Wake whom = WhomToWake(counts_, demand);
    if (whom == Wake::kFreeWorker) SendToSearch();
    if (whom != Wake::kDispatcher) return;
    backlog_watched_ = true;
    effects_.Add(Effects::kDispatcher);
  }

 private:
  void SendBehind(std::size_t waiting) {
    for (std::size_t left = WorkersToWakeBehind(counts_, DemandFor(waiting)); left != 0; --left) {
      SendToSearch();
    }
  }

  // These three share a cache line with the effects, and most of the channel is on the next.
  WorkerCounts counts_;
  Effects& effects_;
  std::uint64_t unqueued_work_ = 0;

  std::uint32_t inline_slots_ = 0;
  std::uint32_t useful_;
  const std::uint32_t cpus_;
  bool backlog_watched_ = false;
  bool retirement_timed_ = false;
  bool start_failed_ = false;
  const bool idle_ones_retire_;
  WorkerChannel channel_;
  WaitList idle_waiters_;
  SpinBudget worker_spin_;
  SpinBudget pusher_spin_;
  SpinBudget waiter_spin_;
  const std::size_t floor_;
  std::size_t index_bound_ = 0;
  List<WorkerState> live_;
};

}  // namespace jobpool::detail
