#include "engine.hpp"

#include <os/lock.hpp>

#include "cancel.hpp"

#include <exception>

namespace jobpool::detail {

void Engine::Open() {
  Opening opening;
  const os::Lock lock(mutex);
  while (phase != Phase::kReleased) {
    if (phase == Phase::kOpen) return;
    if (phase == Phase::kOpening) {
      phase_waiters.Await(mutex, [this]() REQUIRES(mutex) { return phase != Phase::kOpening; });
    } else {
      AwaitRelease(os::kNever);
    }
  }
  const std::uint64_t life = lives_ended_;
  StartDispatcher(opening);
  phase_waiters.Await(mutex, [&] { return opening.over; });
  if (opening.error == nullptr) return;
  if (lives_ended_ == life) AwaitRelease(os::kNever);
  std::rethrow_exception(opening.error);
}

void Engine::StartDispatcher(Opening& opening) {
  phase = Phase::kOpening;
  opening_ = &opening;
  AddRef();  // The thread's.
  try {
    const os::Unlocked unlocked(mutex);
    stop = os::StopSource::Make();
    const auto main = [](void* engine) { static_cast<Engine*>(engine)->RunDispatcher(); };
    dispatcher_thread_.Start(config.threads, config.name, "d", main, this);
  } catch (...) {
    DropRef();
    EndLife();
    throw;
  }
  phase = Phase::kOpen;
  wait_group.Open(mutex);
  WakeDispatcher();
}

void Engine::RunDispatcher() {
  const auto keep = Ref<Engine>::Adopt(this);
  dispatcher_inside_.EnterThread();
  Dispatcher(*this, *opening_).Run();
  const os::Lock lock(mutex);
  if (!abandoned_) return;
  Inside::LeaveThread();
  const auto reported = [this]() REQUIRES(mutex) { return ending == 0; };
  while (ending != 0) phase_waiters.Await(mutex, reported);
  EndLife();
  const os::Unlocked unlocked(mutex);
  hooks.Clear();
}

// Tokens first: a dropped job's destructor may wait for a running job.
void Engine::Cancel() {
  const os::Lock lock(mutex);
  if (phase == Phase::kOpening) return;
  Close();
  if (phase == Phase::kDraining) phase = Phase::kCancelling;
  NoteRefusals();
  {
    const os::StopSource source = stop;
    const os::Unlocked unlocked(mutex);
    FireTokens(*this, source);
  }
  DropIfCancelling(*this);
}

Status Engine::Release(os::Time deadline) {
  const os::Lock lock(mutex);
  Close();
  if (Inside::Of(*this)) return Status::kClosed;
  // A Reboot that is still starting the dispatcher comes after this call.
  if (phase == Phase::kReleased || phase == Phase::kOpening) return Status::kOk;
  return AwaitRelease(deadline);
}

// The first caller to see the dispatcher's acknowledgement joins it, and the rest wait for that.
Status Engine::AwaitRelease(os::Time deadline) {
  const std::uint64_t life = lives_ended_;
  const auto can_go_on = [&]() REQUIRES(mutex) {
    return lives_ended_ != life || (phase == Phase::kStopped && ending == 0 && !abandoned_);
  };
  while (!can_go_on()) {
    if (!phase_waiters.Await(mutex, can_go_on, deadline)) return Status::kTimeout;
  }
  if (lives_ended_ != life) return Status::kOk;
  phase = Phase::kJoining;
  {
    const os::Unlocked unlocked(mutex);
    dispatcher_thread_.Join();
  }
  EndLife();
  return Status::kOk;
}

void Engine::EndLife() {
  phase = Phase::kReleased;
  ++lives_ended_;
  phase_waiters.Notify(mutex);
}

void Engine::Abandon() {
  const os::Lock lock(mutex);
  Close();
  if (phase >= Phase::kJoining) return;
  abandoned_ = true;
  dispatcher_thread_.Detach();
  if (phase == Phase::kStopped) EndLife();
}

}  // namespace jobpool::detail
