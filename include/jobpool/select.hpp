// Finding and copying the elements that a predicate accepts. These are loops, and what for_each.hpp
// says of those holds for them.
#pragma once

#include <jobpool/detail/blocks.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/for_each.hpp>
#include <jobpool/where.hpp>

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

namespace jobpool {
namespace detail {

template <class Predicate, class Range>
inline constexpr bool kSaysWhetherAnElementMatches =
    std::predicate<Predicate&, std::ranges::range_reference_t<Range>>;

template <class Range>
inline constexpr bool kRangeHasAnEnd =
    !std::same_as<std::ranges::sentinel_t<Range>, std::unreachable_sentinel_t>;

template <std::random_access_iterator Iterator, class Predicate>
class Finder final : public SearchBody {
 public:
  Finder(Iterator begin, Predicate& predicate) : begin_(std::move(begin)), predicate_(predicate) {}

  Position Find(Position first, Position last) override {
    Iterator element = Advanced(begin_, first);
    const auto matches = [&] {
      if (std::invoke(predicate_, *element)) return true;
      ++element, ++first;
      return false;
    };
    // With a cheap predicate, a test for the end after each element would be half of the work.
    for (Position fours = (last - first) / 4; fours != 0; --fours) {
      if (matches() || matches() || matches() || matches()) return first;
    }
    while (first != last && !matches()) {
    }
    return first;
  }

 private:
  const Iterator begin_;
  Predicate& predicate_;
};

// A scan of how many elements each block keeps. A bit for each element remembers the answer.
template <std::random_access_iterator Iterator, class Out, class Predicate>
class Filter final : public ScanBody {
 public:
  Filter(Blocks blocks, Iterator begin, Out out, Predicate& predicate)
      : blocks_(blocks),
        words_per_block_(static_cast<std::size_t>(Blocks{blocks.Begin(1), kWordBits}.Count())),
        begin_(std::move(begin)),
        output_(std::move(out)),
        predicate_(predicate),
        kept_before_(static_cast<std::size_t>(blocks.Count()) + 1),
        words_(new Word[(kept_before_.size() - 1) * words_per_block_]) {}

  Out Run(Target target, const LoopOptions& options) {
    RunScan(target, blocks_, *this, Output<Out>::kWrites, options);
    return output_.End(kept_before_.back());
  }

 private:
  using Word = std::uint64_t;
  static constexpr Position kWordBits = 64;

  void Summarize(Block block) override {
    Iterator element = Advanced(begin_, block.first);
    Word* word = &words_[block.index * words_per_block_];
    Position kept = 0;
    for (Position left = block.last - block.first; left != 0; ++word) {
      const Position length = left < kWordBits ? left : kWordBits;
      Word bits = 0;
      for (Position bit = 0; bit != length; ++bit, ++element) {
        bits |= Word{static_cast<bool>(std::invoke(predicate_, *element))} << bit;
      }
      *word = bits;
      kept += static_cast<Position>(std::popcount(bits));
      left -= length;
    }
    kept_before_[block.index + 1] = kept;
  }

  void Carry(std::size_t index) override { kept_before_[index + 1] += kept_before_[index]; }

  void Write(Block block) override {
    auto&& out = output_.At(kept_before_[block.index]);
    const Word* word = &words_[block.index * words_per_block_];
    for (Position first = block.first; first < block.last; first += kWordBits, ++word) {
      const Iterator elements = Advanced(begin_, first);
      for (Word bits = *word; bits != 0; bits &= bits - 1, ++out) {
        *out = *Advanced(elements, static_cast<Position>(std::countr_zero(bits)));
      }
    }
  }

  const Blocks blocks_;
  const std::size_t words_per_block_;
  const Iterator begin_;
  Output<Out> output_;
  Predicate& predicate_;
  std::vector<Position> kept_before_;
  // They begin unset, so that their pages are first touched in parallel.
  const std::unique_ptr<Word[]> words_;
};

}  // namespace detail

// Returns an iterator to the first element that `predicate` accepts, or to the end.
//
//   const auto dear = FindIf(pool, prices, [](double price) { return price > 100; });
//
// The workers search from the front, and stop soon after a match. So `predicate` may be asked about
// some elements beyond the first match, and an exception from one of those is rethrown too.
// Otherwise it stops and throws as For does. But a search that is stopped after it has a match
// returns that match. It needs constant memory.
template <std::ranges::random_access_range Range, class Predicate>
requires detail::kSaysWhetherAnElementMatches<Predicate, Range> && detail::kRangeHasAnEnd<Range>
    std::ranges::borrowed_iterator_t<Range> FindIf(Where where, Range&& range,
                                                   Predicate&& predicate,
                                                   const LoopOptions& options = {}) {
  detail::RequireTarget(predicate);
  const auto begin = std::ranges::begin(range);
  const auto count = static_cast<detail::Position>(std::ranges::distance(range));
  detail::Finder finder(begin, predicate);
  return detail::Advanced(begin, detail::RunSearch(where.target(), count, finder, options));
}

// Copies the elements that `predicate` accepts to `out`, in their order, and returns the end of
// what it wrote. It asks once about each element. The output must not overlap the range.
//
//   std::vector<double> cheap(prices.size());
//   const auto is_cheap = [](double price) { return price < 10; };
//   cheap.erase(CopyIf(pool, prices, cheap.begin(), is_cheap), cheap.end());
//
// It stops and throws as For does, and may then have written any part of the output. An output that
// is not random-access, or that yields proxies, is written by one thread, in order. It needs one
// bit for each element, and a count for each block of `options.grain`.
template <std::ranges::random_access_range Range, class Out, class Predicate>
requires detail::kSaysWhetherAnElementMatches<Predicate, Range> &&
    detail::kOutputTakesTheResults<Out, std::ranges::range_reference_t<Range>>
        Out CopyIf(Where where, Range&& range, Out out, Predicate&& predicate,
                   const LoopOptions& options = {}) {
  detail::RequireTarget(predicate);
  const auto count = static_cast<detail::Position>(std::ranges::distance(range));
  detail::Filter filter(detail::BlocksOfAScan(count, options.grain, detail::Carries::kCheap),
                        std::ranges::begin(range), std::move(out), predicate);
  return filter.Run(where.target(), options);
}

}  // namespace jobpool
