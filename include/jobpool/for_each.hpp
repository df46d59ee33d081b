// A parallel loop.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/pool.hpp>
#include <jobpool/status.hpp>

#include <cstddef>
#include <functional>
#include <ranges>
#include <type_traits>

namespace jobpool {
namespace detail {

// Calls `chunk(first, last)` on the pool for chunks that together make up [0, count).
Status RunChunks(Pool& pool, std::size_t count,
                 const std::function<void(std::size_t, std::size_t)>& chunk);

template <class Function, class Range>
inline constexpr bool kIsCallableWithAnElement =
    std::is_invocable_v<Function&, std::ranges::range_reference_t<Range>>;

}  // namespace detail

// Calls `function(element)` for every element, from several workers at once, and waits. Workers
// take small chunks as they go, so uneven work is shared out.
//
// An exception ends the loop after the chunks under way, and the first is rethrown once nothing
// runs. Otherwise it returns kOk if every element was visited, or why not: kClosed, kCancelled...
template <std::ranges::random_access_range Range, class Function>
requires detail::kIsCallableWithAnElement<Function, Range> Status ForEach(Pool& pool, Range&& range,
                                                                          Function&& function) {
  using Distance = std::ranges::range_difference_t<Range>;
  detail::RequireTarget(function);
  const auto begin = std::ranges::begin(range);
  const auto chunk = [&](std::size_t first, std::size_t last) {
    auto element = begin + static_cast<Distance>(first);
    for (std::size_t i = first; i < last; ++i, ++element) {
      static_cast<void>(std::invoke(function, *element));
    }
  };
  return detail::RunChunks(pool, static_cast<std::size_t>(std::ranges::distance(range)),
                           std::cref(chunk));
}

}  // namespace jobpool
