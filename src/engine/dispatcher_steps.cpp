// The changes that the dispatcher makes. threads/dispatcher.cpp decides when.
#include "base/check.hpp"
#include "engine/engine.hpp"
#include "engine/waking.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

void Engine::AdvancePhase() {
  queue_.CatchUp();
  if (workers_.starting != 0) return;
  const bool open = phase_ == Phase::kOpen;
  if (opening_ != nullptr && (!open || workers_.threads >= Floor())) {
    std::exchange(opening_, nullptr)->over = true;
    phase_waiters_.WakeAll(mutex_);
  }
  if (!open && Idle() && reserved_ == 0) phase_ = Phase::kStopping;
}

std::uint64_t Engine::MeasureProgress() {
  StopExpectingCaller();
  return JobsTaken() + steals_ - counters_.dispatched;
}

bool Engine::PairJobWithWorker() {
  if (workers_.free == 0) return false;
  Mailbox& mailbox = channel_.Newest();
  if (!TakeOldest(mailbox.job)) {
    // A fork is left where it is until the worker is awake, because its owner may want it back.
    if (!HasWork(workers_, demand()) || workers_.searching >= announced_count_) return false;
    WakeFreeWorker();
    return true;
  }
  --workers_.free;
  ++workers_.arriving;
  ++counters_.dispatched;
  channel_.Send(mutex_, mailbox, Mailbox::Message::kRun);
  CheckInvariants();
  return true;
}

const Mailbox& Engine::SendStopToOldest() {
  JOBPOOL_CHECK(workers_.free != 0);
  Mailbox& mailbox = channel_.Oldest();
  --workers_.free;
  channel_.Send(mutex_, mailbox, Mailbox::Message::kStop);
  return mailbox;
}

void Engine::WorkerJoined() {
  --workers_.threads;
  CheckInvariants();
}

void Engine::BeginWorkerStart(std::size_t index) {
  JOBPOOL_CHECK(workers_.MayGrow());
  ++workers_.threads;
  ++workers_.starting;
  ++workers_.arriving;
  index_bound_ = std::max(index_bound_, index + 1);
}

bool Engine::FailWorkerStart(const std::exception_ptr& error) {
  --workers_.threads;
  --workers_.starting;
  --workers_.arriving;
  start_failed_ = true;
  CheckInvariants();
  if (opening_ == nullptr || opening_->error != nullptr) return false;
  opening_->error = error;
  Close();
  return true;
}

void Engine::DropJobsIfNoWorker() {
  if (workers_.threads != 0) return;
  // Jobs that are pushed meanwhile are spared, and get a try of their own.
  for (std::size_t left = queue_.Size(); left != 0 && HasWork(workers_, demand()); --left) {
    DropOldest(Status::kNoThread);
  }
}

void Engine::ParkDispatcher(os::Time next_look, os::Time next_retirement) {
  backlog_watched_ = next_look != os::kNever;
  retirement_timed_ = next_retirement != os::kNever;
  JOBPOOL_CHECK(backlog_watched_ || !CanUseAnotherWorker(workers_, demand()));
  mutex_.Wait(dispatcher_parker_, std::min(next_look, next_retirement));
}

}  // namespace jobpool::detail
