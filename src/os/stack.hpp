// Lets a thread nest calls more deeply than its own stack would allow.
#pragma once

#include <cstdint>

namespace jobpool::os {

// The stack that one thread is running on. Only that thread uses it.
class Stack {
 public:
  // Whether under a quarter of it is left. False on a stack that is not ours, such as a fiber's.
  bool IsLow() {
    if (high_ == 0) Measure();
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    return here - low_ < (high_ - low_) / 4;
  }

  // Calls `function(context)` on this thread but on a new stack, which is freed afterwards.
  // Exceptions pass through. Returns false, without calling it, if no stack can be had.
  bool CallOnExtension(void (*function)(void*), void* context);

 private:
  void Measure();

  std::uintptr_t low_ = 0;
  std::uintptr_t high_ = 0;
};

}  // namespace jobpool::os
