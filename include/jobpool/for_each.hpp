// Parallel loops.
//
// Free workers take over parts of what is left of a loop, so uneven work is shared out. Loops can
// be nested. A loop that is started from outside the pool counts as one job, and waits for room.
// The workers that help with a loop give way to a more urgent job; the loop's own thread does not.
#pragma once

#include <jobpool/detail/loop.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/proxies.hpp>
#include <jobpool/options.hpp>
#include <jobpool/status.hpp>
#include <jobpool/where.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <ranges>
#include <stop_token>
#include <type_traits>
#include <vector>

namespace jobpool {

// The options of For, ForEach, and the other calls that are loops.
struct LoopOptions {
  // At least this many elements run together, in order on one thread. With 0 the library decides.
  std::size_t grain = 0;
  // When this fires, the loop ends with kCancelled.
  std::stop_token stop{};
  // The most threads that work on this call, including its own. 0 throws std::invalid_argument.
  std::size_t workers = kUnlimited;
};

namespace detail {

template <class Function, class Range>
inline constexpr bool kIsCallableWithAnElement =
    std::is_invocable_v<Function&, std::ranges::range_reference_t<Range>>;

template <class Function, class Index>
inline constexpr bool kIsCallableWithAnIndex = std::is_invocable_v<Function&, Index>;

template <class T>
concept LoopBound = std::integral<T> && sizeof(T) <= sizeof(Position);

template <std::integral T>
constexpr bool IsNegative(T number) {
  if constexpr (std::is_signed_v<T>) return number < 0;
  return false;
}

[[noreturn]] JOBPOOL_API void ThrowNegativeFirst();

// The indexes from `first` up to `last`. Positions are unsigned, so its sums are exact even where
// the bounds' own type would overflow.
template <LoopBound Index>
struct Indexes {
  template <LoopBound First, LoopBound Last>
  Indexes(First first, Last last) : base(static_cast<Position>(static_cast<Index>(first))) {
    if constexpr (std::is_unsigned_v<Index>) {
      if (IsNegative(last)) return;
      if (IsNegative(first)) ThrowNegativeFirst();
    }
    if (static_cast<Index>(first) < static_cast<Index>(last))
      count = static_cast<Position>(static_cast<Index>(last)) - base;
  }
  Index operator[](Position position) const { return static_cast<Index>(base + position); }

