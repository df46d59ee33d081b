// A thread's floating-point mode: how it rounds, whether it flushes tiny numbers to zero, and which
// exceptions trap. The flags that say which exceptions have happened are no part of it.
#pragma once

#include <cfenv>
#include <cstdint>

namespace jobpool::os {

using FloatMode = std::uint64_t;

// fegetenv would do, but it takes several times as long as a whole fork.
#if defined(__SSE__)

inline constexpr std::uint32_t kSseFlags = 0x3F;

inline FloatMode CurrentFloatMode() {
  std::uint16_t x87 = 0;
  asm volatile("fnstcw %0" : "=m"(x87));
  return FloatMode{x87} << 32U | (__builtin_ia32_stmxcsr() & ~kSseFlags);
}

inline void SetFloatMode(FloatMode mode) {
  const auto x87 = static_cast<std::uint16_t>(mode >> 32U);
  asm volatile("fnclex; fldcw %0" : : "m"(x87));  // A stale flag would trap once it is unmasked.
  __builtin_ia32_ldmxcsr(static_cast<std::uint32_t>(mode) | (__builtin_ia32_stmxcsr() & kSseFlags));
}

#elif defined(__aarch64__)

inline FloatMode CurrentFloatMode() {
  FloatMode mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

inline void SetFloatMode(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }

#else

inline FloatMode CurrentFloatMode() { return static_cast<FloatMode>(std::fegetround()); }
inline void SetFloatMode(FloatMode mode) { std::fesetround(static_cast<int>(mode)); }

#endif

// Puts the calling thread in another thread's mode for a scope.
class FloatModeScope {
 public:
  explicit FloatModeScope(FloatMode mode) : own_(CurrentFloatMode()) {
    if (mode != own_) SetFloatMode(mode);
  }
  ~FloatModeScope() {
    if (CurrentFloatMode() != own_) SetFloatMode(own_);
  }
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;

 private:
  const FloatMode own_;
};

}  // namespace jobpool::os
