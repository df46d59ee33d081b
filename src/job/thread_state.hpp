// What the library knows about one thread.
#pragma once

#include <os/stack.hpp>

#include <cstddef>
#include <optional>

namespace jobpool::detail {

class Inside;
class PoolIdentity;
class Ticket;

// Only its own thread reads or writes it. Its address identifies the thread.
struct ThreadState {
  // The pool that this thread belongs to, if any. It stays set while a worker's thread_local
  // objects are destroyed.
  const PoolIdentity* pool = nullptr;
  std::optional<std::size_t> worker_index;

  // The rest is kept by Inside.
  Inside* innermost = nullptr;
  const Ticket* outermost_job = nullptr;
  std::size_t depth = 0;

  os::Stack stack;
};

// The calling thread's state, in this copy of the library.
ThreadState& ThisThread();

// Stands for one pool in the state of threads.
//
// A program and its plug-ins may each link a copy of the library, and each copy has thread-local
// storage of its own. So a pool remembers the copy that made it, and all copies use that one's.
class PoolIdentity {
 public:
  PoolIdentity() = default;
  PoolIdentity(const PoolIdentity&) = delete;
  PoolIdentity& operator=(const PoolIdentity&) = delete;

  ThreadState& CallingThread() const { return this_thread_(); }

 private:
  ThreadState& (*this_thread_)() = &ThisThread;
};

}  // namespace jobpool::detail
