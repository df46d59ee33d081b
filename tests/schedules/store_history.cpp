#include "store_history.hpp"

#include "checked.hpp"
#include "happens_before.hpp"
#include "scheduler.hpp"

#include <array>
#include <cstddef>

namespace schedules {
namespace {

struct Write {
  // Null for the value that the atomic was made with.
  Write* previous = nullptr;
  // It is filled in when it is overwritten.
  std::uint64_t value = 0;
  // The releases whose sequences this store is a part of.
  SyncPoint released{};
  // When each thread first wrote or read it.
  Events seen{};
};

// Each use of an atomic is a step, and adds at most the first value and one more. The records are
// not on the heap, which is checked for leaks.
std::array<Write, 2 * kMostSteps> writes;
std::size_t write_count = 0;
std::size_t delivered_count = 0;
std::uint16_t atomic_count = 0;

Write* NewWrite(Write* previous) { return &(writes[write_count++] = {.previous = previous}); }

bool MayBeMissed(const Write& write) {
  return write.previous != nullptr && &write >= &writes[delivered_count] && !write.seen.AnyIsPast();
}

void Read(Write& write, Halves order) {
  write.seen.NoteFirst();
  if (order.acquire) write.released.Acquire();
}

// Returns the store that follows `last`.
Write* Overwrite(Write& last, std::uint64_t last_value, Halves order, bool continues_sequence) {
  last.value = last_value;
  Write* const write = NewWrite(&last);
  if (continues_sequence) write->released = last.released;
  write->seen.NoteFirst();
  if (order.release) write->released.Release();
  return write;
}

}  // namespace

struct StoreHistory::Record {
  static Record& At(std::uint16_t index) {
    static std::array<Record, kMostSteps> records;
    return records[index];
  }

  const StoreHistory* owner = nullptr;
  Write* newest = nullptr;
  Events uses{};
};

StoreHistory::Record& StoreHistory::Use() {
  if (!made_.IsPast()) {
    Fail("a data race: a use of an atomic by " + NameOf(ThisThread()) +
         " is not ordered after its construction by " + NameOf(made_.thread));
  }
  if (!HasRecord()) {
    index_ = ++atomic_count;
    Record::At(index_) = {.owner = this, .newest = NewWrite(nullptr)};
  }
  Record& record = Record::At(index_);
  record.uses.NoteLatest();
  return record;
}

bool StoreHistory::HasRecord() const {
  return index_ != 0 && index_ <= atomic_count && Record::At(index_).owner == this;
}

void StoreHistory::CheckUsesArePast() const {
  if (IsLeftOver()) return;
  ExpectNoRace("the destruction of an atomic", "a use", Record::At(index_).uses);
}

std::uint64_t StoreHistory::Load(std::uint64_t newest, Halves order) {
  std::array<Write*, kMostStaleness + 1> visible{Use().newest};
  std::size_t oldest = 0;
  for (; oldest < kMostStaleness && MayBeMissed(*visible[oldest]); ++oldest) {
    visible[oldest + 1] = visible[oldest]->previous;
  }
  const std::size_t staleness = oldest == 0 ? 0 : Staleness(oldest);
  Read(*visible[staleness], order);
  return staleness == 0 ? newest : visible[staleness]->value;
}

void StoreHistory::LoadNewest(Halves order) { Read(*Use().newest, order); }

void StoreHistory::Store(std::uint64_t newest, Halves order) {
  Record& record = Use();
  record.newest = Overwrite(*record.newest, newest, order, false);
}

void StoreHistory::Modify(std::uint64_t newest, Halves order) {
  Record& record = Use();
  Read(*record.newest, order);
  record.newest = Overwrite(*record.newest, newest, order, true);
}

void DeliverStores() { delivered_count = write_count; }

void ForgetStores() {
  write_count = 0;
  delivered_count = 0;
  atomic_count = 0;
}

}  // namespace schedules
