// Parallel reductions. They are loops, and what for_each.hpp says of those holds for them.
#pragma once

#include <jobpool/detail/loop.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/for_each.hpp>
#include <jobpool/where.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

namespace jobpool {
namespace detail {

template <class Transform, class Range>
using Transformed = std::invoke_result_t<Transform&, std::ranges::range_reference_t<Range>>;

template <class Combine, class T, class Term>
inline constexpr bool kCombinesValuesAndElements = std::is_constructible_v<T, Term>&&
    std::is_invocable_r_v<T, Combine&, T, Term>&& std::is_invocable_r_v<T, Combine&, T, T>;

// C++20 lets T(term) fill an aggregate's first member, and zero the rest.
template <class Term, class T>
inline constexpr bool kTermIsAWholeValueOrElseUseTransformReduce =
    !std::is_aggregate_v<T> || std::is_convertible_v<Term, T>;

template <class From, class To>
concept DropsFraction = std::floating_point<std::remove_cvref_t<From>> && std::integral<To>;

template <class From, class To>
concept DropsDigits = sizeof(To) < sizeof(From) &&
                      ((std::integral<From> && std::integral<To>) ||
                       (std::floating_point<From> && std::floating_point<To>));

// A logical operation wants no more of a term than its truth.
template <class T, class Term, class Combined>
inline constexpr bool kInitHasATypeThatHoldsTheTerms =
    (std::same_as<T, bool> && std::same_as<std::remove_cvref_t<Combined>, bool>) ||
    !(DropsFraction<Term, T> || DropsFraction<Combined, T> ||
      DropsDigits<std::remove_cvref_t<Term>, T>);

template <class Combine>
concept HasOneSignature = !std::is_class_v<Combine> || requires {
  &Combine::operator();
};

// No template can deduce a braced argument, so this tells overloads from a generic operation.
template <class Combine, class T>
concept IsOverloaded = !HasOneSignature<Combine> && requires(Combine & combine, T&& value) {
  combine(std::move(value), {std::move(value)});
};

// Whether T(term) is known to mean the term. It is not if the constructor is explicit, as the one
// that sizes a vector is, unless the term is a view of a T. Nor is it if `combine` has a way of its
// own to add a term.
template <class Term, class T, class Combine>
concept CanBeginAPiece =
    std::same_as<std::remove_cvref_t<Term>, T> || !std::is_class_v<T> ||
    ((std::is_convertible_v<Term, T> || (std::is_class_v<std::remove_cvref_t<Term>> &&
                                         std::is_convertible_v<T, std::remove_cvref_t<Term>>)) &&
     !IsOverloaded<std::remove_cvref_t<Combine>, T>);

// Whether it only adds floating-point numbers from memory, so that nobody can see in which order.
template <class T, class Iterator, class Combine, class Transform>
concept IsPlainSum = std::floating_point<T> && std::contiguous_iterator<Iterator> &&
    std::is_arithmetic_v<std::iter_value_t<Iterator>> &&
    std::same_as<std::remove_const_t<Transform>, std::identity> &&
    (std::same_as<std::remove_const_t<Combine>, std::plus<>> ||
     std::same_as<std::remove_const_t<Combine>, std::plus<T>>);

// A piece's value is a std::optional<T>. The leftmost holds `init`, and the others begin empty.
template <class T, std::random_access_iterator Iterator, class Combine, class Transform>
class Reduction final : public LoopBody {
 public:
  using Value = std::optional<T>;

  static Value Hold(T&& init) { return Value(std::in_place, std::move(init)); }

  Reduction(Iterator begin, Position grain, Combine& combine, Transform& transform)
      : begin_(std::move(begin)), grain_(grain), combine_(combine), transform_(transform) {}

  void Run(Position first, Position last, void* value) override {
    Value& sum = *static_cast<Value*>(value);
    sum.emplace(SumOf(first, last, sum ? &*sum : nullptr));
  }

  bool Split(Halves& halves, void* value) override {
    Value& left = *static_cast<Value*>(value);
    Value right;
    if (!halves.Run(&left, &right)) return false;
    left.emplace(AddHalves(std::move(*left), std::move(*right)));
    return true;
  }

