// A parallel merge sort that trusts its comparison with nothing but the order of the result.
//
// Runs move back and forth between the range and a buffer of the same length, and keep their
// positions. Each step says where its elements are if a comparison throws, and in the end that is
// the range. Every loop is bounded by positions and not by what the comparison says.
#pragma once

#include <jobpool/detail/fork.hpp>
#include <jobpool/detail/sorter.hpp>

#include <concepts>
#include <cstddef>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

namespace jobpool::detail {

template <std::random_access_iterator Iterator, class Compare>
class MergeSorter {
 public:
  // The range has at least two elements.
  MergeSorter(Engine& engine, Compare& compare, Iterator first, Iterator last)
      : engine_(engine), steps_(engine, compare), range_(first), size_(last - first) {}
  MergeSorter(const MergeSorter&) = delete;
  MergeSorter& operator=(const MergeSorter&) = delete;

  ~MergeSorter() {
    if (buffer_ == nullptr) return;
    std::destroy_n(buffer_, constructed_);
    std::allocator<Value>().deallocate(buffer_, static_cast<std::size_t>(size_));
  }

  // Call it once, on a thread that can fork.
  void Sort() {
    if (size_ <= kMostInserted) return InsertionSort(range_, range_ + size_);
    if (steps_.IsSorted(range_, range_ + size_)) return;
    buffer_ = std::allocator<Value>().allocate(static_cast<std::size_t>(size_));
    if constexpr (!std::is_trivially_copyable_v<Value>) FillBuffer();
    SortInto<kRange>(0, size_);
  }

 private:
  using Steps = Sorter<Iterator, Compare>;
  using Distance = std::iter_difference_t<Iterator>;
  using Value = std::iter_value_t<Iterator>;

  enum Side : bool { kRange, kBuffer };

  // A stretch of positions on either side.
  struct Run {
    Distance size() const { return last - first; }
    Distance first;
    Distance last;
  };

  // Whether copying two elements costs less than the processor's guessing wrong between them.
  static constexpr bool kCheapToCopy = std::is_trivially_copy_constructible_v<Value> &&
                                       std::is_trivially_move_constructible_v<Value> &&
                                       sizeof(Value) <= 2 * sizeof(void*) &&
                                       std::same_as<std::iter_reference_t<Iterator>, Value&>;
  static constexpr Distance kMostInserted = 6;
  static constexpr Distance kStride = 16;
  // Less than these is not worth another worker's fetching it.
  static constexpr Distance kLeastForked = 256;
  static constexpr Distance kLeastSplit = 4096;

  template <Side kSide>
  auto At(Distance position) const {
    if constexpr (kSide == kBuffer) {
      return buffer_ + static_cast<std::ptrdiff_t>(position);
    } else {
      return range_ + position;
    }
  }

  void FillBuffer() {
    // Only one thread could keep count of what to destroy after an exception.
    if constexpr (std::is_nothrow_move_constructible_v<Value> &&
                  std::is_nothrow_move_assignable_v<Value>) {
      FillInParallel(0, size_);
      constructed_ = size_;
    } else {
      Fill(constructed_, size_);
    }
  }

  void FillInParallel(Distance first, Distance last) const {
    if (last - first < kLeastSplit) return Fill(first, last);
    const Distance middle = first + (last - first) / 2;
    Both(
        true, [&] { FillInParallel(first, middle); }, [&] { FillInParallel(middle, last); });
  }

  // There may be no default constructor, so each element lends its value to make one.
  void Fill(Distance& next, Distance last) const {
    while (next < last) {
      const Iterator element = range_ + next;
      Value* const made = std::construct_at(At<kBuffer>(next), std::ranges::iter_move(element));
      ++next;
      *element = std::move(*made);
    }
  }

  // Sorts a run of the range, and leaves it on side `kTo`. If it throws, the run is in the range.
  template <Side kTo>
  void SortInto(Distance first, Distance last) const {
    constexpr Side kOther = kTo == kRange ? kBuffer : kRange;
    if (last - first <= kMostInserted) {
      InsertionSort(range_ + first, range_ + last);
      if constexpr (kTo == kBuffer) Move<kRange, kBuffer>({first, last}, first);
      return;
    }
    const Distance middle = first + (last - first) / 2;
    bool left_done = false;
    bool right_done = false;
    try {
      Both(
          last - first >= kLeastForked, [&] { SortInto<kOther>(first, middle), left_done = true; },
          [&] { SortInto<kOther>(middle, last), right_done = true; });
      Merge<kOther, kTo>({first, middle}, {middle, last}, first);
    } catch (...) {
      if (left_done && right_done) {
        if (kTo == kBuffer) Move<kBuffer, kRange>({first, last}, first);
      } else if (kOther == kBuffer) {
        if (left_done) Move<kBuffer, kRange>({first, middle}, first);
        if (right_done) Move<kBuffer, kRange>({middle, last}, middle);
      }
      throw;
    }
  }

