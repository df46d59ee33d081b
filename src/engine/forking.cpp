// How forks reach other workers. Most forks never come here: see fork/fork.cpp.
#include <os/lock.hpp>

#include "base/check.hpp"
#include "engine/engine.hpp"
#include "engine/theft.hpp"
#include "engine/waking.hpp"

namespace jobpool::detail {

void Engine::AnnounceForks(ForkDeque& deque) {
  ListDeque(deque);
  queue_.CloseFront();  // So each worker looks here when its job ends.
  WakeForWork();
}

void Engine::ListDeque(ForkDeque& deque) {
  JOBPOOL_CHECK(!deque.announced);
  announced_.PushBack(deque);
  ++announced_count_;
  const os::PromptLock lock(deque.mutex);
  deque.announced = true;
}

bool Engine::StealOrWithdraw(ForkDeque& victim, Theft& theft) {
  announced_.Remove(victim);
  {
    const os::PromptLock lock(victim.mutex);
    victim.announced = theft.StealFrom(victim);
  }
  if (victim.announced) {
    announced_.PushBack(victim);
    ++steals_;
    return true;
  }
  --announced_count_;
  if (!pushers_.Empty()) GrantRoom();
  return false;
}

// For a worker with no work, whose deque may be destroyed soon. The next thief would do the same.
void Engine::WithdrawDeque(ForkDeque& empty) {
  if (!empty.announced) return;
  Theft nothing(empty);
  [[maybe_unused]] const bool stole = StealOrWithdraw(empty, nothing);
  JOBPOOL_CHECK(!stole);
}

// Forks go before jobs, because their own job was accepted earlier. But a pool with no room has
// accepted a job on the strength of this very worker.
bool Engine::RunNextFork(ForkDeque& own) {
  while (ForksWaiting() != 0 && workers_.busy < workers_.limit) {
    if (Room() == 0 && JobsWaiting() != 0) return false;
    Theft theft(own);
    if (!StealOrWithdraw(*announced_.Front(), theft)) continue;
    ++workers_.busy;
    // The branch will probably fork. Saying so now halves the holds that it takes to reach every
    // CPU.
    if (workers_.free != 0 && !own.announced) ListDeque(own);
    WakeWorkersBehind();
    const auto leave = [&]() REQUIRES(mutex_) {
      thieves_.Leave();
      CountEndedThefts();
      AnnounceProgress();
    };
    try {
      theft.RunAndEnd(*this, thieves_);
    } catch (...) {
      leave();
      throw;
    }
    leave();
    return true;
  }
  return false;
}

}  // namespace jobpool::detail
