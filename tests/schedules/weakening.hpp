// Takes one half from the memory order at one place in the source, to see whether it is missed.
#pragma once

#include "store_history.hpp"

#include <atomic>
#include <string>
#include <string_view>

namespace schedules {

// As a default argument, it is the place of the call. Clang 14 has no std::source_location.
struct Site {
  static Site Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }

  const char* file = "";
  int line = 0;
};

// Says that the next Order is made for this call of a method of os::Atomic.
void NoteCaller(Site caller, const char* method);

// A std::memory_order becomes this where it is passed. Its place is the noted caller's, or else its
// own. It has lost the half that is to be weakened, if that is at its place.
struct Order : Halves {
  Order(std::memory_order order, Site site = Site::Here());
};

// `target` is FILE:LINE:METHOD:HALF. FILE is the end of a path, METHOD is os::Atomic's or else
// "raw", and HALF is "acquire" or "release". It must outlive the schedules. Returns whether it has
// that form.
bool Weaken(std::string_view target);
// What a command line needs to weaken the same half. It is empty if there is none.
std::string WeakeningFlag();

// From here on, each half is printed when it is first used, as "order FILE:LINE:METHOD:HALF".
void ListOrders();

}  // namespace schedules
