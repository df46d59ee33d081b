// The job queue: the accepted jobs that nobody has taken, oldest first.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <os/clock.hpp>

#include "base/list.hpp"
#include "base/ref.hpp"
#include "job/taken_job.hpp"
#include "job/ticket.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace jobpool::detail {

// Plain jobs are stored in moodycamel's ConcurrentQueue. A ticket must be able to leave out of
// turn, which that cannot do, so tickets are linked in a list beside it. Each ticket notes how many
// plain jobs came before it, and Pop merges the two in the order accepted. No call takes longer for
// a longer queue.
//
// It is guarded by the pool's lock. It has no bound of its own: see policy/room_rule.hpp.
class JobQueue {
 public:
  struct Storage;
  struct FreeStorage {
    void operator()(Storage* storage) const;
  };
  using StoragePtr = std::unique_ptr<Storage, FreeStorage>;

  JobQueue();

  std::size_t Size() const { return size_; }
  bool Empty() const { return size_ == 0; }

  // Takes a plain job from its caller, or throws std::bad_alloc and leaves it untouched.
  void Push(const Offer& offer, os::Time accepted_at);
  // The same for `offer` with each of `sources` in turn, until memory runs out. Returns how many.
  std::size_t PushEach(Offer offer, std::span<void* const> sources, os::Time accepted_at) noexcept;
  void Push(Ref<Ticket> ticket, os::Time accepted_at);

  // Moves the oldest job, which must exist, into `job`, which must be empty.
  void Pop(TakenJob& job);
  // Takes a queued ticket out of turn.
  Ref<Ticket> Withdraw(Ticket& ticket);

  // Whether it is empty, and still holds the memory of a large burst.
  bool Oversized() const { return oversized_ && Empty(); }
  // Hands over an empty queue's memory, to be freed outside the lock.
  StoragePtr Shrink();

 private:
  bool TryPush(const Offer& offer, os::Time accepted_at) noexcept;

  std::size_t size_ = 0;
  // The plain jobs that have ever been pushed, and popped.
  std::uint64_t pushed_ = 0;
  std::uint64_t popped_ = 0;
  // The part of Storage::front that holds jobs. It is here, on a line that a worker has anyway.
  std::uint16_t front_next_ = 0;
  std::uint16_t front_end_ = 0;
  bool oversized_ = false;
  StoragePtr storage_;
  // The queue has a reference to each.
  List<Ticket> tickets_;
  // The storage has virtual functions. So the copy of the library that made the pool must make it
  // too, and not the copy in a plug-in that pushes first and is then unloaded.
  Storage* (*make_storage_)() noexcept;
};

}  // namespace jobpool::detail
