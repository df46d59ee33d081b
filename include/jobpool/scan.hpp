// Parallel prefix sums. They are loops, and what for_each.hpp says of those holds for them.
#pragma once

#include <jobpool/detail/blocks.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/for_each.hpp>
#include <jobpool/reduce.hpp>
#include <jobpool/where.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <iterator>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

namespace jobpool {
namespace detail {

// A scan may read an element twice, so it never moves from one.
template <class Iterator, class Yielded = std::iter_reference_t<Iterator>>
using ScanTerm = std::conditional_t<std::is_rvalue_reference_v<Yielded>,
                                    const std::remove_reference_t<Yielded>&, Yielded>;

template <class T, class Range, class Out, class Combine,
          class Term = ScanTerm<std::ranges::iterator_t<Range>>>
concept Scannable = std::copyable<T> && kTermIsAWholeValueOrElseUseTransformReduce<Term, T> &&
    kCombinesValuesAndElements<Combine, T, Term> &&
    kInitHasATypeThatHoldsTheTerms<T, Term, std::invoke_result_t<Combine&, T, Term>> &&
    kOutputTakesTheResults<Out, const T&>;

enum class ScanKind { kInclusive, kExclusive };

template <ScanKind kKind, class T, std::random_access_iterator Iterator, class Out, class Combine>
class Scan final : public ScanBody {
 public:
  Scan(Blocks blocks, Iterator begin, Out out, Combine& combine)
      : blocks_(blocks),
        begin_(std::move(begin)),
        output_(std::move(out)),
        combine_(combine),
        carries_(static_cast<std::size_t>(blocks.Count()) + 1) {
    RequireTarget(combine);
  }

  void BeginWith(T&& init) { carries_.front().emplace(std::move(init)); }

  Out Run(Target target, const LoopOptions& options) {
    RunScan(target, blocks_, *this, kSummarizes ? Output<Out>::kWrites : Writes::kInOrder, options);
    return output_.End(blocks_.elements);
  }

 private:
  using Term = ScanTerm<Iterator>;
  // A large sum stays on the heap. A small one is a local, which can be kept in a register.
  using Sum = std::conditional_t<LargeValue<T>, T&&, T>;

  // Otherwise each block is written in turn, and leaves its sum to the next.
  static constexpr bool kSummarizes = CanBeginAPiece<Term, T, Combine>;
  // A floating-point addition takes several cycles. So neighbours are added to each other first,
  // and fewer additions wait for the running sum.
  static constexpr bool kRegroups = std::is_floating_point_v<T>;

  // The sum of a block waits in the place of the next one's carry. There is only one copy of this
  // code, so a sum has the same bits whoever asks for it.
  JOBPOOL_OWN_FRAME void Summarize(Block block) override {
    if constexpr (kSummarizes) {
      if (block.last == blocks_.elements) return;
      Iterator element = Advanced(begin_, block.first);
      Position left = block.last - block.first;
      std::optional<T>& place = carries_[block.index + 1];
      Sum sum = std::move(place.emplace(Read(element)));
      ++element, --left;
      if constexpr (kRegroups) {
        for (; left >= 4; left -= 4, element += 4) {
          T four = SumOfTwo(element);
          Add(four, SumOfTwo(element + 2));
          Add(sum, std::move(four));
        }
      }
      for (; left != 0; ++element, --left) Add(sum, Read(element));
      if constexpr (!LargeValue<T>) *place = std::move(sum);
    }
  }

  T SumOfTwo(const Iterator& first) const {
    T sum = static_cast<T>(Read(first));
    Add(sum, Read(first + 1));
    return sum;
  }

  JOBPOOL_OWN_FRAME void Carry(std::size_t index) override {
    std::optional<T>& next = carries_[index + 1];
    if (!next || !carries_[index]) return;
    T sum = *carries_[index];
    Add(sum, std::move(*next));
    *next = std::move(sum);
  }

  void Write(Block block) override { WriteAndCarry(block, !kSummarizes); }

  // No grouping changes a sum of integers, so they need no summary here.
  void Finish(Block block) override {
    std::is_integral_v<T> ? WriteAndCarry(block, true) : ScanBody::Finish(block);
  }

