// Divide and conquer.
#pragma once

#include <jobpool/detail/fork.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/where.hpp>

#include <array>
#include <functional>
#include <type_traits>
#include <utility>

namespace jobpool {
namespace detail {

template <class... Branches>
inline constexpr bool kIsCallableWithNoArguments = (std::is_invocable_v<Branches> && ...);

template <class... Branches>
inline constexpr bool kNoneReturnsATaskThatWouldNeverRun =
    (kIsNotATaskThatWouldNeverRun<std::invoke_result_t<Branches>> && ...);

}  // namespace detail

// Calls each branch once, perhaps in parallel, and waits for them all. Calls can be nested, and
// cost about as much as a few function calls when no other worker is free.
//
//   long Fibonacci(Pool& pool, int n) {
//     if (n < 2) return n;
//     long a = 0;
//     long b = 0;
//     ForkJoin(
//         pool, [&] { a = Fibonacci(pool, n - 1); }, [&] { b = Fibonacci(pool, n - 2); });
//     return a + b;
//   }
//
// Branches must not wait for each other. The first exception skips the branches that have not
// started, and is rethrown once none runs; others go to `on_error`.
//
// From outside the pool the call counts as one job, and throws Error if that is refused or dropped.
// Once it has begun, it ignores Cancel.
//
// A fork is a plain call, and is not offered to other workers, if it is nested more than 128 deep
// on one thread, or if nobody took any of the last thousand forks and six older ones still wait
// for a worker; for more than two branches, four are enough.
template <class... Branches>
requires detail::kIsCallableWithNoArguments<Branches...> &&
    detail::kNoneReturnsATaskThatWouldNeverRun<Branches...>
void ForkJoin(Where where, Branches&&... branches) {
  (detail::RequireTarget(branches), ...);
  const auto run = [&where](auto... calls) {
    if constexpr (sizeof...(calls) == 2) {
      detail::ForkTwo(where.target(), calls...);
    } else if constexpr (sizeof...(calls) != 0) {
      detail::ForkMany(where.target(), std::array{detail::Callback::To(calls)...});
    }
  };
  run([&branches] { static_cast<void>(std::invoke(std::forward<Branches>(branches))); }...);
}

}  // namespace jobpool
