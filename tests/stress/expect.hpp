// An assertion for where doctest's cannot go: forked children and programs with their own main.
#pragma once

#include <cstdio>
#include <cstdlib>

// Aborts, naming the line, unless the condition holds. Passing synchronises nothing, so it hides no
// race from ThreadSanitizer, and allocates nothing.
#define EXPECT(...) \
  ::jobpool::test::Expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

namespace jobpool::test {

inline void Expect(bool holds, const char* condition, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
  std::abort();
}

}  // namespace jobpool::test
