#include <os/process.hpp>

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <new>

namespace jobpool::os {

namespace {

std::atomic<unsigned> forks{0};

}  // namespace

ForkDetector::ForkDetector()
    : forks_(&forks), forks_at_birth_(forks.load(std::memory_order_relaxed)) {
  // No once-guard, which a fork could leave locked. Racing threads just count each fork twice.
  static std::atomic<bool> watching{false};
  if (watching.load(std::memory_order_acquire)) return;
  const auto in_child = [] { forks.fetch_add(1, std::memory_order_relaxed); };
  if (pthread_atfork(nullptr, nullptr, in_child) != 0) throw std::bad_alloc();
  watching.store(true, std::memory_order_release);
}

void EndForkedChild(bool success) { _exit(success ? 0 : 1); }

void FailCheck(std::string_view file, std::string_view condition) {
  PrintLine({"jobpool: ", file, ": this should hold, but does not: ", condition});
  std::abort();
}

void PrintLine(std::initializer_list<std::string_view> parts) noexcept {
  std::array<char, 2048> line{};
  std::size_t size = 0;
  for (const std::string_view part : parts) {
    for (const char c : part.substr(0, line.size() - 1 - size)) {
      line[size++] = static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? ' ' : c;
    }
  }
  line[size++] = '\n';
  std::fwrite(line.data(), 1, size, stderr);
}

}  // namespace jobpool::os
