// Catches the use of a lock, parker or atomic that has been destroyed.
#pragma once

#include "../scheduler.hpp"

#include <cstdint>

namespace schedules {

class Canary {
 public:
  constexpr Canary() = default;
  ~Canary() { *static_cast<volatile std::uint32_t*>(&mark_) = 0; }

  void Check() const {
    if (mark_ != kAlive) Fail("an object was used after it was destroyed");
  }

  // A step, with the object alive both before and after it.
  void Step(const char* what = "its turn", Condition ready = {},
            jobpool::os::Time deadline = jobpool::os::kNever) const {
    Check();
    schedules::Step(what, ready, deadline);
    Check();
  }

 private:
  static constexpr std::uint32_t kAlive = 0xA11FE0CC;

  std::uint32_t mark_ = kAlive;
};

}  // namespace schedules
