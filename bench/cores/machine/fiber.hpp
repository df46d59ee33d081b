// A stack and thread-local storage, between which the one real thread switches. This is all that
// ties the machine to x86-64.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

namespace cores {

class Fiber {
 public:
  // Makes this the fiber of the calling thread.
  void AdoptCaller();

  // Makes a fiber that will call `main`, which must not return. Returns its pthread_self().
  pthread_t Prepare(void (*main)());

  // The running fiber calls this. It returns when another one switches back.
  void SwitchTo(Fiber& next);

  // In glibc a thread's handle is the address of its thread-local storage.
  pthread_t handle() const { return storage_; }

 private:
  static void* LendStorage(void* fiber);

  void* stack_ = nullptr;
  std::atomic<std::uintptr_t> storage_ = 0;
};

}  // namespace cores
