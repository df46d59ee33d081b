#include <os/clock.hpp>

namespace jobpool::os {

Time Now() { return std::chrono::steady_clock::now(); }

}  // namespace jobpool::os
