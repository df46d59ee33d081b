// A sum of jobs' costs.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// It stays exact though it passes what a size_t can hold, and so comes back to zero.
class CostSum {
 public:
  void Add(std::size_t cost) {
    low_ += cost;
    wraps_ += low_ < cost ? 1 : 0;
  }
  void Subtract(std::size_t cost) {
    wraps_ -= low_ < cost ? 1 : 0;
    low_ -= cost;
  }
  // It is SIZE_MAX if the sum is more than that.
  std::size_t Saturated() const { return wraps_ != 0 ? SIZE_MAX : low_; }

 private:
  std::size_t low_ = 0;
  std::size_t wraps_ = 0;
};

}  // namespace jobpool::detail
