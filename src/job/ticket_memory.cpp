#include "job/ticket_memory.hpp"

#include <os/compiler.hpp>

namespace jobpool::detail {
namespace {

constexpr std::align_val_t kBlockAlignment{os::kCacheLine};

}  // namespace

TicketMemory::TicketMemory(std::size_t shards)
    : shards_(shards), shelves_(std::make_unique<Shelf[]>(kKinds * shards)) {
  for (std::size_t index = 0; index < kKinds * shards; ++index) {
    shelves_[index].block_size = kBlockSizes[index % kKinds];
  }
}

TicketMemory::~TicketMemory() {
  for (std::size_t index = 0; index < kKinds * shards_; ++index) {
    while (Block* const block = shelves_[index].Take()) ::operator delete(block, kBlockAlignment);
  }
}

// A thread that has stopped pushing must not keep the blocks from one that has begun. But while
// they are all in use, a look at another shard only disturbs that. So after one look at each, the
// looks are few.
JOBPOOL_NOINLINE TicketMemory::Block* TicketMemory::MakeOrBorrow(Shelf& shelf, std::size_t kind) {
  constexpr std::size_t kFailuresPerLook = 32;
  os::Atomic<std::ptrdiff_t>& allowance = allowances_[kind];
  if (allowance.LoadRelaxed() > 0 && allowance.Add<os::kRelaxed>(-1) > 0) {
    void* const memory = ::operator new(kBlockSizes[kind], kBlockAlignment, std::nothrow);
    return memory != nullptr ? ::new (memory) Block{&shelf} : nullptr;
  }
  while (shelf.failures < shards_ || shelf.failures % kFailuresPerLook == 0) {
    Shelf& lender = ShelfOf(shelf.lender, kind);
    if (!lender.in_use.Exchange<os::kAcquire>(true)) {
      Block* const block = lender.Take();
      lender.in_use.Store(false);
      if (block != nullptr) {
        shelf.failures = 0;
        block->home = &shelf;
        return block;
      }
    }
    shelf.lender = (shelf.lender + 1) % shards_;
    ++shelf.failures;
  }
  ++shelf.failures;
  return nullptr;
}

}  // namespace jobpool::detail
