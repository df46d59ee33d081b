#include "dispatcher.hpp"

#include <os/lock.hpp>

#include "job_end.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace jobpool::detail {
namespace {

using namespace std::chrono_literals;

constexpr os::Duration kRetryStartAfter = 10ms;
// Wake-ups are sent on unlocking, and the first workers should not wait for the last.
constexpr std::size_t kPairsPerLock = 8;

// Whether a job waits that the dispatcher could find a worker for.
bool HasBacklog(const Core& core) REQUIRES(core.mutex) {
  return core.HasWork() && (!core.channel.Empty() || core.crew.MayGrow());
}

}  // namespace

void Dispatcher::Run() {
  const os::Lock lock(core_.mutex);
  while (core_.phase == Phase::kOpening) core_.mutex.Wait(core_.dispatcher_parker);
  for (AdvancePhase(); core_.phase != Phase::kStopping || core_.crew.threads() != 0;
       AdvancePhase()) {
    Look();
    if (!Pair() && !Retire() && !Grow() && !Tidy()) Sleep();
  }
  Tidy();
  core_.watched = false;
  core_.expiry_timed = false;
  core_.start_failed = false;
  core_.phase = Phase::kStopped;
  core_.wait_group.Close(core_.mutex);
  core_.phase_waiters.Notify(core_.mutex);
}

void Dispatcher::AdvancePhase() {
  if (core_.crew.starting() != 0) return;
  const bool open = core_.phase == Phase::kOpen;
  if (opening_ != nullptr && (!open || core_.crew.threads() >= core_.Floor())) {
    std::exchange(opening_, nullptr)->over = true;
    core_.phase_waiters.Notify(core_.mutex);
  }
  if (!open && core_.Idle() && core_.reserved == 0) core_.phase = Phase::kStopping;
}

void Dispatcher::Look() {
  if (!os::HasPassed(pacer_.NextLook()) || wanted_ != 0) return;
  const os::Time now = os::Now();
  const std::uint64_t taken = Taken();
  core_.flood.EndIfStale();
  if (now >= retry_at_) core_.start_failed = false;
  if (!HasBacklog(core_) && !pacer_.LookAgain(taken)) return pacer_.Rest();
  // While a searcher, or over a quarter of the busy workers, has yet to get a CPU, more would get
  // none.
  if (HasBacklog(core_) && core_.crew.searching() == 0 &&
      4 * core_.crew.arriving() <= core_.crew.busy()) {
    wanted_ = pacer_.Look(now, taken, core_.crew.busy());
  }
  pacer_.Watch(now, taken);
}

// Oldest job, newest free worker.
bool Dispatcher::Pair() {
  std::size_t paired = 0;
  for (; wanted_ != 0 && paired < kPairsPerLock && core_.HasWork() && !core_.channel.Empty();
       --wanted_, ++paired) {
    core_.channel.SendJob(core_.mutex, TakeJob(core_));
    core_.crew.Pair();
    ++paired_;
    ++core_.counters.dispatched;
  }
  if (paired == 0) return false;
  const os::Unlocked send_wake_ups(core_.mutex);
  return true;
}

// The stop handshake: one worker is sent stop, and the next only once that one has acknowledged.
// The dispatcher goes on with its other duties meanwhile, as on_worker_stop may need them.
bool Dispatcher::Retire() {
  std::unique_ptr<Worker> gone;
  if (const Mailbox* acknowledged = core_.channel.TakeAcknowledgement()) {
    if (acknowledged == stopping_) stopping_ = nullptr;
    gone = roster_.Remove(acknowledged->index);
  }
  if (os::HasPassed(NextRetirement())) stopping_ = &core_.channel.SendStop(core_.mutex);
  if (gone == nullptr) return false;
  {
    const os::Unlocked unlocked(core_.mutex);
    gone = nullptr;
  }
  core_.crew.Join();
  return true;
}

// When the oldest free worker is due to be sent stop.
os::Time Dispatcher::NextRetirement() const {
  if (stopping_ != nullptr || core_.channel.Empty()) return os::kNever;
  if (core_.phase == Phase::kStopping || roster_.Size() > core_.crew.limit()) return {};
  if (!core_.config.IdleWorkersRetire() || roster_.Size() <= core_.Floor()) {
    return os::kNever;
  }
  return Deadline(core_.config.idle_timeout).From(core_.channel.OldestFreeSince());
}

bool Dispatcher::Grow() {
  const bool below_floor =
      core_.phase == Phase::kOpen && !core_.start_failed && core_.crew.threads() < core_.Floor();
  if (!core_.CanUseNewWorker()) wanted_ = 0;
  if (!below_floor && wanted_ == 0 && !core_.NeedsNewWorkerNow()) return false;
  if (wanted_ != 0) --wanted_;
  StartWorker();
  return true;
}

void Dispatcher::StartWorker() {
  core_.crew.BeginStart();
  std::exception_ptr error;
  try {
    const os::Unlocked unlocked(core_.mutex);
    roster_.Start(core_);
    failure_reported_ = false;
    return;
  } catch (...) {
    error = std::current_exception();
  }
  core_.crew.FailStart();
  SurviveFailedStart(std::move(error));
}

// P11.
void Dispatcher::SurviveFailedStart(std::exception_ptr error) {
  core_.start_failed = true;
  retry_at_ = os::Now() + kRetryStartAfter;
  if (opening_ != nullptr && opening_->error == nullptr) {
    opening_->error = std::move(error);
    core_.Close();
  } else if (!std::exchange(failure_reported_, true)) {
    const os::Unlocked unlocked(core_.mutex);
    core_.hooks.Error(error);
  }
  if (core_.crew.threads() != 0) return;
  // Jobs that come meanwhile get a try of their own.
  for (std::size_t left = core_.queue.Size(); left != 0 && core_.HasWork(); --left) {
    EndAside(core_, core_.queue.Pop(), Status::kNoThread);
  }
}

// P10. A worker does this on its way to rest, but none comes by once the last job was dropped, or
// has ended its thread.
bool Dispatcher::Tidy() {
  if (!core_.queue.Oversized() || core_.crew.busy() + core_.crew.searching() != 0) return false;
  core_.ShrinkQueue();
  return true;
}

void Dispatcher::Sleep() {
  if (pacer_.NextLook() == os::kNever && HasBacklog(core_)) pacer_.Watch(os::Now(), Taken());
  const os::Time retirement = NextRetirement();
  core_.watched = pacer_.NextLook() != os::kNever;
  core_.expiry_timed = retirement != os::kNever;
  core_.mutex.Wait(core_.dispatcher_parker, std::min(pacer_.NextLook(), retirement));
}

}  // namespace jobpool::detail
