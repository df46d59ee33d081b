// Memory for a graph's jobs, labels and dependencies, which are all freed together.
#pragma once

#include <os/compiler.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace jobpool::detail {

// Its blocks double up to a limit, so a small graph is small, and a large one wastes little.
class StepArena {
 public:
  void* Allocate(std::size_t size, std::size_t alignment) {
    if (std::align(alignment, size, next_, left_) == nullptr)
      return AllocateAfresh(size, alignment);
    left_ -= size;
    return std::exchange(next_, static_cast<std::byte*>(next_) + size);
  }

 private:
  static constexpr std::size_t kFirstBlock = 256;
  static constexpr std::size_t kLargestBlock = std::size_t{32} * 1024;
  // Anything larger that does not fit gets a block to itself, and the current block stays in use.
  static constexpr std::size_t kLargestShared = 128;

  JOBPOOL_NOINLINE void* AllocateAfresh(std::size_t size, std::size_t alignment) {
    std::size_t padded = size + alignment - 1;
    if (padded > kLargestShared) {
      void* block = AddBlock(padded);
      return std::align(alignment, size, block, padded);
    }
    next_ = AddBlock(block_size_);
    left_ = std::exchange(block_size_, std::min(2 * block_size_, kLargestBlock));
    return Allocate(size, alignment);
  }

  void* AddBlock(std::size_t size) {
    std::unique_ptr<std::byte[]> block(new std::byte[size]);
    return blocks_.emplace_back(std::move(block)).get();
  }

  std::vector<std::unique_ptr<std::byte[]>> blocks_;
  void* next_ = nullptr;
  std::size_t left_ = 0;
  std::size_t block_size_ = kFirstBlock;
};

}  // namespace jobpool::detail
