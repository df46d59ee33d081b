// Plain variables on which a data race fails the schedule.
#pragma once

#include "happens_before.hpp"

namespace schedules {

// Fails unless all of `earlier` happen before the calling thread's `access`.
void ExpectNoRace(const char* access, const char* earlier_access, const Events& earlier);

void NotePlainRead(const void* address);
void NotePlainWrite(const void* address);

// Begins a schedule.
void ForgetPlainAccesses();

// Of two accesses, one of which writes, one must happen before the other. Construction and
// destruction write. The accesses are kept by address, so memory that is used again for another
// Checked must be handed over in order too. No access is a step.
template <class T>
class Checked {
 public:
  explicit Checked(T value = {}) noexcept : value_(value) { NotePlainWrite(this); }
  Checked(const Checked& other) noexcept : Checked(other.Get()) {}
  Checked& operator=(const Checked&) = delete;
  ~Checked() { NotePlainWrite(this); }

  T Get() const {
    NotePlainRead(this);
    return value_;
  }
  void Set(T value) {
    NotePlainWrite(this);
    value_ = value;
  }

 private:
  T value_;
};

}  // namespace schedules
