// The forks that one worker has offered, oldest first.
#pragma once

#include <jobpool/detail/fork.hpp>
#include <os/annotations.hpp>
#include <os/atomic.hpp>
#include <os/cache_line.hpp>
#include <os/compiler.hpp>
#include <os/mutex.hpp>

#include "base/list.hpp"
#include "job/acceptance.hpp"
#include "policy/spin_budget.hpp"
#include "policy/tuning.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace jobpool::detail {

class LaneState;

// The owner pushes and takes back at the newest end, without the lock. Thieves steal from the
// oldest end, where the largest branches are, and hold the deque's lock to do so.
//
// Each step is one exchange on one cell, so whoever comes second to a cell sees what the first did:
//
//   The step    puts in     and finds
//   Push        the fork    nothing, or the mark: a thief gave up here and must be told
//   TakeBack    nothing     the fork, or the mark: it was stolen
//   Steal       the mark    a fork, or nothing
//
// That is why a fork cannot be missed by a worker that is falling asleep. Either that worker finds
// the fork, or the owner finds its mark and announces the deque again.
//
// Push and Steal each acquire what the other released: the fork one way, and the thief's `awaited`
// the other. An owner whose fork was stolen takes the lock, so TakeBack orders nothing.
class ForkDeque : public Link<> {
 public:
  // Forks that are nested more deeply than this run as plain calls.
  static constexpr std::size_t kCapacity = 128;

  explicit ForkDeque(std::size_t cpus) : spin(tuning::kSpin, cpus) {
    cells_[0].Store<os::kRelaxed>(Mark());
  }

  // --- For the owner, without the lock ---

  bool Full() const { return depth_ == kCapacity; }
  // Whether one more fork would be of no use: many have come and gone with no thief in sight, and
  // several older ones are still waiting for one. Neither sign is enough alone, because workers
  // take a while to wake, and a few old forks can be gone in a moment.
  bool ShouldRunInline(std::size_t waiting = tuning::kWaitingForks) {
    if (unwanted_ < tuning::kUnwantedForks || depth_ < waiting) return false;
    if (StillHas(waiting)) return true;
    unwanted_ = 0;
    return false;
  }
  // Whether the newest `count` forks, which must exist, have not been stolen.
  bool StillHas(std::size_t count) { return cells_[depth_ - count].LoadRelaxed() != Mark(); }
  // Returns whether a thief has given up here, and must be told.
  bool Push(Fork& fork) {
    unwanted_ = depth_ == 0 ? 0 : unwanted_ + 1;
    return cells_[depth_++].Exchange(&fork) != nullptr;
  }
  // If it returns false, ForgetStolen must come before the next Push.
  bool TakeBack() { return cells_[--depth_].Exchange<os::kRelaxed>(nullptr) != Mark(); }
  // For a thread that may not offer forks.
  void MakeFull() { depth_ = kCapacity; }

  // These two are for a pool that has context hooks, and may run user code. The first keeps the
  // context of the next fork, or returns false for lack of memory. The second lets go of those of
  // the forks that have ended.
  bool SetContext(Context context) {
    if (contexts_ == nullptr) contexts_.reset(new (std::nothrow) Context[kCapacity]);
    if (contexts_ == nullptr) return false;
    contexts_[depth_] = std::move(context);
    contexts_end_ = std::max(contexts_end_, depth_ + 1);
    return true;
  }
  void ForgetContexts() {
    while (contexts_end_ > depth_) contexts_[--contexts_end_] = nullptr;
  }

  // --- Under the deque's lock ---

  // Every older fork was stolen before this one, so the deque is empty. Thieves are sent back to
  // the cell that the next Push will use, and so is the mark of one that has given up.
  void ForgetStolen() REQUIRES(mutex) {
    cells_[depth_].Store<os::kRelaxed>(cells_[oldest_].Exchange<os::kRelaxed>(nullptr));
    oldest_ = depth_;
    unwanted_ = 0;
  }

  Fork* Steal() REQUIRES(mutex) {
    void* const found = cells_[oldest_].Exchange(Mark());
    if (found == nullptr || found == Mark()) return nullptr;
    ++oldest_;
    return static_cast<Fork*>(found);
  }

  // For the fork that Steal has just given.
  Context TakeContext() REQUIRES(mutex) {
    return contexts_ != nullptr ? std::move(contexts_[oldest_ - 1]) : nullptr;
  }

  // It may be taken while the pool's lock is held, but not the other way round. Of two deques'
  // locks, that of the thread which waits for the other comes first.
  JOBPOOL_SHARES_PADDING os::Mutex mutex;
  // Whether it is in the engine's list of deques that may hold forks. To change it takes both
  // locks.
  bool announced = false;
  // The pool's lock guards these three. An announced deque is set aside, in its lane, while that is
  // at its limit. Only the owner changes the other two, which are those of the job that forks. The
  // lane is null for the pool's own queue.
  bool set_aside = false;
  int priority = 0;
  LaneState* lane = nullptr;
  // Where the owner sleeps, and the theft whose end it awaits there. Both change under the lock.
  os::Parker parker;
  os::Atomic<const Theft*> awaited;

  // These are the owner's alone: the innermost theft that it is running, and whether it should
  // spin.
  Theft* running = nullptr;
  SpinBudget spin;

 private:
  void* Mark() { return this; }

  std::size_t oldest_ GUARDED_BY(mutex) = 0;
  std::unique_ptr<Context[]> contexts_;
  std::size_t contexts_end_ = 0;
  alignas(os::kCacheLine) std::size_t depth_ = 0;
  // The forks that have been offered since the deque was last empty, or a theft was noticed.
  std::size_t unwanted_ = 0;
  std::array<os::Atomic<void*>, kCapacity + 1> cells_;
};

}  // namespace jobpool::detail
