// What an atomic has held, and so which values a load of it may see.
#pragma once

#include "happens_before.hpp"

#include <cstdint>
#include <type_traits>

namespace schedules {

// A memory order. With neither half it is relaxed.
struct Halves {
  bool acquire = false;
  bool release = false;
};

// The stores to one atomic, in the order in which they were made. The atomic keeps its newest value
// itself, and passes that in as `newest`.
class StoreHistory {
 public:
  // Construction and destruction are plain writes, so every use must happen between them.
  constexpr StoreHistory() {
    if (!std::is_constant_evaluated()) made_ = Event::Present();
  }
  ~StoreHistory() {
    if (index_ != 0) CheckUsesArePast();
  }
  StoreHistory(const StoreHistory&) = delete;
  StoreHistory& operator=(const StoreHistory&) = delete;

  // Whether it was last used in an earlier schedule, as only a static can have been.
  bool IsLeftOver() const { return index_ != 0 && !HasRecord(); }

  // The scheduler chooses the value. It is no older than any store that was written or read by an
  // event that happens before this one.
  std::uint64_t Load(std::uint64_t newest, Halves order);
  // The load of a compare-and-swap that fails.
  void LoadNewest(Halves order);
  void Store(std::uint64_t newest, Halves order);
  // A read-modify-write reads the newest store, and continues its release sequence.
  void Modify(std::uint64_t newest, Halves order);

 private:
  struct Record;

  Record& Use();
  bool HasRecord() const;
  void CheckUsesArePast() const;

  // Most atomics of a pool are never used, so each gets a record at its first use.
  // These are small, because a ticket has several atomics and a limit on its size.
  std::uint16_t index_ = 0;
  Event made_;
};

// From here on, no load sees a value that has been overwritten by now. This orders nothing.
void DeliverStores();

// Ends a schedule.
void ForgetStores();

}  // namespace schedules
