// Replaces operator new with one that counts and can fail. The standard library's array and nothrow
// forms call these.

#include "stress/faults/heap.hpp"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

#include "stress/faults/fault.hpp"

namespace jobpool::test {
namespace {

std::atomic<std::size_t> allocations{0};
std::atomic<std::size_t> live_blocks{0};
std::atomic<std::size_t> live_bytes{0};

void* Allocate(std::size_t size, std::size_t alignment) {
  void* block = nullptr;
  if (Fault::Strikes(Resource::kMemory) ||
      posix_memalign(&block, std::max(alignment, sizeof(void*)), size) != 0) {
    throw std::bad_alloc();
  }
  ++allocations;
  ++live_blocks;
  live_bytes += malloc_usable_size(block);
  return block;
}

void Free(void* block) {
  if (block == nullptr) return;
  --live_blocks;
  live_bytes -= malloc_usable_size(block);
  std::free(block);
}

}  // namespace

HeapCounts CountHeap() { return {allocations, live_blocks, live_bytes}; }

}  // namespace jobpool::test

using jobpool::test::Allocate;
using jobpool::test::Free;

void* operator new(std::size_t size) { return Allocate(size, __STDCPP_DEFAULT_NEW_ALIGNMENT__); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return Allocate(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { Free(block); }
void operator delete(void* block, std::size_t) noexcept { Free(block); }
void operator delete(void* block, std::align_val_t) noexcept { Free(block); }
void operator delete(void* block, std::size_t, std::align_val_t) noexcept { Free(block); }