  JOBPOOL_OWN_FRAME void WriteAndCarry(Block block, bool carries_on) {
    Iterator element = Advanced(begin_, block.first);
    Position left = block.last - block.first;
    auto&& out = output_.At(block.first);
    std::optional<T>& carry = carries_[block.index];
    if (!carry) {  // An inclusive scan begins with its first element.
      *out = std::as_const(carry.emplace(Read(element)));
      ++out, ++element, --left;
    }
    Sum sum = std::move(*carry);
    if constexpr (kRegroups) {
      for (; left >= 2; left -= 2, element += 2) {
        const T before = sum;
        T between = sum;
        T two = static_cast<T>(Read(element));
        Add(between, T{two});
        Add(two, Read(element + 1));
        Add(sum, std::move(two));
        *out = kKind == ScanKind::kInclusive ? std::as_const(between) : before, ++out;
        *out = kKind == ScanKind::kInclusive ? std::as_const(sum) : between, ++out;
      }
    }
    for (; left != 0; ++out, ++element, --left) {
      if constexpr (kKind == ScanKind::kInclusive) {
        Add(sum, Read(element));
        *out = std::as_const(sum);
      } else {
        const T before = sum;  // The element may be where this goes.
        Add(sum, Read(element));
        *out = before;
      }
    }
    if (carries_on) carries_[block.index + 1].emplace(std::move(sum));
  }

  static Term Read(const Iterator& element) { return *element; }

  template <class Addend>
  void Add(T& sum, Addend&& addend) const {
    sum = static_cast<T>(std::invoke(combine_, std::move(sum), std::forward<Addend>(addend)));
  }

  const Blocks blocks_;
  const Iterator begin_;
  Output<Out> output_;
  Combine& combine_;
  // The sum of all that is before each block. It is empty where there is nothing.
  std::vector<std::optional<T>> carries_;
};

template <ScanKind kKind, class T, class Range, class Out, class Combine>
auto MakeScan(Range& range, Out out, Combine& combine, std::size_t grain) {
  const auto count = static_cast<Position>(std::ranges::distance(range));
  return Scan<kKind, T, std::ranges::iterator_t<Range>, Out, Combine>(
      BlocksOfAScan(count, grain, Carries::kLikeAnElement), std::ranges::begin(range),
      std::move(out), combine);
}

}  // namespace detail

// Writes a, a + b, a + b + c, ... to `out`, where `combine` is the +, and returns the end of what
// it wrote. `out` may be the range's own beginning, but must not overlap the range in any other
// way.
//
//   InclusiveScan(pool, prices, prices.begin());
//
// The sums have the type of the elements. `combine` must be associative and need not commute, and
// it is also called on two partial sums. The grouping depends only on the length and on
// `options.grain`, so even sums of doubles have the same bits on any pool. It stops and throws as
// For does, and may then have written any part of the output.
//
// An output that is not random-access, or that yields proxies, is written by one thread, in order.
//
// It runs over blocks of `options.grain` elements, by default at most 2,048, and keeps a sum for
// each. A floating-point sum may fall by a rounding error where a block begins, even if no element
// is negative.
template <std::ranges::random_access_range Range, class Out, class Combine = std::plus<>>
requires detail::Scannable<std::ranges::range_value_t<Range>, Range, Out, Combine> Out
InclusiveScan(Where where, Range&& range, Out out, Combine&& combine = {},
              const LoopOptions& options = {}) {
  return detail::MakeScan<detail::ScanKind::kInclusive, std::ranges::range_value_t<Range>>(
             range, std::move(out), combine, options.grain)
      .Run(where.target(), options);
}

// Writes init, init + a, init + a + b, ... to `out`, one sum for each element, and returns the end
// of what it wrote.
//
//   ExclusiveScan(pool, prices, prices.begin(), 0.0);
//
// The sums have the type of `init`, which must hold any element, as for Reduce. Otherwise it
// behaves as InclusiveScan does.
template <std::ranges::random_access_range Range, class Out, class T, class Combine = std::plus<>>
requires detail::Scannable<T, Range, Out, Combine> Out
ExclusiveScan(Where where, Range&& range, Out out, T init, Combine&& combine = {},
              const LoopOptions& options = {}) {
  auto scan = detail::MakeScan<detail::ScanKind::kExclusive, T>(range, std::move(out), combine,
                                                                options.grain);
  scan.BeginWith(std::move(init));
  return scan.Run(where.target(), options);
}

}  // namespace jobpool
