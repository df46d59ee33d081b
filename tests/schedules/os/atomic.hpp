// src/os/atomic.hpp under the scheduler: each operation is a step.
#pragma once

#include <os/clock.hpp>

#include "canary.hpp"

#include <cstddef>
#include <utility>

namespace jobpool::os {

template <class T>
class Atomic {
 public:
  constexpr explicit Atomic(T value = {}) : value_(value) {}

  T Load() const { return Access(); }
  void Store(T value) { Access() = value; }
  T Add(T amount) {
    T& value = Access();
    return std::exchange(value, static_cast<T>(value + amount));
  }
  T Subtract(T amount) { return Add(static_cast<T>(-amount)); }
  T Or(T bits) {
    T& value = Access();
    return std::exchange(value, static_cast<T>(value | bits));
  }
  bool Replace(T& expected, T desired) {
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

class Flag {
 public:
  void Set(bool raised) { raised_ = raised; }
  bool Peek() const {
    canary_.Step();
    return raised_;
  }

 private:
  bool raised_ = false;
  schedules::Canary canary_;
};

}  // namespace jobpool::os
