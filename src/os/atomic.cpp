#include <os/atomic.hpp>
#include <os/spin.hpp>

namespace jobpool::os {

bool Gauge::SpinWhileZero(Duration spin) const {
  return SpinUntil([this] { return Peek(); }, spin);
}

}  // namespace jobpool::os
