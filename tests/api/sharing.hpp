// What the tests of promises, shared futures and the like have in common.
#pragma once

#include <concepts>
#include <coroutine>
#include <exception>
#include <jobpool/coroutine.hpp>
#include <stdexcept>
#include <utility>
#include <vector>

#include "api/fixtures.hpp"

namespace jobpool::test::sharing {

using IntTask = std::function<Task<int>()>;

inline int Twice(int value) { return 2 * value; }

inline std::exception_ptr Oops() { return std::make_exception_ptr(std::runtime_error("oops")); }

// Long enough that a stack frame for each link would overflow a thread's stack.
inline int LongChain() { return Rounds(100'000); }

template <class T, std::same_as<Future<T>>... More>
std::vector<Future<T>> VectorOf(Future<T> first, More... more) {
  std::vector<Future<T>> futures;
  futures.push_back(std::move(first));
  (futures.push_back(std::move(more)), ...);
  return futures;
}

// A coroutine that is no Task. It starts at once, and frees itself.
struct Eager {
  // NOLINTNEXTLINE(readability-identifier-naming): the name is the language's.
  struct promise_type {
    Eager get_return_object() const { return {}; }
    std::suspend_never initial_suspend() const noexcept { return {}; }
    std::suspend_never final_suspend() const noexcept { return {}; }
    void return_void() const {}
    void unhandled_exception() const { std::terminate(); }
  };
};

// Awaits `future` in such a coroutine, and then calls `next`.
template <class AFuture>
// NOLINTNEXTLINE(performance-unnecessary-value-param): the coroutine outlives the call.
Eager AwaitThenCall(AFuture future, VoidJob next) {
  try {
    co_await future;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  next();
}

}  // namespace jobpool::test::sharing
