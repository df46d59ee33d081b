// The owner's side of a fork. It takes a lock only to announce its deque, or to wait for a thief.
#include <jobpool/detail/fork.hpp>
#include <os/compiler.hpp>
#include <os/float_mode.hpp>
#include <os/lock.hpp>
#include <os/process.hpp>

#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"
#include "engine/theft.hpp"
#include "fork/call_in_pool.hpp"
#include "queue/fork_deque.hpp"

#include <exception>
#include <utility>

namespace jobpool::detail {
namespace {

bool IsAnnounced(ForkDeque& deque) {
  const os::PromptLock lock(deque.mutex);
  return deque.announced;
}

// Tells whoever found the deque empty that it has a fork again.
JOBPOOL_NOINLINE void Announce(Engine& engine, ForkDeque& deque) {
  if (engine.InForkedChild()) return;
  Theft::WakeOwners(deque);
  engine.identity().CallingThread().has_announced = true;
  if (IsAnnounced(deque)) return;
  const EngineLock lock(engine, Haste::kPrompt);
  if (deque.lane != nullptr) engine.backlog().CatchUp();
  engine.fork_board().Announce(deque);
}

JOBPOOL_NOINLINE bool KeepContext(Engine& engine, ForkDeque& deque) {
  return deque.SetContext(engine.CaptureContext());
}

// Waits for a stolen fork. Returns whether it had ended already.
JOBPOOL_NOINLINE bool Join(Engine& engine, Fork& fork, bool helps) {
  // The other branch called fork, and this is the child. The thief does not exist here.
  if (engine.InForkedChild()) os::EndForkedChild(false);
  return Theft::Await(engine, fork, helps);
}

JOBPOOL_NOINLINE void JoinAndRethrow(Engine& engine, Fork& fork) {
  try {
    Join(engine, fork, true);
  } catch (...) {
    // A part that this thread helped with is ending it, so nobody is left to rethrow to.
    if (fork.error != nullptr) engine.Report(std::move(fork.error));
    throw;
  }
  if (fork.error != nullptr) std::rethrow_exception(std::move(fork.error));
}

}  // namespace

JOBPOOL_NOINLINE bool OfferIfThereIsSpace(Engine& engine, Fork& fork) noexcept {
  const ThreadState* const thread = ForkingThread(engine);
  if (thread == nullptr) return false;
  ForkDeque& deque = *thread->deque;
  if (deque.Full()) return true;
  if (engine.config().has_context && !KeepContext(engine, deque)) [[unlikely]] {
    return true;
  }
  fork.deque = &deque;
  fork.scope = thread->innermost;
  fork.float_mode = os::CurrentFloatMode();
  if (deque.Push(fork)) [[unlikely]] {
    Announce(engine, deque);
  }
  return true;
}

bool OfferFork(Engine& engine, Fork& fork) noexcept {
  // Most of a recursion's forks end here, so this part calls nothing.
  const ThreadState& thread = ThisThread();
  if (thread.forks_for == &engine.identity() && thread.deque->ShouldRunInline()) return true;
  return OfferIfThereIsSpace(engine, fork);
}

bool TakeBackFork(Engine& engine, Fork& fork) {
  if (fork.deque->TakeBack()) [[likely]] {
    return true;
  }
  JoinAndRethrow(engine, fork);
  return false;
}

void AbandonFork(Engine& engine, Fork& fork) {
  if (fork.deque == nullptr || fork.deque->TakeBack()) throw;
  // No branch may run within this handler: if it called pthread_exit, the process would end.
  const bool thief_was_first = Join(engine, fork, false);
  if (fork.error == nullptr) throw;
  // With no current exception this thread is being ended, and that must go on.
  if (!thief_was_first || std::current_exception() == nullptr) {
    engine.Report(std::move(fork.error));
    throw;
  }
  engine.Report(std::current_exception());
  std::rethrow_exception(std::move(fork.error));
}

void ForkTwoInPool(Target target, Callback first, Callback second) {
  const auto fork = [&] { ForkTwo(target, first, second); };
  CallInPool(target, Callback::To(fork));
}

}  // namespace jobpool::detail
