// A pool's workers, by index. Only the dispatcher thread uses it, so it needs no lock.
#pragma once

#include "core.hpp"
#include "worker.hpp"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace jobpool::detail {

class Roster {
 public:
  std::size_t Size() const { return size_; }

  // Starts a worker with the lowest free index, or throws.
  void Start(Core& core) {
    while (lowest_free_ < workers_.size() && workers_[lowest_free_] != nullptr) ++lowest_free_;
    if (lowest_free_ == workers_.size()) workers_.emplace_back();
    workers_[lowest_free_] = std::make_unique<Worker>(core, lowest_free_);
    ++size_;
  }

  // The caller joins it, by destroying it, before the next Start.
  std::unique_ptr<Worker> Remove(std::size_t index) {
    lowest_free_ = std::min(lowest_free_, index);
    --size_;
    return std::move(workers_[index]);
  }

 private:
  std::vector<std::unique_ptr<Worker>> workers_;
  std::size_t lowest_free_ = 0;  // No lower index is free.
  std::size_t size_ = 0;
};

}  // namespace jobpool::detail
