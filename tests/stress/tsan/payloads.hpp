// Plain data for jobs to hand over, as values and in exceptions, where the sanitizer can watch it.
#pragma once

#include <concepts>
#include <string>

#include "stress/expect.hpp"

namespace jobpool::test {

// It is long enough to live on the heap.
inline std::string Text() { return std::string(100, 'x'); }

struct Failure {
  std::string text = Text();
};

void ExpectFailure(std::invocable auto action) {
  try {
    action();
    EXPECT(false);
  } catch (const Failure& failure) {
    EXPECT(failure.text == Text());
  }
}

}  // namespace jobpool::test
