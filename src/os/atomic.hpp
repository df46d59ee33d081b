// Values that threads share without the lock.
#pragma once

#include <os/raw_atomic.hpp>
#include <os/sanitizer.hpp>

#include <atomic>

namespace jobpool::os {

// Every read acquires and every write releases: a read's partner is the write that it sees.
template <class T>
class Atomic {
 public:
  constexpr explicit Atomic(T value = {}) : value_(value) {}

  T Load() const { return Acquired(value_.load(std::memory_order_acquire)); }

  // For a hint, on which no other read depends.
  T Peek() const { return value_.load(std::memory_order_relaxed); }

  void Store(T value) {
    NoteRelease(this);
    value_.store(value, std::memory_order_release);
  }

  // These return the value before.
  T Add(T amount) {
    NoteRelease(this);
    return Acquired(value_.fetch_add(amount, std::memory_order_acq_rel));
  }
  // Acquires only on reaching zero: short of that, another thread may free this object at once.
  T Subtract(T amount) {
    NoteRelease(this);
    const T before = value_.fetch_sub(amount, std::memory_order_acq_rel);
    return before == amount ? Acquired(before) : before;
  }
  T Exchange(T value) {
    NoteRelease(this);
    return Acquired(value_.exchange(value, std::memory_order_acq_rel));
  }
  T Or(T bits) {
    NoteRelease(this);
    return Acquired(value_.fetch_or(bits, std::memory_order_acq_rel));
  }

  // Acquires only on failure, for the same reason; `expected` then becomes the value found.
  bool Replace(T& expected, T desired) {
    NoteRelease(this);
    return value_.compare_exchange_strong(expected, desired, std::memory_order_acq_rel) ||
           Acquired(false);
  }

 private:
  template <class Result>
  Result Acquired(Result result) const {
    NoteAcquire(this);
    return result;
  }

  RawAtomic<T> value_;
};

// Set only under a lock, and watched without it. Watching orders nothing: the watcher takes the
// lock before it acts.
class Flag {
 public:
  void Set(bool raised) { raised_.store(raised, std::memory_order_relaxed); }
  bool Peek() const { return raised_.load(std::memory_order_relaxed); }

 private:
  RawAtomic<bool> raised_{false};
};

}  // namespace jobpool::os
