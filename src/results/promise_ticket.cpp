#include "results/promise_ticket.hpp"

#include "engine/engine_lock.hpp"
#include "job/inside.hpp"

#include <utility>

namespace jobpool::detail {

bool PromiseTicket::Open(const LaneState& lane) {
  Engine& pool = engine();
  pool.AssertHeld();
  if (pool.promises().Refusal(lane) != Status::kOk) {
    EndRefused(Status::kClosed);
    return false;
  }
  AddRef();  // End takes this reference over.
  pool.promises().Add(*this, lane);
  return true;
}

// `settle` calls EndWithoutJob. The slot keeps a draining pool from stopping, so that the
// dependents can still push.
template <std::invocable Settle>
void PromiseTicket::End(DependentWalk::Thread thread,
                        Settle settle) noexcept NO_THREAD_SAFETY_ANALYSIS {
  Engine& pool = engine();
  pool.AssertHeld();
  auto keep = Ref<Ticket>::Adopt(this);
  pool.promises().Remove(*this);
  OnClosed();
  BeginEndWithoutJob();
  Slot slot = pool.workers().AcquireInline();
  bool all_are_told = false;
  {
    const EngineUnlock unlocked(pool);
    const Inside inside(pool.identity());
    walk_ = DependentWalk(settle());
    all_are_told = TellDependents(thread);
  }
  if (all_are_told) return pool.workers().Release(std::move(slot));
  keep.Leak();
  pool.timers().AddChore(*this, std::move(slot));
}

bool PromiseTicket::TellDependents(DependentWalk::Thread thread) noexcept {
  try {
    return walk_.Run(thread);
  } catch (...) {
    engine().hooks().Error(std::current_exception());
    return true;
  }
}

void PromiseTicket::Do() noexcept NO_THREAD_SAFETY_ANALYSIS {
  Engine& pool = engine();
  pool.AssertHeld();
  const auto keep = Ref<Ticket>::Adopt(this);
  const EngineUnlock unlocked(pool);
  const Inside inside(pool.identity());
  TellDependents(DependentWalk::Thread::kOther);
}

void PromiseTicket::Fulfil(Callback construct) noexcept {
  was_set_ = true;
  End(DependentWalk::Thread::kGuarded, [&] {
    std::exception_ptr error;
    try {
      construct();
    } catch (...) {
      error = std::current_exception();
    }
    const Status status = error == nullptr ? Status::kOk : Status::kFailed;
    return EndWithoutJob(status, std::move(error));
  });
}

void PromiseTicket::FulfilAtOnce() {
  was_set_ = true;
  EndRefused(Status::kOk);
}

void PromiseTicket::Fail(std::exception_ptr error) noexcept {
  was_set_ = true;
  End(DependentWalk::Thread::kGuarded,
      [&] { return EndWithoutJob(Status::kFailed, std::move(error)); });
}

void PromiseTicket::Abandon() noexcept {
  End(DependentWalk::Thread::kGuarded, [&] { return EndWithoutJob(Status::kCancelled, nullptr); });
}

void PromiseTicket::Break(Status reason) noexcept {
  End(DependentWalk::Thread::kOther, [&] {
    OnBroken();
    return EndWithoutJob(reason, nullptr);
  });
}

std::optional<bool> PromiseTicket::Cancel() {
  if (!IsOpen()) return !was_set_;
  Break(Status::kCancelled);
  return true;
}

}  // namespace jobpool::detail
