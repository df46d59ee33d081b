#include "machine/memory.hpp"

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "machine/calls.hpp"
#include "machine/costs.hpp"
#include "machine/scheduler.hpp"

namespace cores {
namespace {

constexpr std::uintptr_t kLineBytes = 64;
constexpr int kCaches = 128;
constexpr int kTableBits = 20;
constexpr int kNoOwner = -1;

struct Line {
  std::uintptr_t number;
  std::bitset<kCaches> sharers;
  // This core may write the line. A line that is only being read has no owner.
  int owner;
  // The line is on its way to a core until this time.
  double free_at;
};

struct Caches {
  const double transfer_ns = TransferNs();
  // This is a hash table that forgets a line when another one needs its place.
  std::vector<Line> lines = std::vector<Line>(std::size_t{1} << kTableBits);
};

// The library has instrumented constructors of this priority, so the machine is linked before it.
[[gnu::init_priority(101)]] Caches caches;

enum class Intent { kRead, kWrite };

// A line that the table does not know belongs to the first core that touches it, at no cost.
Line& LineOf(const void* address, int core) {
  constexpr std::uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  const std::uintptr_t number = reinterpret_cast<std::uintptr_t>(address) / kLineBytes;
  Line& line = caches.lines[number * kOddMultiplier >> (64 - kTableBits)];
  if (line.number != number) {
    line = {number, std::bitset<kCaches>().set(static_cast<std::size_t>(core)), core, 0};
  }
  return line;
}

// Returns the time at which the running thread has the line. Owners take turns, and so does the
// first reader after a write. Later readers get their copies side by side.
double Fetch(const void* address, Intent intent) {
  const bool write = intent == Intent::kWrite;
  const int core = me->id % kCaches;
  const auto bit = static_cast<std::size_t>(core);
  Line& line = LineOf(address, core);
  if (line.owner == core) return std::max(me->now, line.free_at);
  if (!write && line.sharers[bit]) return me->now;

  LetEarlierRun();
  const double arrives = std::max(me->now, line.free_at) + caches.transfer_ns;
  if (write || line.owner != kNoOwner) line.free_at = arrives;
  if (write) line.sharers.reset();
  line.sharers.set(bit);
  line.owner = write ? core : kNoOwner;
  return arrives;
}

}  // namespace

void Prefetch(const void* address) { Fetch(address, Intent::kWrite); }

void Read(const void* address) { me->now = Fetch(address, Intent::kRead) + kAccessNs; }

void Write(const void* address) {
  const double lands = Fetch(address, Intent::kWrite);
  me->stores_land = std::max(me->stores_land, lands);
  me->now += kAccessNs;
}

void Drain() {
  me->now = std::max(me->now, me->stores_land);
  LetEarlierRun();
}

void Update(const void* address) {
  Drain();
  me->now = Fetch(address, Intent::kWrite) + kAtomicNs;
}

}  // namespace cores
