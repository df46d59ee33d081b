// Threads, with the stack size, name and signal mask that std::thread cannot set.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <string_view>

namespace jobpool::os {

// What all of a pool's threads have in common, whichever thread starts them.
struct ThreadOptions {
  // With the calling thread's signal mask, or with signals blocked.
  static ThreadOptions Capture(std::size_t stack_size, bool block_signals);

  std::size_t stack_size = 0;
  sigset_t signal_mask{};
};

// Must be joined or detached before it is destroyed or started again. A detached thread may destroy
// its own Thread.
class Thread {
 public:
  // Runs `main(context)` on a thread named NAME-SUFFIX, or throws std::system_error.
  void Start(const ThreadOptions& options, std::string_view name, std::string_view suffix,
             void (*main)(void*), void* context);

  // Returns once the kernel no longer counts the thread.
  void Join();
  void Detach();

 private:
  static void* Enter(void* self);

  pthread_t handle_{};
  pid_t kernel_id_ = 0;
  void (*main_)(void*) = nullptr;
  void* context_ = nullptr;
  const ThreadOptions* options_ = nullptr;
  std::array<char, 16> name_{};
};

}  // namespace jobpool::os