 private:
  // It groups the elements just as the library does when it gives the halves to two threads.
  T SumOf(Position first, Position last, T* so_far) {
    if (!CanHalve(first, last, grain_)) return Fold(first, last, so_far);
    const Position middle = Middle(first, last);
    if constexpr (IsPlainSum<T, Iterator, Combine, Transform>) {
      if (!CanHalve(middle, last, grain_)) return FoldBothHalves(first, last, so_far);
    }
    T left = SumOf(first, middle, so_far);
    return AddHalves(std::move(left), SumOf(middle, last, nullptr));
  }

  // Each addition waits for the one before, so two sums side by side take as long as one.
  T FoldBothHalves(Position first, Position last, T* so_far) {
    const Position middle = Middle(first, last);
    const auto* const terms = std::to_address(begin_);
    T left = Fold(first, first + 1, so_far);
    T right = Fold(middle, middle + 1, nullptr);
    for (Position i = 1; i < middle - first; ++i) {
      left = Add(std::move(left), terms[first + i]);
      right = Add(std::move(right), terms[middle + i]);
    }
    if ((last - first) % 2 != 0) right = Add(std::move(right), terms[last - 1]);
    return Add(std::move(left), std::move(right));
  }

  // A compiler may fuse a multiplication with an addition in one copy of the code and not in
  // another. These two have one copy each, so the bits do not depend on which caller came here.
  JOBPOOL_OWN_FRAME T AddHalves(T&& left, T&& right) {
    return Add(std::move(left), std::move(right));
  }
  JOBPOOL_OWN_FRAME T Fold(Position first, Position last, T* so_far) {
    Iterator element = begin_ + static_cast<std::iter_difference_t<Iterator>>(first);
    T sum = so_far != nullptr ? Add(std::move(*so_far), std::invoke(transform_, *element))
                              : static_cast<T>(std::invoke(transform_, *element));
    while (++first < last) sum = Add(std::move(sum), std::invoke(transform_, *++element));
    return sum;
  }

  template <class Term>
  T Add(T&& sum, Term&& term) {
    return static_cast<T>(std::invoke(combine_, std::move(sum), std::forward<Term>(term)));
  }

  const Iterator begin_;
  const Position grain_;
  Combine& combine_;
  Transform& transform_;
};

// Whether a few copies at each level of a recursion could overflow a small stack.
template <class T>
concept LargeValue = sizeof(T) > 128;

// The same reduction, grouped in the same way, with its values on the heap. Only the calls at the
// end of the recursion have any on the stack, as a serial loop would.
template <class T, std::random_access_iterator Iterator, class Combine, class Transform>
class LargeReduction final : public LoopBody {
 public:
  using Value = std::unique_ptr<T>;

  static Value Hold(T&& init) { return std::make_unique<T>(std::move(init)); }

  LargeReduction(Iterator begin, Position grain, Combine& combine, Transform& transform)
      : begin_(std::move(begin)), grain_(grain), combine_(combine), transform_(transform) {}

  void Run(Position first, Position last, void* value) override {
    Value& sum = *static_cast<Value*>(value);
    if (CanHalve(first, last, grain_)) {
      Value right;
      Run(first, Middle(first, last), &sum);
      Run(Middle(first, last), last, &right);
      return Add(*sum, std::move(*right));
    }
    Iterator element = begin_ + static_cast<std::iter_difference_t<Iterator>>(first);
    for (; first < last; ++first, ++element) {
      sum != nullptr ? Append(*sum, element) : Begin(sum, element);
    }
  }

  bool Split(Halves& halves, void* value) override {
    Value& left = *static_cast<Value*>(value);
    Value right;
    if (!halves.Run(&left, &right)) return false;
    Add(*left, std::move(*right));
    return true;
  }

 private:
  JOBPOOL_OWN_FRAME void Begin(Value& sum, const Iterator& element) {
    sum = std::make_unique<T>(std::invoke(transform_, *element));
  }
  JOBPOOL_OWN_FRAME void Append(T& sum, const Iterator& element) {
    Add(sum, std::invoke(transform_, *element));
  }
  template <class Term>
  JOBPOOL_OWN_FRAME void Add(T& sum, Term&& term) {
    sum = static_cast<T>(std::invoke(combine_, std::move(sum), std::forward<Term>(term)));
  }

