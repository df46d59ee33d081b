#include "heap.hpp"

#include <malloc.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <new>
#include <span>

namespace schedules {
namespace {

constexpr unsigned char kPoison = 0xDD;

bool checking = false;
bool is_short = false;
long live_blocks = 0;
std::array<void*, 1 << 16> freed;
std::size_t freed_count = 0;

void* Allocate(std::size_t size, std::size_t alignment) noexcept {
  ++live_blocks;
  return alignment <= alignof(std::max_align_t) ? std::malloc(size) : memalign(alignment, size);
}

void Free(void* memory) noexcept {
  if (memory == nullptr) return;
  --live_blocks;
  if (!checking || freed_count == freed.size()) return std::free(memory);
  std::memset(memory, kPoison, malloc_usable_size(memory));
  freed[freed_count++] = memory;
}

}  // namespace

MemoryShortage::MemoryShortage() { is_short = true; }
MemoryShortage::~MemoryShortage() { is_short = false; }

void BeginHeapCheck() {
  checking = true;
  live_blocks = 0;
  freed_count = 0;
}

const char* EndHeapCheck() {
  checking = false;
  for (void* memory : std::span(freed).first(freed_count)) {
    const auto* bytes = static_cast<const unsigned char*>(memory);
    if (bytes[0] != kPoison || std::memcmp(bytes, bytes + 1, malloc_usable_size(memory) - 1) != 0) {
      return "memory was written after it was freed";
    }
    std::free(memory);
  }
  return live_blocks == 0 ? nullptr : "memory was leaked";
}

}  // namespace schedules

void* operator new(std::size_t size) { return schedules::Allocate(size, 1); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return schedules::is_short ? nullptr : schedules::Allocate(size, 1);
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  if (schedules::is_short) throw std::bad_alloc();
  return schedules::Allocate(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* memory) noexcept { schedules::Free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { schedules::Free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  schedules::Free(memory);
}
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  schedules::Free(memory);
}
