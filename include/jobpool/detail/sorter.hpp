// A parallel quicksort that trusts its comparison with nothing but the order of the result.
//
// Elements are only ever swapped, and never during a comparison, so the range holds a permutation
// whenever one throws. Every scan is bounded by positions and not by what the comparison says.
#pragma once

#include <jobpool/detail/fork.hpp>
#include <jobpool/detail/proxies.hpp>

#include <bit>
#include <concepts>
#include <cstdint>
#include <functional>
#include <iterator>
#include <type_traits>

namespace jobpool::detail {

template <std::random_access_iterator Iterator, class Compare>
class Sorter {
 public:
  Sorter(Engine& engine, Compare& compare) : engine_(engine), compare_(compare) {}

  // The range has at least two elements.
  void Sort(Iterator first, Iterator last) {
    if (IsSorted(first, last)) return;
    const auto levels = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(last - first)));
    Quicksort(first, last, 3 * levels, true);
  }

  // A merge sort needs the following too.
  using Distance = std::iter_difference_t<Iterator>;
  using Value = std::iter_value_t<Iterator>;

  static constexpr bool kMayFork = HasSeparateElements<Iterator>;

  template <class A, class B>
  bool Less(A&& a, B&& b) const {
    return static_cast<bool>(std::invoke(compare_, std::forward<A>(a), std::forward<B>(b)));
  }

  bool IsSorted(Iterator first, Iterator last) const {
    if (kMayFork && last - first > kMostCheckedAtOnce) {
      const Iterator middle = first + (last - first) / 2;
      bool left = false;
      bool right = false;
      ForkTwo(
          {&engine_}, [&] { left = IsSorted(first, middle + 1); },
          [&] { right = IsSorted(middle, last); });
      return left && right;
    }
    // A run of fixed length with no early exit can be compared with vector instructions.
    constexpr Distance kRun = 32;
    for (; last - first > kRun; first += kRun) {
      unsigned descents = 0;
      for (Distance i = 0; i < kRun; ++i) descents |= Less(first[i + 1], first[i]) ? 1U : 0U;
      if (descents != 0) return false;
    }
    while (++first != last) {
      if (Less(*first, first[-1])) return false;
    }
    return true;
  }

  // It is stable.
  void InsertionSort(Iterator first, Iterator last) const {
    for (Iterator next = first; next != last; ++next) {
      for (Iterator at = next; at != first && Less(*at, at[-1]); --at) {
        std::ranges::iter_swap(at, at - 1);
      }
    }
  }

 private:
  static constexpr Distance kMostInserted = 12;
  // Shorter ranges are not worth another worker's fetching them.
  static constexpr Distance kLeastForked = 256;
  static constexpr Distance kMostCheckedAtOnce = 16384;
  // Whether swapping two elements costs less than the processor's guessing wrong whether to.
  static constexpr bool kCheapToSwap =
      std::is_trivially_copyable_v<Value> && std::copy_constructible<Value> &&
      sizeof(Value) <= 2 * sizeof(void*) && std::same_as<std::iter_reference_t<Iterator>, Value&>;

  // Unless the range is `leftmost`, the element before it is an earlier pivot. Nothing in the range
  // is less than that, and no thread moves it again.
  void Quicksort(Iterator first, Iterator last, int levels_left, bool leftmost) const {
    while (last - first > kMostInserted) {
      if (levels_left-- == 0) return Heapsort(first, last - first);
      ChoosePivot(first, last - first);
      if (!leftmost && !Less(first[-1], *first)) {
        // The pivot is the least value here, so all that equal it are in place once they are first.
        first =
            1 + Partition(first, last, [this](auto&& a, auto&& b) { return !this->Less(b, a); });
        continue;
      }
      const Iterator pivot =
          Partition(first, last, [this](auto&& a, auto&& b) { return this->Less(a, b); });
      const auto left = [&] { Quicksort(first, pivot, levels_left, leftmost); };
      const auto right = [&] { Quicksort(pivot + 1, last, levels_left, false); };
      if (kMayFork && last - first >= kLeastForked) return ForkTwo({&engine_}, left, right);
      left();
      first = pivot + 1;
      leftmost = false;
    }
    InsertionSort(first, last);
  }

  // Swaps an estimate of the median to the front.
  void ChoosePivot(Iterator first, Distance size) const {
    const Distance step = size / 9;
    const auto median_from = [&](Distance i) {
      return Median(first + i * step, first + (i + 3) * step, first + (i + 6) * step);
    };
    const Iterator pivot = size < kLeastForked
                               ? median_from(1)
                               : Median(median_from(0), median_from(1), median_from(2));
    std::ranges::iter_swap(first, pivot);
  }

  Iterator Median(Iterator a, Iterator b, Iterator c) const {
    const bool a_before_b = Less(*a, *b);
    if (a_before_b == Less(*b, *c)) return b;
    return a_before_b == Less(*a, *c) ? c : a;
  }

  // Moves the elements that go `before` the pivot, which is first, to its left. Returns where the
  // pivot then is.
  template <class Before>
  static Iterator Partition(Iterator first, Iterator last, Before before) {
    Iterator boundary = first + 1;
    if constexpr (kCheapToSwap) {
      Value pivot = *first;
      for (Iterator next = boundary; next != last; ++next) {
        const bool goes_left = before(*next, pivot);
        std::ranges::iter_swap(boundary, next);
        boundary += goes_left ? 1 : 0;
      }
    } else {
      for (;; std::ranges::iter_swap(boundary++, --last)) {
        while (boundary != last && before(*boundary, *first)) ++boundary;
        while (last - boundary > 1 && !before(last[-1], *first)) --last;
        if (last - boundary <= 1) break;
      }
    }
    std::ranges::iter_swap(first, --boundary);
    return boundary;
  }

  // For a range whose pivots keep being bad.
  void Heapsort(Iterator heap, Distance size) const {
    for (Distance parent = size / 2; parent > 0;) SiftDown(heap, --parent, size);
    while (size > 1) {
      std::ranges::iter_swap(heap, heap + --size);
      SiftDown(heap, 0, size);
    }
  }

  void SiftDown(Iterator heap, Distance parent, Distance size) const {
    while (parent < size / 2) {
      Distance child = 2 * parent + 1;
      if (child + 1 < size && Less(heap[child], heap[child + 1])) ++child;
      if (!Less(heap[parent], heap[child])) return;
      std::ranges::iter_swap(heap + parent, heap + child);
      parent = child;
    }
  }

  Engine& engine_;
  Compare& compare_;
};

}  // namespace jobpool::detail
