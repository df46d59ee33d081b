#include "harness/count_allocations.hpp"

#include <atomic>
#include <cerrno>

namespace {

std::atomic<std::size_t> allocations{0};

void* Counted(void* memory) {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

}  // namespace

std::size_t bench::AllocationCount() { return allocations.load(std::memory_order_relaxed); }

// NOLINTBEGIN: the C library chose these names.
extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* memory, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept { return Counted(__libc_malloc(size)); }

void* calloc(std::size_t count, std::size_t size) noexcept {
  return Counted(__libc_calloc(count, size));
}

void* realloc(void* memory, std::size_t size) noexcept {
  return Counted(__libc_realloc(memory, size));
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return Counted(__libc_memalign(alignment, size));
}

int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory != nullptr ? 0 : ENOMEM;
}
}
// NOLINTEND