  const Iterator begin_;
  const Position grain_;
  Combine& combine_;
  Transform& transform_;
};

// It takes `init` by reference, so that the caller's stack has no further copy.
template <class T, class Range, class Combine, class Transform>
T RunReduction(Target target, Range& range, T& init, Combine& combine, Transform& transform,
               LoopOptions& options) {
  RequireTarget(combine);
  RequireTarget(transform);
  const auto count = static_cast<Position>(std::ranges::distance(range));
  using Iterator = std::ranges::iterator_t<Range>;
  const bool pairs_pieces = IsPlainSum<T, Iterator, Combine, Transform> && options.grain == 0;
  if (!CanBeginAPiece<Transformed<Transform, Range>, T, Combine>) {
    options.grain = SIZE_MAX;  // One piece, which begins with `init`.
  } else if (options.grain == 0) {
    options.grain =
        static_cast<std::size_t>(std::clamp<Position>(count / kMostWays, 1, kMostWays * kMostWays));
  }
  using Body = std::conditional_t<LargeValue<T>, LargeReduction<T, Iterator, Combine, Transform>,
                                  Reduction<T, Iterator, Combine, Transform>>;
  Body body(std::ranges::begin(range), options.grain, combine, transform);
  typename Body::Value sum = Body::Hold(std::move(init));
  // The body halves each chunk once more, so the grouping stays the same.
  if (pairs_pieces) options.grain *= 2;
  // Where a piece is cut into chunks depends on the clock, and may decide what is fused.
  const bool may_round =
      !std::integral<T> && CanBeginAPiece<Transformed<Transform, Range>, T, Combine>;
  const Cuts cuts = may_round ? Cuts::kBetweenGrains : Cuts::kAnywhere;
  ThrowUnlessFinished(RunLoop(target, count, body, &sum, options, cuts));
  return std::move(*sum);
}

}  // namespace detail

// Returns init + transform(a) + transform(b) + ..., computed in parallel, where `combine` is the +.
// It may regroup the terms but never reorders them, so `combine` must be associative and need not
// commute.
//
//   const auto square = [](double x) { return x * x; };
//   const double sum_of_squares = TransformReduce(pool, prices, 0.0, std::plus(), square);
//
// `init` is used once, on the left, and gives the result its type. Each other piece starts from its
// first term, converted to T. The grouping depends only on the length and on `options.grain`, so
// even a sum of doubles has the same bits on any pool. It stops and throws as For does.
//
// If T is a class whose constructor from a term is explicit, or `combine` is overloaded, T(term)
// may mean something else. The terms are then added on one thread, unless `transform` returns a T.
// A conversion from a view, such as from a std::string_view to a std::string, counts as implicit.
//
// A T of more than 128 bytes is kept on the heap, so a worker's stack needs room only for one call
// of `transform` and `combine`.
template <std::ranges::random_access_range Range, std::movable T, class Combine, class Transform>
requires detail::kIsCallableWithAnElement<Transform, Range> &&
    detail::kTermIsAWholeValueOrElseUseTransformReduce<detail::Transformed<Transform, Range>, T> &&
    detail::kCombinesValuesAndElements<Combine, T, detail::Transformed<Transform, Range>> &&
    detail::kInitHasATypeThatHoldsTheTerms<
        T, detail::Transformed<Transform, Range>,
        std::invoke_result_t<Combine&, T, detail::Transformed<Transform, Range>>>
        T TransformReduce(Where where, Range&& range, T init, Combine&& combine,
                          Transform&& transform, LoopOptions options = {}) {
  return detail::RunReduction(where.target(), range, init, combine, transform, options);
}

// Returns init + a + b + ..., computed in parallel, where `combine` is the +. That must be
// associative, and is also called on two partial results.
//
//   const double total = Reduce(pool, prices, 0.0, std::plus());
//
// The result has the type of `init`, which must hold any element: a sum of doubles needs 0.0.
// Otherwise it behaves as TransformReduce does.
template <std::ranges::random_access_range Range, std::movable T, class Combine>
requires detail::kTermIsAWholeValueOrElseUseTransformReduce<std::ranges::range_reference_t<Range>,
                                                            T> &&
    detail::kCombinesValuesAndElements<Combine, T, std::ranges::range_reference_t<Range>> &&
    detail::kInitHasATypeThatHoldsTheTerms<
        T, std::ranges::range_reference_t<Range>,
        std::invoke_result_t<Combine&, T, std::ranges::range_reference_t<Range>>>
        T Reduce(Where where, Range&& range, T init, Combine&& combine, LoopOptions options = {}) {
  const std::identity unchanged;
  return detail::RunReduction(where.target(), range, init, combine, unchanged, options);
}

}  // namespace jobpool
