// The bounds that only some lanes have. They are kept apart so that the rest stay small.
#pragma once

#include <jobpool/options.hpp>

#include "policy/cost_sum.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace jobpool::detail {

// A lane's or a pool's `cost_capacity`. Quotas owns it.
struct CostBound {
  // What is neither reserved nor taken by the jobs that were `accepted`.
  std::size_t FreeBeside(const CostSum& accepted) const {
    if (cost_capacity == kUnlimited) return kUnlimited;
    const std::size_t left = cost_capacity - std::min(cost_capacity, accepted.Saturated());
    return left - std::min(left, reserved.Saturated());
  }

  std::size_t cost_capacity = kUnlimited;
  CostSum reserved{};
  std::uint64_t closed_in_round = 0;
};

// What a lane sees of engine/shedder.hpp. The methods need the pool's lock.
class LaneShedder {
 public:
  virtual ~LaneShedder() = default;

  // For the commit, after a change to the lane.
  virtual void Review() = 0;
  // Drops one job that is less urgent than `priority`. Returns false if there is none.
  virtual bool DisplaceBelow(int priority) = 0;
  // Drops as many such as have that much cost, or else none. It throws std::bad_alloc.
  virtual void DisplaceCost(std::size_t cost, int priority) = 0;
};

struct LaneLimits {
  CostBound cost;
  std::size_t max_per_key = kUnlimited;
  // Null unless the lane has a `target_wait`.
  std::unique_ptr<LaneShedder> shedder;
};

}  // namespace jobpool::detail
