// One future for several. These calls push no job and hold no worker.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/detail/receipt.hpp>
#include <jobpool/future.hpp>

#include <cstddef>
#include <new>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace jobpool {

// What WhenAny gives: which future succeeded first, and its value.
template <class T>
struct First {
  // Its position in the vector, from 0.
  std::size_t index;
  T value;
};
template <>
struct First<void> {
  std::size_t index;
};

// How WhenAll treats a failure.
struct WhenAllOptions {
  // The first future to fail or be dropped cancels the rest. WhenAll still waits for those that are
  // running, so it ends early only if they heed their tokens.
  bool cancel_on_error = false;
};

namespace detail {

enum class Awaits { kAll, kAllOrCancel, kAny };

// Makes the result from the inputs, once all of them have succeeded, or the `winner` has.
using Combine = void (*)(std::span<const Receipt> inputs, std::size_t winner, void* result);

JOBPOOL_API Receipt Join(std::vector<Receipt> inputs, Awaits awaits, const JobType& type,
                         Combine combine);

template <class R, class T>
Future<R> JoinFutures(std::vector<Future<T>>& futures, Awaits awaits, Combine combine) {
  std::vector<Receipt> inputs;
  inputs.reserve(futures.size());
  for (Future<T>& future : futures) inputs.push_back(std::move(PoolAccess::ReceiptOf(future)));
  return PoolAccess::MakeFuture<R>(Join(std::move(inputs), awaits, kResultType<R>, combine));
}

template <class T>
using InTuple = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

template <class T>
InTuple<T> TakeForTuple([[maybe_unused]] const Receipt& input) {
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return input.Get<T>();
  }
}

}  // namespace detail

// Returns a future that is ready once all of these are. It has their values in order, or the
// failure that came first. With no futures it is ready at once.
//
//   const std::vector<int> values = WhenAll(std::move(readings)).Get();
//
// The futures may be of any pools and lanes, and are used up. It throws std::invalid_argument if
// one is not valid, or was read. Cancelling the new future cancels them all. An exception that is
// not passed on goes to its own pool's `on_error`.
template <class T>
auto WhenAll(std::vector<Future<T>> futures, WhenAllOptions options = {}) {
  using Values = std::conditional_t<std::is_void_v<T>, void, std::vector<detail::InTuple<T>>>;
  const auto combine = []([[maybe_unused]] std::span<const detail::Receipt> inputs,
                          std::size_t /*winner*/, [[maybe_unused]] void* result) {
    if constexpr (!std::is_void_v<T>) {
      Values values;
      values.reserve(inputs.size());
      for (const detail::Receipt& input : inputs) values.push_back(input.Get<T>());
      ::new (result) Values(std::move(values));
    }
  };
  const auto awaits = options.cancel_on_error ? detail::Awaits::kAllOrCancel : detail::Awaits::kAll;
  return detail::JoinFutures<Values>(futures, awaits, combine);
}

// Like WhenAll of a vector, but for futures of different types, whose values come as a tuple. A
// Future<void> gives a std::monostate.
template <class... T>
Future<std::tuple<detail::InTuple<T>...>> WhenAll(Future<T>... futures) {
  using Values = std::tuple<detail::InTuple<T>...>;
  std::vector<detail::Receipt> receipts;
  receipts.reserve(sizeof...(T));
  (receipts.push_back(std::move(detail::PoolAccess::ReceiptOf(futures))), ...);
  const auto combine = [](std::span<const detail::Receipt> inputs, std::size_t /*winner*/,
                          void* result) {
    [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      ::new (result) Values(detail::TakeForTuple<T>(inputs[kIndex])...);
    }
    (std::index_sequence_for<T...>());
  };
  return detail::PoolAccess::MakeFuture<Values>(detail::Join(
      std::move(receipts), detail::Awaits::kAll, detail::kResultType<Values>, combine));
}

// Returns a future for the first of these to succeed, and cancels the rest then. If none succeeds,
// it has the failure that came last. With no futures it throws std::invalid_argument.
//
//   const auto [index, fastest] = WhenAny(std::move(replicas)).Get();
//
// It does not wait for the rest. One that is running may go on after the new future is ready, so it
// must own all that it uses.
//
// The futures may be of any pools and lanes, and are used up. It throws std::invalid_argument if
// one is not valid, or was read. Cancelling the new future cancels them all. An exception that is
// not passed on goes to its own pool's `on_error`.
template <class T>
Future<First<T>> WhenAny(std::vector<Future<T>> futures) {
  const auto combine = []([[maybe_unused]] std::span<const detail::Receipt> inputs,
                          std::size_t winner, void* result) {
    if constexpr (std::is_void_v<T>) {
      ::new (result) First<T>{winner};
    } else {
      ::new (result) First<T>{winner, inputs[winner].Get<T>()};
    }
  };
  return detail::JoinFutures<First<T>>(futures, detail::Awaits::kAny, combine);
}

}  // namespace jobpool
