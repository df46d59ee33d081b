// Lets a thread nest calls more deeply than its own stack would allow.
#pragma once

#ifdef _MSC_VER
#include <intrin.h>
#endif

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>

namespace jobpool::os {

// The stack that one thread is running on. Only that thread uses it.
class Stack {
 public:
  // Calls `function` on this thread, and on a new stack if under a quarter of this one is left.
  // Exceptions pass through. Returns false, without calling it, if no stack can be had.
  template <std::invocable Function>
  bool CallWithSpace(Function function) {
    if (IsLow()) [[unlikely]] {
      return CallOnExtension([](void* erased) { (*static_cast<Function*>(erased))(); }, &function);
    }
    function();
    return true;
  }
  // Whether that would call it on this stack.
  bool HasSpace() { return !IsLow(); }

 private:
  // False on a stack that is not ours, such as a fiber's.
  bool IsLow() {
    if (high_ == 0) Measure();
#ifdef _MSC_VER
    const auto here = reinterpret_cast<std::uintptr_t>(_AddressOfReturnAddress());
#else
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
#endif
    return here - low_ < (high_ - low_) / 4;
  }

  // At least 1 MiB, so that deep nesting stays far from the system's limit on mappings.
  std::size_t ExtensionSize() const { return std::max<std::size_t>(high_ - low_, 1U << 20U); }

  bool CallOnExtension(void (*function)(void*), void* context);
  void Measure();

  std::uintptr_t low_ = 0;
  std::uintptr_t high_ = 0;
};

}  // namespace jobpool::os
