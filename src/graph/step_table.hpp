// A graph's steps, in the order in which they were added.
#pragma once

#include <os/compiler.hpp>

#include "graph/step_node.hpp"

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

namespace jobpool::detail {

// A node never moves, and the table grows by a few at a time. std::deque would do that too, but
// finding a node there takes a division, and each dependency has two to find.
class StepTable {
 public:
  std::size_t size() const { return size_; }
  StepNode& operator[](std::size_t index) const {
    return (*chunks_[index / kChunk])[index % kChunk];
  }

  // The first returns a fresh node, which is no part of the table until the second is called.
  StepNode& Next() {
    if (size_ / kChunk == chunks_.size()) Grow();
    return (*this)[size_];
  }
  void KeepNext() { ++size_; }

 private:
  static constexpr std::size_t kChunk = 16;
  using Chunk = std::array<StepNode, kChunk>;

  JOBPOOL_NOINLINE void Grow() { chunks_.push_back(std::make_unique<Chunk>()); }

  std::vector<std::unique_ptr<Chunk>> chunks_;
  std::size_t size_ = 0;
};

}  // namespace jobpool::detail
