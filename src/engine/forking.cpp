// How forks reach other workers. A fork that nobody steals never comes here: see fork/fork.cpp.
#include <os/float_mode.hpp>
#include <os/lock.hpp>

#include "base/check.hpp"
#include "engine/engine.hpp"
#include "engine/execution.hpp"
#include "engine/waking.hpp"
#include "job/inside.hpp"

#include <exception>
#include <utility>

namespace jobpool::detail {

void Engine::AnnounceForks(ForkDeque& deque) {
  JOBPOOL_CHECK(!deque.announced);
  deque.announced = true;
  announced_.PushBack(deque);
  ++announced_count_;
  for (const Fork* fork = deque.running_stolen; fork != nullptr; fork = fork->outer) {
    if (fork->joiner != nullptr) mutex_.Wake(*fork->joiner);
  }
  flood_.End();
  queue_.CloseFront();  // So each worker looks here when its job ends.
  WakeForWork();
}

Fork* Engine::StealFrom(ForkDeque& victim) {
  if (!victim.announced) return nullptr;
  announced_.Remove(victim);
  if (Fork* const fork = victim.Steal()) {
    announced_.PushBack(victim);
    ++steals_;
    return fork;
  }
  victim.announced = false;
  --announced_count_;
  if (!pushers_.Empty()) GrantRoom();
  return nullptr;
}

// For a worker with no work, whose deque may be destroyed soon. The next thief would do the same.
void Engine::WithdrawDeque(ForkDeque& empty) {
  [[maybe_unused]] const Fork* const left = StealFrom(empty);
  JOBPOOL_CHECK(left == nullptr);
}

// Forks go before jobs, because their own job was accepted earlier. But a pool with no room has
// accepted a job on the strength of this very worker.
bool Engine::RunNextFork(ForkDeque& own) {
  while (ForksWaiting() != 0 && workers_.busy < workers_.limit) {
    if (Room() == 0 && JobsWaiting() != 0) return false;
    Fork* const fork = StealFrom(*announced_.Front());
    if (fork == nullptr) continue;
    ++workers_.busy;
    WakeWorkersBehind();
    const auto leave = [this]() REQUIRES(mutex_) {
      --workers_.busy;
      AnnounceProgress();
    };
    try {
      RunStolen(*fork, own);
    } catch (...) {
      leave();
      throw;
    }
    leave();
    return true;
  }
  return false;
}

// A thief's deque was empty when it stole, so all that is in it until the fork ends is a part of
// that fork. The owner helps with that and nothing else (P17).
void Engine::AwaitFork(Fork& fork, bool helps) {
  ForkDeque& own = *fork.deque;
  os::Parker parker;
  const auto sleep = [&](bool first) REQUIRES(mutex_) {
    fork.joiner = &parker;
    Park(parker, os::kNever, first);
    fork.joiner = nullptr;
  };
  try {
    for (bool first = true; fork.thief != nullptr;) {
      Fork* const part = helps ? StealFrom(*fork.thief) : nullptr;
      part != nullptr ? RunStolen(*part, own) : sleep(first);
      first = part != nullptr;
    }
  } catch (...) {
    // This thread is being ended, but the thief is still using its stack.
    while (fork.thief != nullptr) sleep(false);
    throw;
  }
}

// Throws only when the branch ends its thread.
void Engine::RunStolen(Fork& fork, ForkDeque& own) {
  fork.thief = &own;
  fork.joiner = nullptr;
  fork.outer = std::exchange(own.running_stolen, &fork);
  std::exception_ptr error;
  const auto end = [&]() REQUIRES(mutex_) {
    own.running_stolen = fork.outer;
    fork.error = std::move(error);
    fork.thief = nullptr;
    if (fork.joiner != nullptr) mutex_.Wake(*fork.joiner);
  };
  try {
    // The branch is a part of its owner's job, also as far as that job's batch is concerned.
    const Inside inside(identity_, fork.scope != nullptr ? fork.scope->ticket() : nullptr);
    const os::Unlocked unlocked(mutex_);
    const os::FloatModeScope float_mode(fork.float_mode);
    CallUserCode(*this, fork.branch, error);
  } catch (...) {
    end();
    throw;
  }
  end();
}

}  // namespace jobpool::detail
