// src/os/raw_atomic.hpp under the scheduler: each operation is a step, and a load may be stale.
#pragma once

#include "../store_history.hpp"
#include "../weakening.hpp"
#include "canary.hpp"

#include <cstdint>
#include <type_traits>
#include <utility>

namespace jobpool::os {

template <class T>
class RawAtomic {
 public:
  using Order = schedules::Order;

  constexpr explicit RawAtomic(T value) : value_(value) {}

  T load(Order order) const {
    Step();
    const std::uint64_t bits = history_.Load(Bits(), order);
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(static_cast<std::uintptr_t>(bits));
    } else {
      return static_cast<T>(bits);
    }
  }
  void store(T value, Order order) {
    Step();
    history_.Store(Bits(), order);
    value_ = value;
  }
  T exchange(T value, Order order) {
    Step();
    return Modify(value, order);
  }
  T fetch_add(T amount, Order order) {
    Step();
    return Modify(static_cast<T>(value_ + amount), order);
  }
  T fetch_sub(T amount, Order order) { return fetch_add(static_cast<T>(-amount), order); }
  T fetch_or(T bits, Order order) {
    Step();
    return Modify(static_cast<T>(value_ | bits), order);
  }
  bool compare_exchange_strong(T& expected, T desired, Order order) {
    Step();
    if (value_ == expected) {
      Modify(desired, order);
      return true;
    }
    history_.LoadNewest(order);
    expected = value_;
    return false;
  }

  // What the kernel sees. It is a step, and orders nothing.
  T Newest() const {
    Step();
    return value_;
  }

 private:
  // A static must start at zero, and each schedule finds it so.
  void Step() const {
    canary_.Step();
    if (history_.IsLeftOver()) value_ = T{};
  }

  std::uint64_t Bits() const {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<std::uintptr_t>(value_);
    } else {
      return static_cast<std::uint64_t>(value_);
    }
  }

  T Modify(T value, Order order) {
    history_.Modify(Bits(), order);
    return std::exchange(value_, value);
  }

  mutable T value_;
  schedules::Canary canary_;
  mutable schedules::StoreHistory history_;
};

}  // namespace jobpool::os
