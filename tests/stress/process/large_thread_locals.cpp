// A job gets the stack that was asked for, however much thread-local data the program has. That
// data is a property of the whole program, so this test is a program of its own.

#include <pthread.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <jobpool/jobpool.hpp>

#include "stress/expect.hpp"

namespace {

constexpr std::size_t kKibibyte = 1024;

alignas(32 * kKibibyte) thread_local std::array<volatile char, 240 * kKibibyte> ballast;

// The bytes between the caller's frame and the end of its thread's stack.
std::size_t StackLeft() {
  ballast.back() = 1;
  pthread_attr_t attributes;
  void* end = nullptr;
  std::size_t size = 0;
  EXPECT(pthread_getattr_np(pthread_self(), &attributes) == 0);
  EXPECT(pthread_attr_getstack(&attributes, &end, &size) == 0);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) -
         reinterpret_cast<std::uintptr_t>(end);
}

std::size_t StackOfAJob(std::size_t stack_size) {
  jobpool::Pool pool({.workers = 1, .stack_size = stack_size});
  return pool.Submit(&StackLeft).Get();
}

std::size_t PlatformDefault() {
  pthread_attr_t attributes;
  std::size_t size = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &size);
  pthread_attr_destroy(&attributes);
  return size;
}

}  // namespace

int main() {
  // The sizes rise, because the C library would reuse an earlier, larger stack.
  for (const std::size_t size : {32 * kKibibyte, 256 * kKibibyte, 1024 * kKibibyte + 1}) {
    EXPECT(StackOfAJob(size) >= size);
  }
  EXPECT(StackOfAJob(0) >= PlatformDefault());
}
