// Keeps the memory of a pool's tickets for the next ones.
#pragma once

#include <os/atomic.hpp>
#include <os/cache_line.hpp>
#include <os/prefetch.hpp>
#include <os/sanitizer.hpp>

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace jobpool::detail {

// Starts to fetch a ticket from the CPU that wrote it.
inline void PrefetchTicket(const void* ticket) {
  for (std::size_t line = 0; line < 3; ++line) {
    os::PrefetchToWrite(static_cast<const char*>(ticket) + os::kCacheLine * line);
  }
}

// A ticket is mostly made on one thread and freed on another, which is the slowest way to use
// malloc. This keeps enough blocks for a queue of the default size. Past that, and for very large
// jobs, it uses the heap. It takes no lock and never waits, and must outlive every block.
//
// The blocks are on the shelves of several *shards*, so that threads which use different shards
// share no cache line. A block goes back to the shelf that it was taken for.
class TicketMemory {
 public:
  static constexpr std::size_t kAlignment = 8;

  struct Allocation {
    void* memory;
    // Whether it is one of the blocks that are kept, and not from the heap.
    bool shelved;
  };

  explicit TicketMemory(std::size_t shards);
  ~TicketMemory();
  TicketMemory(const TicketMemory&) = delete;
  TicketMemory& operator=(const TicketMemory&) = delete;

  // Throws std::bad_alloc.
  Allocation Allocate(std::size_t size, std::size_t shard) {
    return Allocate(size, shard, size + sizeof(Block) <= kBlockSizes[0] ? 0 : 1);
  }
  // The same for at most kSmall bytes, from blocks that leave the tickets theirs.
  static constexpr std::size_t kSmall = 48;
  Allocation AllocateSmall(std::size_t shard) { return Allocate(kSmall, shard, 2); }
  static void Free(Allocation allocation) noexcept;

 private:
  struct Shelf;

  // The ticket follows it.
  struct alignas(kAlignment) Block {
    Shelf* home;
    Block* next = nullptr;
  };

  // The blocks of one size. Any thread pushes onto `returned`. Only the thread that has set
  // `in_use` takes from that, and it takes all at once, so the list cannot change under it.
  struct Shelf {
    Block* Take();

    os::Atomic<bool> in_use{};
    Block* spare = nullptr;
    // The shard from which to take a block when no more may be made, and when to look there next.
    std::size_t lender = 0;
    std::size_t failures = 0;
    alignas(os::kCacheLine) os::Atomic<Block*> returned{};
    std::size_t block_size = 0;
  };

  static constexpr std::size_t kKinds = 3;
  static constexpr std::array<std::size_t, kKinds> kBlockSizes{256, 1024, kSmall + sizeof(Block)};

  Shelf& ShelfOf(std::size_t shard, std::size_t kind) const {
    return shelves_[kKinds * shard + kind];
  }
  Allocation Allocate(std::size_t size, std::size_t shard, std::size_t kind);
  Block* MakeOrBorrow(Shelf& shelf, std::size_t kind);

  const std::size_t shards_;
  const std::unique_ptr<Shelf[]> shelves_;
  // How many more blocks of each size may be made. They come to 448 KiB (P10).
  using Allowance = os::Atomic<std::ptrdiff_t>;
  std::array<Allowance, kKinds> allowances_{Allowance(1280), Allowance(48), Allowance(1280)};
};

inline TicketMemory::Block* TicketMemory::Shelf::Take() {
  if (spare == nullptr) {
    if (returned.LoadRelaxed() == nullptr) return nullptr;
    spare = returned.Exchange<os::kAcquire>(nullptr);
  }
  Block* const block = std::exchange(spare, spare->next);
  if (spare != nullptr) PrefetchTicket(spare);  // A worker may have had it last.
  return block;
}

inline TicketMemory::Allocation TicketMemory::Allocate(std::size_t size, std::size_t shard,
                                                       std::size_t kind) {
  Shelf& shelf = ShelfOf(shard, kind);
  if (size + sizeof(Block) <= kBlockSizes[1] && !shelf.in_use.Exchange<os::kAcquire>(true)) {
    Block* block = shelf.Take();
    if (block == nullptr) block = MakeOrBorrow(shelf, kind);
    shelf.in_use.Store(false);
    if (block != nullptr) {
      os::NoteUsable(block + 1, kBlockSizes[kind] - sizeof(Block));
      return {block + 1, true};
    }
  }
  return {::operator new(size), false};
}

inline void TicketMemory::Free(Allocation allocation) noexcept {
  if (!allocation.shelved) return ::operator delete(allocation.memory);
  Block* const block = static_cast<Block*>(allocation.memory) - 1;
  Shelf* const home = block->home;
  os::NoteUnusable(allocation.memory, home->block_size - sizeof(Block));
  Block* newest = home->returned.LoadRelaxed();
  do {
    block->next = newest;
  } while (!home->returned.CompareExchange<os::kRelease>(newest, block));
}

}  // namespace jobpool::detail
