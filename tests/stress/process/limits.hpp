// Lowers the kernel's limits on the process, and tells whether a pool fits under them.
#pragma once

#include <sys/resource.h>

#include <jobpool/jobpool.hpp>
#include <system_error>

#include "stress/expect.hpp"

namespace jobpool::test {

// Lowers a soft limit for as long as it lives.
class ScopedLimit {
 public:
  ScopedLimit(int resource, rlim_t value) : resource_(resource) {
    EXPECT(getrlimit(resource_, &before_) == 0);
    const rlimit lowered{.rlim_cur = value, .rlim_max = before_.rlim_max};
    EXPECT(setrlimit(resource_, &lowered) == 0);
  }
  ~ScopedLimit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

inline bool RefusesToStart(const Options& options) {
  try {
    const Pool pool(options);
    return false;
  } catch (const std::system_error&) {
    return true;
  }
}

}  // namespace jobpool::test
