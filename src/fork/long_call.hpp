// Whether a long call that forks may begin, and whether it should go on.
#pragma once

#include "engine/engine.hpp"
#include "fork/call_in_pool.hpp"

#include <concepts>
#include <stop_token>

namespace jobpool::detail {

// These three are for a thread that works for the pool. The lane is null for the pool's own.
inline const LaneState* LaneOfCaller(const Engine& engine) {
  return ForkingThread(engine)->deque->lane;
}

inline bool WasCancelled(const Engine& engine, const LaneState* lane) {
  return engine.stop().Requested() || (lane != nullptr && lane->stop.Requested());
}

// Whether a job that is more urgent than `priority` waits for the worker, or for the slot in
// `lane`, that the calling thread has.
bool UrgentJobWaits(Engine& engine, const LaneState* lane, int priority) EXCLUDES(engine);

// For any thread. Calls `work` where it can fork, unless the call is refused or dropped. `work`
// returns whether it has done everything.
template <std::predicate Work>
Status RunStoppably(Target target, const std::stop_token& stop, Work work) {
  bool whole = false;
  const auto run = [&] { whole = work(); };
  if (!MayFork(target)) {
    const Status status = RunAsJob(target, Callback::To(run), stop);
    if (status != Status::kOk) return status;
  } else if (WasCancelled(*target.engine, LaneOfCaller(*target.engine))) {
    return Status::kClosed;  // As a push from here would say.
  } else {
    run();
  }
  return whole ? Status::kOk : Status::kCancelled;
}

}  // namespace jobpool::detail