  // Merges two runs to `out` on the other side. Even if it throws, all of both is there.
  template <Side kFrom, Side kTo>
  void Merge(Run a, Run b, Distance out) const {
    if (a.size() + b.size() < kLeastSplit) return MergeSerially<kFrom, kTo>(a, b, out);
    // The first `half` of the result is the first `taken` of `a`, and the rest comes from `b`.
    const Distance half = (a.size() + b.size()) / 2;
    Distance taken = half > b.size() ? half - b.size() : 0;
    bool left_begun = false;
    bool right_begun = false;
    const auto a_cut = [&] { return a.first + taken; };
    const auto b_cut = [&] { return b.first + half - taken; };
    try {
      for (Distance most = half < a.size() ? half : a.size(); taken < most;) {
        const Distance guess = taken + (most - taken) / 2;
        if (steps_.Less(*At<kFrom>(b.first + half - guess - 1), *At<kFrom>(a.first + guess))) {
          most = guess;
        } else {
          taken = guess + 1;
        }
      }
      Both(
          true,
          [&] {
            left_begun = true, Merge<kFrom, kTo>({a.first, a_cut()}, {b.first, b_cut()}, out);
          },
          [&] {
            right_begun = true;
            Merge<kFrom, kTo>({a_cut(), a.last}, {b_cut(), b.last}, out + half);
          });
    } catch (...) {
      if (!left_begun) Join<kFrom, kTo>({a.first, a_cut()}, {b.first, b_cut()}, out);
      if (!right_begun) Join<kFrom, kTo>({a_cut(), a.last}, {b_cut(), b.last}, out + half);
      throw;
    }
  }

  template <Side kFrom, Side kTo>
  JOBPOOL_OWN_FRAME void MergeSerially(Run a, Run b, Distance out) const {
    const auto from = At<kFrom>(0);
    const auto to = At<kTo>(0);
    const auto merge_until = [&](Distance end) {
      for (; out != end && a.size() != 0 && b.size() != 0; ++out) {
        if (steps_.Less(from[b.first], from[a.first])) {
          to[out] = std::ranges::iter_move(from + b.first++);
        } else {
          to[out] = std::ranges::iter_move(from + a.first++);
        }
      }
    };
    // With few distinct keys, or keys that are nearly in order, one comparison settles a stride.
    const auto take_stride = [&] {
      if (a.size() < kStride || b.size() < kStride) return false;
      const bool from_a = !steps_.Less(from[b.first], from[a.first + kStride - 1]);
      if (!from_a && !steps_.Less(from[b.first + kStride - 1], from[a.first])) return false;
      Distance& first = from_a ? a.first : b.first;
      Move<kFrom, kTo>({first, first + kStride}, out);
      first += kStride;
      out += kStride;
      return true;
    };
    try {
      while (take_stride()) {
        while (take_stride()) {
        }
        merge_until(out + kStride);
      }
      if constexpr (kCheapToCopy) MergeEnds(from, a, b, to, out);
      merge_until(size_);
    } catch (...) {
      Join<kFrom, kTo>(a, b, out);
      throw;
    }
    Join<kFrom, kTo>(a, b, out);
  }

  // Merges as many elements as the shorter run has from the front, and as many from the back, and
  // leaves what is between. It has no branch to guess, and the processor overlaps the two ends.
  // They can take one element twice only if the order is not strict and weak. It has then done
  // nothing, as when it throws, because it only copies.
  template <class From, class To>
  JOBPOOL_OWN_FRAME void MergeEnds(From from, Run& a, Run& b, To to, Distance& out) const {
    const Distance steps = a.size() < b.size() ? a.size() : b.size();
    From a_first = from + a.first;
    From b_first = from + b.first;
    From a_last = from + a.last;
    From b_last = from + b.last;
    To back = to + out + (a.size() + b.size());
    for (To front = to + out, end = front + steps; front != end; ++front) {
      const bool b_is_first = steps_.Less(*b_first, *a_first);
      *front = Pick(b_is_first, b_first, a_first);
      b_first += Distance{b_is_first};
      a_first += Distance{!b_is_first};
      const bool a_is_last = steps_.Less(b_last[-1], a_last[-1]);
      *--back = Pick(a_is_last, a_last - 1, b_last - 1);
      a_last -= Distance{a_is_last};
      b_last -= Distance{!a_is_last};
    }
    if (a_last < a_first || b_last < b_first) return;
    a = {a_first - from, a_last - from};
    b = {b_first - from, b_last - from};
    out += steps;
  }

  // Compilers choose between two integers without a branch. Other values need arithmetic for that.
  template <class From>
  static Value Pick(bool takes_first, From first, From second) {
    if constexpr (std::is_integral_v<Value>) {
      const Value one = *first;
      const Value other = *second;
      return takes_first ? one : other;
    } else {
      return second[(first - second) & -Distance{takes_first}];
    }
  }

  JOBPOOL_OWN_FRAME void InsertionSort(Iterator first, Iterator last) const {
    if constexpr (kCheapToCopy) {
      // Every pair is compared, and an index chooses between the two, so there is no branch to
      // guess.
      for (Iterator next = first + 1; next != last; ++next) {
        for (Iterator at = next; at != first; --at) {
          const Distance swaps{steps_.Less(*at, at[-1])};
          Value lesser = at[swaps - 1];
          Value greater = at[-swaps];
          *at = std::move(greater);
          at[-1] = std::move(lesser);
        }
      }
    } else {
      steps_.InsertionSort(first, last);
    }
  }

  template <Side kFrom, Side kTo>
  void Join(Run a, Run b, Distance out) const {
    Move<kFrom, kTo>(a, out);
    Move<kFrom, kTo>(b, out + a.size());
  }

  template <Side kFrom, Side kTo>
  void Move(Run run, Distance out) const {
    auto to = At<kTo>(out);
    const auto last = At<kFrom>(run.last);
    for (auto from = At<kFrom>(run.first); from != last; ++from, ++to) {
      *to = std::ranges::iter_move(from);
    }
  }

  void Both(bool worth_a_fork, std::invocable auto left, std::invocable auto right) const {
    if (Steps::kMayFork && worth_a_fork) return ForkTwo({&engine_}, left, right);
    left();
    right();
  }

  Engine& engine_;
  const Steps steps_;
  const Iterator range_;
  const Distance size_;
  Value* buffer_ = nullptr;
  Distance constructed_ = 0;
};

}  // namespace jobpool::detail
