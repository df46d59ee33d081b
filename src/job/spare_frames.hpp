// The memory of the tasks that have ended on one worker, kept for the next ones.
#pragma once

#include <os/sanitizer.hpp>

#include <array>
#include <cstddef>
#include <new>
#include <utility>

namespace jobpool::detail {

// Each block is an allocation of its own, so a frame may be made on any thread and freed on any
// other. Only the thread that acts as the worker uses this.
class SpareFrames {
 public:
  SpareFrames() = default;
  SpareFrames(const SpareFrames&) = delete;
  SpareFrames& operator=(const SpareFrames&) = delete;
  ~SpareFrames() { Clear(); }

  // The size of the block in which a frame must be made.
  static constexpr std::size_t BlockSize(std::size_t size) { return (KindOf(size) + 1) * kStep; }

  // Null if there is none.
  void* Take(std::size_t size) {
    const std::size_t kind = KindOf(size);
    if (kind >= kKinds || lists_[kind] == nullptr) return nullptr;
    --blocks_;
    os::NoteUsable(lists_[kind], BlockSize(size));
    return std::exchange(lists_[kind], lists_[kind]->next);
  }
  // Returns false if the caller must free it.
  bool Keep(void* frame, std::size_t size) {
    const std::size_t kind = KindOf(size);
    if (kind >= kKinds || blocks_ == kMostBlocks) return false;
    ++blocks_;
    lists_[kind] = ::new (frame) Block{lists_[kind]};
    os::NoteUnusable(lists_[kind] + 1, BlockSize(size) - sizeof(Block));
    return true;
  }
  // A worker with nothing to do keeps none (P10).
  void Clear() {
    for (std::size_t kind = 0; blocks_ != 0; ++kind) {
      while (void* const block = Take((kind + 1) * kStep)) ::operator delete(block);
    }
  }

 private:
  static constexpr std::size_t kStep = 64;
  static constexpr std::size_t kKinds = 32;
  // It is enough for the frames of a recursion, which are freed in the order that it needs them.
  static constexpr std::size_t kMostBlocks = 128;

  struct Block {
    Block* next;
  };

  static constexpr std::size_t KindOf(std::size_t size) { return (size - 1) / kStep; }

  std::size_t blocks_ = 0;
  std::array<Block*, kKinds> lists_{};
};

}  // namespace jobpool::detail
