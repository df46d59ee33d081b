// How much the lock lends out. No promise depends on these, and the tests vary them to check that.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

struct LeaseLimits {
  // The most jobs in one run of the ring, in the lineup and in an outbox. With 0 that lease is off.
  std::size_t ring = SIZE_MAX;
  std::size_t lineup = SIZE_MAX;
  std::size_t outbox = SIZE_MAX;
  // Whether a lease is also given where it could not pay, as for one job or with few workers. The
  // lineup then has so few entries that they are soon used again.
  bool eager = false;
};

// A test may change these while it has no pool.
#ifdef JOBPOOL_CHECKS
inline LeaseLimits lease_limits;
#else
inline constexpr LeaseLimits lease_limits;  // NOLINT(readability-identifier-naming)
#endif

}  // namespace jobpool::detail
