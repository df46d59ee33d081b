// src/os/raw_atomic.hpp under the scheduler: each operation is a step.
#pragma once

#include "canary.hpp"

#include <atomic>
#include <utility>

namespace jobpool::os {

// The scheduler is sequentially consistent, so the memory orders are ignored.
template <class T>
class RawAtomic {
 public:
  constexpr explicit RawAtomic(T value) : value_(value) {}

  T load(std::memory_order /*order*/) const { return Access(); }
  void store(T value, std::memory_order /*order*/) { Access() = value; }
  T exchange(T value, std::memory_order /*order*/) { return std::exchange(Access(), value); }
  T fetch_add(T amount, std::memory_order /*order*/) {
    T& value = Access();
    return std::exchange(value, static_cast<T>(value + amount));
  }
  T fetch_sub(T amount, std::memory_order order) {
    return fetch_add(static_cast<T>(-amount), order);
  }
  T fetch_or(T bits, std::memory_order /*order*/) {
    T& value = Access();
    return std::exchange(value, static_cast<T>(value | bits));
  }
  bool compare_exchange_strong(T& expected, T desired, std::memory_order /*order*/) {
    T& value = Access();
    if (std::exchange(expected, value) != value) return false;
    value = desired;
    return true;
  }

 private:
  T& Access() const {
    canary_.Step();
    return value_;
  }

  mutable T value_;
  schedules::Canary canary_;
};

}  // namespace jobpool::os
