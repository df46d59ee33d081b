// A pool's life: opening, closing, and the dispatcher thread's start and join.
#pragma once

#include <jobpool/options.hpp>
#include <jobpool/status.hpp>
#include <os/clock.hpp>
#include <os/thread.hpp>

#include "core.hpp"
#include "dispatcher.hpp"
#include "inside.hpp"

#include <cstdint>
#include <optional>

namespace jobpool::detail {

// The caller of each of these holds a reference, and is not in a forked child.
struct Engine final : Core {
  explicit Engine(Options& options) : Core(options) {}

  // Makes the pool open, releasing it first if it is closed. All or nothing.
  void Open() EXCLUDES(mutex);
  void Cancel() EXCLUDES(mutex);
  Status Release(os::Time deadline) EXCLUDES(mutex);
  // Release, for a Pool that is destroyed from inside: the threads end by themselves.
  void Abandon() EXCLUDES(mutex);

 private:
  void StartDispatcher(Opening& opening) REQUIRES(mutex);
  void RunDispatcher();
  Status AwaitRelease(os::Time deadline) REQUIRES(mutex);
  void EndLife() REQUIRES(mutex);

  os::Thread dispatcher_thread_;
  Inside dispatcher_inside_{*this, std::nullopt};
  Opening* opening_ = nullptr;  // For the dispatcher to pick up as it starts.
  std::uint64_t lives_ended_ GUARDED_BY(mutex) = 0;
  bool abandoned_ GUARDED_BY(mutex) = false;
};

}  // namespace jobpool::detail
