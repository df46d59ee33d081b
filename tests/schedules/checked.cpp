#include "checked.hpp"

#include "scheduler.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace schedules {
namespace {

struct Location {
  const void* address = nullptr;
  // An entry from an earlier schedule is free.
  std::uint64_t schedule = 0;
  Events reads{};
  Events writes{};
};

// A hash table of prime size. It is not on the heap, which is checked for leaks.
std::array<Location, 4093> locations;
std::uint64_t schedule = 0;

Location& At(const void* address) {
  for (std::size_t probe = 0; probe < locations.size(); ++probe) {
    Location& location =
        locations[(reinterpret_cast<std::uintptr_t>(address) + probe) % locations.size()];
    if (location.schedule != schedule) location = {.address = address, .schedule = schedule};
    if (location.address == address) return location;
  }
  Fail("too many checked variables");
}

}  // namespace

void ExpectNoRace(const char* access, const char* earlier_access, const Events& earlier) {
  if (const std::optional<ThreadId> other = earlier.Concurrent()) {
    Fail(std::string("a data race: ") + access + " by " + NameOf(ThisThread()) +
         " is not ordered after " + earlier_access + " by " + NameOf(*other));
  }
}

void NotePlainRead(const void* address) {
  Location& location = At(address);
  ExpectNoRace("a read", "a write", location.writes);
  location.reads.NoteLatest();
}

void NotePlainWrite(const void* address) {
  Location& location = At(address);
  ExpectNoRace("a write", "a write", location.writes);
  ExpectNoRace("a write", "a read", location.reads);
  location.writes.NoteLatest();
}

void ForgetPlainAccesses() { ++schedule; }

}  // namespace schedules
