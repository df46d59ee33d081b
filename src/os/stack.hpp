// Lets a thread nest calls more deeply than its own stack would allow.
#pragma once

#include <concepts>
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

 private:
  // False on a stack that is not ours, such as a fiber's.
  bool IsLow() {
    if (high_ == 0) Measure();
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    return here - low_ < (high_ - low_) / 4;
  }

  bool CallOnExtension(void (*function)(void*), void* context);
  void Measure();

  std::uintptr_t low_ = 0;
  std::uintptr_t high_ = 0;
};

}  // namespace jobpool::os
