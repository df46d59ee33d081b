// When a delayed job may start.
#pragma once

#include <os/clock.hpp>

namespace jobpool::detail {

struct Due {
  os::Time at;
  // If the user gave a time of day, it is that which counts: the steady clock may stand still while
  // the machine is suspended. Otherwise this is the latest time point.
  os::WallTime time_of_day = os::WallTime::max();
};

}  // namespace jobpool::detail