  Position base;
  Position count = 0;
};

template <class Function, class... Arguments>
concept LoopFunction = std::is_invocable_v<Function&, Arguments...> &&
    kIsNotATaskThatWouldNeverRun<std::invoke_result_t<Function&, Arguments...>>;

template <class Function, class Index>
concept TakesBeginAndEndAndPerhapsASlot =
    LoopFunction<Function, Index, Index> || LoopFunction<Function, Index, Index, std::size_t>;

template <class Range>
inline constexpr bool kIsBitVector = false;
template <class Allocator>
inline constexpr bool kIsBitVector<std::vector<bool, Allocator>> = true;

// A vector's bits begin a word, so it can be cut between words. Nothing is known of what other
// proxies share, so their ranges cannot be cut at all.
template <class Range>
constexpr Cuts CutsOf() {
  if constexpr (HasSeparateElements<std::ranges::iterator_t<Range>>) return Cuts::kAnywhere;
  return kIsBitVector<std::remove_cvref_t<Range>> ? Cuts::kBetweenWords : Cuts::kNowhere;
}

}  // namespace detail

// Calls `function(i)` for each i in [first, last), on several workers at once, and waits. An empty
// or reversed range does nothing. Throws Error if the loop is refused or stopped.
//
//   For(pool, 0, net.size(), [&](std::size_t i) { prices[i] = net[i] * 1.5; });
//
// An exception, `options.stop`, or cancelling the pool or lane skips the elements that have not
// started. The first exception is rethrown once nothing runs, and others go to `on_error`.
//
// The index has the bounds' common type. If that is unsigned, a range that begins below zero throws
// std::invalid_argument. A negative `last` makes the range empty.
//
// With the default grain, a loop that has no more elements than the pool has workers, and at most
// 4,096, offers each separately, so they can all block at once. A longer one of at most 16 elements
// becomes plain calls when a ForkJoin would, so it is cheap to recurse through For.
template <detail::LoopBound First, detail::LoopBound Last, class Function>
requires detail::kIsCallableWithAnIndex<Function, std::common_type_t<First, Last>> &&
    detail::kIsNotATaskThatWouldNeverRun<
        std::invoke_result_t<Function&, std::common_type_t<First, Last>>>
void For(Where where, First first, Last last, Function&& function,
         const LoopOptions& options = {}) {
  using Index = std::common_type_t<First, Last>;
  using detail::Position;
  detail::RequireTarget(function);
  const detail::Indexes<Index> indexes(first, last);
  const auto run = [&function, indexes](Position from, Position to) {
    const Index end = indexes[to];
    for (Index i = indexes[from]; i < end; i = static_cast<Index>(i + 1)) {
      static_cast<void>(std::invoke(function, Index{i}));
    }
  };
  detail::ThrowUnlessFinished(detail::RunChunks(where.target(), indexes.count, options, run));
}

// As For, but calls `function(begin, end)` or `function(begin, end, slot)` for ranges that cover
// [first, last). None is empty, or shorter than `options.grain` unless it is the only one.
//
//   std::vector<double> sums(4);
//   const auto add = [&](std::size_t begin, std::size_t end, std::size_t slot) {
//     for (std::size_t i = begin; i < end; ++i) sums[slot] += prices[i];
//   };
//   ForRange(pool, 0, prices.size(), add, {.workers = sums.size()});
//
// A slot is below `options.workers`, and below the pool's limit when the call was made. No two
// ranges that run at the same time have the same one, so it can index scratch space.
template <detail::LoopBound First, detail::LoopBound Last, class Function>
requires detail::TakesBeginAndEndAndPerhapsASlot<Function, std::common_type_t<First, Last>>
void ForRange(Where where, First first, Last last, Function&& function,
              const LoopOptions& options = {}) {
  using Index = std::common_type_t<First, Last>;
  using detail::Position;
  constexpr bool kHasSlots = std::is_invocable_v<Function&, Index, Index, std::size_t>;
  struct Body final : detail::LoopBody {
    Body(Function& given, detail::Indexes<Index> all) : call(given), indexes(all) {}
    void Run(Position from, Position to, [[maybe_unused]] void* slot) override {
      if constexpr (kHasSlots) {
        static_cast<void>(std::invoke(call, indexes[from], indexes[to],
                                      std::size_t{*static_cast<std::size_t*>(slot)}));
      } else {
        static_cast<void>(std::invoke(call, indexes[from], indexes[to]));
      }
    }
    Function& call;
    detail::Indexes<Index> indexes;
  } body(function, {first, last});
  detail::RequireTarget(function);
  detail::ThrowUnlessFinished(
      detail::RunRanges(where.target(), body.indexes.count, body, options, kHasSlots));
}

// Calls `function(element)` for each element, on several workers at once, and waits. Returns kOk if
// all were visited, or else the reason, such as kClosed or kCancelled.
//
//   const Status status = ForEach(pool, prices, [](double& price) { price *= 2; });
//
// An exception, `options.stop`, or cancelling the pool or lane skips the elements that have not
// started. The first exception is rethrown once nothing runs, and others go to `on_error`.
//
// A range of proxies, such as a zip with a vector<bool>, runs on one thread.
template <std::ranges::random_access_range Range, class Function>
requires detail::kIsCallableWithAnElement<Function, Range> && detail::kIsNotATaskThatWouldNeverRun<
    std::invoke_result_t<Function&, std::ranges::range_reference_t<Range>>>
    Status ForEach(Where where, Range&& range, Function&& function,
                   const LoopOptions& options = {}) {
  using detail::Position;
  detail::RequireTarget(function);
  const auto begin = std::ranges::begin(range);
  const auto count = static_cast<Position>(std::ranges::distance(range));
  const auto run = [&](Position first, Position last) {
    auto element = begin + static_cast<std::ranges::range_difference_t<Range>>(first);
    for (Position i = first; i < last; ++i, ++element) {
      static_cast<void>(std::invoke(function, *element));
    }
  };
  return detail::RunChunks(where.target(), count, options, run, detail::CutsOf<Range>());
}

}  // namespace jobpool
