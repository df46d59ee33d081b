// The promises of one pool that have yet to be set, so that closing can end them.
#pragma once

#include "base/list.hpp"
#include "base/reentry.hpp"
#include "base/tree.hpp"
#include "queue/lane_state.hpp"
#include "state/timers.hpp"

#include <jobpool/status.hpp>

#include <cstdint>
#include <utility>

namespace jobpool::detail {

class Engine;
class Promises;

// All its methods are called under the lock.
class OpenPromise : public TreeLink<Promises> {
 public:
  bool Precedes(const OpenPromise& other) const { return Order() < other.Order(); }

  // Whether a thread or a dependent waits for it.
  virtual bool IsFollowed() const = 0;
  // Ends it for that reason, and lets go of the lock meanwhile.
  virtual void Break(Status reason) noexcept = 0;

 protected:
  ~OpenPromise() = default;

  bool IsOpen() const { return lane_ != nullptr; }

 private:
  friend class Promises;
  using Place = std::pair<std::uintptr_t, std::uint64_t>;

  Place Order() const { return {reinterpret_cast<std::uintptr_t>(lane_), number_}; }

  const LaneState* lane_ = nullptr;
  std::uint64_t number_ = 0;
};

// A promise is no job, and does not keep its pool from being idle. But a closed pool does not stop
// while one is here. They are sorted by lane, so that closing a lane looks at no others.
//
// All the methods need the lock.
class Promises final : private Tick, private Chore {
 public:
  explicit Promises(Engine& engine) : engine_(engine) {}

  // kOk while the lane is open, or while the pool drains before the deadline of a Release.
  // Otherwise it is the status with which the lane's promises end.
  Status Refusal(const LaneState& lane) const;

  // The lane must have no refusal.
  void Add(OpenPromise& promise, const LaneState& lane);
  void Remove(OpenPromise& promise);

  // For a lane that has been closed or cancelled, or with null for the pool. It ends the promises
  // that may not stay, on this thread.
  void Sweep(const LaneState* lane);
  // For the dispatcher of a closed pool that is idle. Returns whether the pool may stop.
  bool LetPoolStop();

 private:
  // Why the promise must end now, or kOk.
  Status Verdict(const OpenPromise& promise) const;
  void SweepOnce(const LaneState* lane);
  void AwaitEndOfGrace();
  void Ring() noexcept override;
  void Do() noexcept override;

  Engine& engine_;
  Tree<OpenPromise, Promises> open_;
  std::uint64_t added_ = 0;
  List<Reentry> sweeps_;
  bool awaits_end_of_grace_ = false;
  bool has_chore_ = false;
};

}  // namespace jobpool::detail
