// Parallel sorts.
#pragma once

#include <jobpool/detail/fork.hpp>
#include <jobpool/detail/merge_sorter.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/sorter.hpp>
#include <jobpool/where.hpp>

#include <functional>
#include <iterator>
#include <ranges>

namespace jobpool {
namespace detail {

// std::sortable asks this too, but takes a page to say so.
template <class Compare, class Range>
inline constexpr bool kComparesTwoElements =
    std::indirect_strict_weak_order<Compare, std::ranges::iterator_t<Range>>;

}  // namespace detail

// Sorts the range in place, with O(n log n) comparisons on any input, and waits. It is not stable.
// `compare` is called from several workers at once. A range of proxies, such as a zip with a
// vector<bool>, is sorted on one thread.
//
//   Sort(pool, prices, std::greater());
//
// If `compare` throws, or is not a strict weak order, the range still holds every element, in some
// order. Refusals, exceptions and Cancel are treated as by ForkJoin.
template <std::ranges::random_access_range Range, class Compare = std::ranges::less>
requires detail::kComparesTwoElements<Compare, Range> &&
    std::sortable<std::ranges::iterator_t<Range>, Compare>
void Sort(Where where, Range&& range, Compare compare = {}) {
  detail::RequireTarget(compare);
  const auto first = std::ranges::begin(range);
  const auto last = first + std::ranges::distance(range);
  if (last - first < 2) return;
  detail::Sorter<std::ranges::iterator_t<Range>, Compare> sorter(*where.target().engine, compare);
  const auto sort = [&] { sorter.Sort(first, last); };
  detail::CallInPool(where.target(), detail::Callback::To(sort));
}

// Sorts the range as Sort does, but keeps equal elements in their order.
//
//   StableSort(pool, prices, [](double a, double b) { return std::floor(a) < std::floor(b); });
//
// It needs a buffer as large as the range. With no memory for that it throws std::bad_alloc, and
// has changed nothing. A range that is already sorted needs no buffer. If moving an element throws,
// elements may be left moved-from.
template <std::ranges::random_access_range Range, class Compare = std::ranges::less>
requires detail::kComparesTwoElements<Compare, Range> &&
    std::sortable<std::ranges::iterator_t<Range>, Compare>
void StableSort(Where where, Range&& range, Compare compare = {}) {
  detail::RequireTarget(compare);
  const auto first = std::ranges::begin(range);
  const auto last = first + std::ranges::distance(range);
  if (last - first < 2) return;
  detail::MergeSorter sorter(*where.target().engine, compare, first, last);
  const auto sort = [&] { sorter.Sort(); };
  detail::CallInPool(where.target(), detail::Callback::To(sort));
}

}  // namespace jobpool
