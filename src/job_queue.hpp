// The job queue: accepted jobs, oldest first. Core::Room is its bound.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <os/clock.hpp>

#include "job_box.hpp"
#include "ticket.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace jobpool::detail {

namespace store {
struct Arrival;
}  // namespace store

// Guarded by the pool's lock.
//
// A ticket that is claimed out of turn stays behind as a dead entry, which counts nowhere. Dead
// entries are skipped at the front, and swept when they outnumber the live ones. So an empty queue
// has none.
class QueuedJobs {
 public:
  struct Storage;
  struct FreeStorage {
    void operator()(Storage* storage) const;
  };
  using StoragePtr = std::unique_ptr<Storage, FreeStorage>;

  std::size_t Size() const { return size_; }
  bool Empty() const { return Size() == 0; }

  // These take the job, or throw std::bad_alloc and leave it untouched.
  void Push(const Offer& offer, os::Time accepted_at);
  void Push(JobBox& job);
  // After a Push: `offer` with each of `sources` in turn, until memory runs out. Returns how many.
  std::size_t PushEach(Offer offer, std::span<void* const> sources, os::Time accepted_at) noexcept;

  // The oldest job, which must exist. Its ticket, if any, is claimed.
  JobBox Pop();
  // Claims a queued ticket out of turn.
  JobBox Withdraw(Ticket& ticket);

  // Whether it is empty, and still holds the memory of a large burst.
  bool Oversized() const { return peak_ > kEntriesKept && Empty(); }
  // Hands over an empty queue's memory, to be freed outside the lock.
  StoragePtr Shrink();

 private:
  // 1 MiB. A backlog that stays below it never allocates again.
  static constexpr std::size_t kEntriesKept = 16384;

  void Append(store::Arrival&& arrival);
  void CountPushed(std::size_t jobs);
  JobBox Dequeue();
  void Sweep();

  std::size_t size_ = 0;
  StoragePtr storage_;
  // The part of Storage::front that holds jobs. Kept here, on a line that a worker has anyway.
  std::uint32_t front_next_ = 0;
  std::uint32_t front_end_ = 0;
  std::size_t dead_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace jobpool::detail
