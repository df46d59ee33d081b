// Forks, and standard error.
#pragma once

#include <atomic>
#include <initializer_list>
#include <string_view>

namespace jobpool::os {

// Remembers the process that made it.
class ForkDetector {
 public:
  ForkDetector();

  bool Forked() const { return forks.load(std::memory_order_relaxed) != forks_at_birth_; }

 private:
  // Changes only in a child, before it can have a second thread.
  static std::atomic<unsigned> forks;

  unsigned forks_at_birth_;
};

// Ends a forked child whose only thread is a copy of a worker, once its job is over.
[[noreturn]] void EndForkedChild(bool success);

// Writes one line to standard error without allocating. Control characters become spaces, and a
// very long line is cut.
void PrintLine(std::initializer_list<std::string_view> parts) noexcept;

}  // namespace jobpool::os
