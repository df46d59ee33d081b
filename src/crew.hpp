// How many workers are in each state.
//
//   starting ──► busy, or free
//   busy ──────► busy (the next job), searching, or free
//   searching ─► busy, or free
//   free ──────► searching (woken to look), busy (paired by the dispatcher), or stopping
//
// The channel holds the free workers, and the dispatcher knows the stopping one.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// Guarded by the pool's lock. Whoever sends a worker into a state counts it there at once, without
// waiting for it to wake, so that nobody sends for a second one meanwhile.
class Crew {
 public:
  explicit Crew(std::size_t limit) : limit_(limit) {}

  // The most that may be busy.
  std::size_t limit() const { return limit_; }
  // Hold a job.
  std::size_t busy() const { return busy_; }
  // Spin for a job, or were woken to look for one.
  std::size_t searching() const { return searching_; }
  // In any state, from before their start until after their join.
  std::size_t threads() const { return threads_; }
  // Not yet past on_worker_start.
  std::size_t starting() const { return starting_; }
  // Starting or busy, but yet to be given a CPU since they were started or paired.
  std::size_t arriving() const { return arriving_; }

  std::size_t FreeSlots() const { return limit_ > busy_ ? limit_ - busy_ : 0; }
  bool MayGrow() const { return threads_ < limit_; }

  void SetLimit(std::size_t limit) { limit_ = limit; }

  void TakeSlot() { ++busy_; }
  void FreeSlot() { --busy_; }
  void BeginSearch() { ++searching_; }
  void EndSearch() { --searching_; }
  void Pair() { ++arriving_; }
  void Arrive() { --arriving_; }

  void BeginStart() {
    ++threads_;
    ++starting_;
    ++arriving_;
  }
  void EndStart() { --starting_; }
  void FailStart() {
    Arrive();
    EndStart();
    Join();
  }
  void Join() { --threads_; }

 private:
  std::uint32_t busy_ = 0;
  std::uint32_t searching_ = 0;
  std::size_t limit_;
  std::uint32_t threads_ = 0;
  std::uint32_t starting_ = 0;
  std::uint32_t arriving_ = 0;
};

}  // namespace jobpool::detail
