// How the pusher's context gets to the threads that work for its job.
#pragma once

#include "engine/engine.hpp"
#include "job/acceptance.hpp"
#include "queue/fork_deque.hpp"

#include <optional>
#include <utility>

namespace jobpool::detail {

// The calling thread's context, for a job that it pushes. A pool that has drained may have been
// released, after which it calls no hook (P6). There is then no answer, and the job must be refused
// even if the pool is rebooted in time for it.
inline std::optional<Context> ContextOfPusher(Engine& engine) {
  if (!engine.config().has_context) return Context();
  if (engine.RecentlyDrained()) return std::nullopt;
  return engine.CaptureContext();
}

// The context of one job that is being pushed, until the job has it. In a pool that has context
// hooks, it must be destroyed without the lock.
class PushContext {
 public:
  // These two do nothing unless the pool has the hooks, and throw std::bad_alloc. The first calls a
  // hook unless there is a context already, and so must not have the lock. It returns false if the
  // job must be refused, because the pool has drained.
  [[nodiscard]] bool Capture(Engine& engine) {
    if (!engine.config().has_context || origin_ != nullptr) return true;
    std::optional<Context> context = ContextOfPusher(engine);
    if (!context) return false;
    origin_ = engine.MakeOrigin(std::move(*context));
    return true;
  }
  void Use(Engine& engine, Context context) {
    if (engine.config().has_context) origin_ = engine.MakeOrigin(std::move(context));
  }

  // If the job is accepted with this, HandOver must follow.
  Acceptance AcceptNow(const Engine& engine) const {
    if (origin_ == nullptr) return Acceptance(engine.NowIfTimed());
    origin_->accepted_at = engine.NowIfTimed();
    return Acceptance(*origin_);
  }
  void HandOver() { static_cast<void>(origin_.release()); }

 private:
  Origin::Owner origin_;
};

// Gives the calling thread its own context back at the end of the scope, whatever was installed
// meanwhile. The pool must have context hooks, and the thread must not have the lock.
class ContextScope {
 public:
  explicit ContextScope(Engine& engine) : engine_(engine), own_(engine.CaptureContext()) {}
  ContextScope(Engine& engine, Context&& context) : ContextScope(engine) {
    engine_.InstallContext(std::move(context));
  }
  ~ContextScope() {
    engine_.InstallContext(std::move(own_));
    const ThreadState& thread = engine_.identity().CallingThread();
    if (thread.forks_for == &engine_.identity()) thread.deque->ForgetContexts();
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Engine& engine_;
  Context own_;
};

}  // namespace jobpool::detail
