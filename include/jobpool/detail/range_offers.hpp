// Presents a range of jobs to the compiled library a few at a time, so that the range's own code
// never runs under the lock.
#pragma once

#include <jobpool/detail/offer.hpp>

#include <array>
#include <cstddef>
#include <exception>
#include <iterator>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>

namespace jobpool::detail {

// A run of offers that differ only in their `source`.
class Offers {
 public:
  // The sources of the next few jobs, valid until the next call; none at the end.
  virtual std::span<void* const> Next() = 0;

 protected:
  ~Offers() = default;
};

// How PushMany receives an element: as an rvalue from a container that was given up, and otherwise
// as the range yields it.
template <std::ranges::input_range Range>
using ElementSource = std::conditional_t<
    std::is_lvalue_reference_v<Range> || std::ranges::view<std::remove_cvref_t<Range>>,
    std::ranges::range_reference_t<Range>, std::ranges::range_rvalue_reference_t<Range>>;

template <std::ranges::input_range Range>
class RangeOffers final : public Offers {
 public:
  explicit RangeOffers(std::remove_reference_t<Range>& range)
      : position_(std::ranges::begin(range)), end_(std::ranges::end(range)) {}

  // An exception comes after the jobs that precede its cause.
  std::span<void* const> Next() override {
    if (error_ != nullptr) std::rethrow_exception(error_);
    std::size_t count = 0;
    try {
      while (count < kAtOnce && Gather(count)) ++count;
    } catch (...) {
      error_ = std::current_exception();
      if (count == 0 || error_ == nullptr) throw;
    }
    return {sources_.data(), count};
  }

 private:
  using Element = std::remove_cvref_t<std::ranges::range_reference_t<Range>>;
  static constexpr bool kYieldsReferences =
      std::is_reference_v<std::ranges::range_reference_t<Range>>;
  // Jobs that the range makes are lost if they are refused, so only plain data is made ahead.
  static constexpr bool kMayReadAhead =
      std::ranges::forward_range<Range> && sizeof(Element) <= kInlineJobSize &&
      (kYieldsReferences || std::is_trivially_copyable_v<Element>);
  static constexpr std::size_t kAtOnce = kMayReadAhead ? 128 : 1;

  // Steps as late as it can, so that a refusal takes nothing more from a single-pass range.
  bool Gather(std::size_t slot) {
    if (std::exchange(offered_, false)) ++position_;
    if (position_ == end_) return false;
    if constexpr (kYieldsReferences) {
      auto&& job = *position_;
      RequireTarget(job);
      sources_[slot] = Erase(job);
    } else {
      RequireTarget(made_[slot].emplace(*position_));
      sources_[slot] = Erase(*made_[slot]);
    }
    offered_ = true;
    return true;
  }

  std::exception_ptr error_;
  std::ranges::iterator_t<Range> position_;
  std::ranges::sentinel_t<Range> end_;
  bool offered_ = false;
  std::array<void*, kAtOnce> sources_{};
  std::array<std::optional<Element>, kYieldsReferences ? 0 : kAtOnce> made_{};
};

}  // namespace jobpool::detail
