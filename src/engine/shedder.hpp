// Drops the jobs of a lane that has a `target_wait`.
#pragma once

#include <os/annotations.hpp>

#include "engine/engine.hpp"
#include "policy/shed_rule.hpp"
#include "state/timers.hpp"

#include <memory>
#include <optional>

namespace jobpool::detail {

// Its lane owns it, and the pool's lock guards it. A job that it drops leaves the queue at once,
// and a chore thread runs its OnDropped.
//
// It spares retries, tasks that have begun, and what is not a start of the user's.
class Shedder final : public LaneShedder, private Tick {
 public:
  // Returns null for a `target_wait` that is off.
  static std::unique_ptr<LaneShedder> Make(Engine& engine, LaneState& lane,
                                           os::Duration target_wait);

  Shedder(Engine& engine, LaneState& lane, os::Duration target_wait)
      : Tick(Kind::kLimit), engine_(engine), lane_(lane), rule_(target_wait) {}

  void Review() override;
  bool DisplaceBelow(int priority) override;
  void DisplaceCost(std::size_t cost, int priority) override;

 private:
  void Ring() noexcept override;
  // Returns the job to drop next, if any, and says when to do that or else to look again.
  Ticket* Plan(os::Time now, os::Time& when) REQUIRES(engine_);
  Conditions* FirstOf(int priority) const;
  Conditions* OldestOf(int priority) const;
  Conditions* LeastUrgent(std::optional<int> priority = {}) const;
  void Shed(Ticket& ticket) REQUIRES(engine_);

  Engine& engine_;
  LaneState& lane_;
  ShedRule rule_;
};

}  // namespace jobpool::detail
