// The job queue: the accepted jobs that nobody has taken, oldest first.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <os/clock.hpp>

#include "base/list.hpp"
#include "base/ref.hpp"
#include "job/taken_job.hpp"
#include "job/ticket.hpp"
#include "queue/front_ring.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace jobpool::detail {

// A point in the order in which the pool accepts jobs. It tells whether a job that waits elsewhere,
// in a lane, came before or after those in the job queue.
struct Arrival {
  // How many plain jobs came before it.
  std::uint64_t plain_jobs = 0;
  // Each Arrival has a higher one than the last.
  std::uint64_t number = 0;
};

// Plain jobs are stored in moodycamel's ConcurrentQueue, but for the oldest, which are in a ring at
// its front. A ticket must be able to leave out of turn, which neither allows, so tickets are
// linked in a list beside them. Each ticket notes how many plain jobs came before it, and Pop
// merges the two kinds in the order accepted. No call walks the queue.
//
// It is guarded by the pool's lock, except that workers take jobs from the ring while that is
// open. Its counts are then as of the last CatchUp. It has no bound of its own: see
// policy/room_rule.hpp.
class JobQueue {
 public:
  struct Storage;
  struct FreeStorage {
    void operator()(Storage* storage) const;
  };
  using StoragePtr = std::unique_ptr<Storage, FreeStorage>;

  explicit JobQueue(std::size_t cpus);

  std::size_t Size() const {
    return ticket_count_ + static_cast<std::size_t>(pushed_ - front_.head());
  }
  bool Empty() const { return Size() == 0; }
  // What would be left if the workers had drawn all that is leased to them.
  std::size_t SizeBehindRun() const { return Size() - front_.lease().undrawn(); }

  // Takes a plain job from its caller, or throws std::bad_alloc and leaves it untouched.
  void Push(const Offer& offer, Acceptance acceptance);
  // The same for `offer` with each of `sources` in turn, until memory runs out. Returns how many.
  std::size_t PushEach(Offer offer, std::span<void* const> sources, Acceptance acceptance) noexcept;
  // For a job that cannot be refused. With no memory it is *spilled*: it is queued, but stays in
  // its box, which must then last until HasSpilled is false.
  void PushOrSpill(JobBox& job) noexcept;
  void ReserveSpill(std::size_t jobs) { spilled_.reserve(jobs); }
  // It keeps space for so many, and changes nothing if there is no memory for that.
  void ShrinkSpill(std::size_t jobs) noexcept;
  bool HasSpilled() const { return !spilled_.empty(); }
  // `last_arrival` is the number of the latest Arrival.
  void Push(Ref<Ticket> ticket, Acceptance acceptance, std::uint64_t last_arrival);

  Arrival Arrive(std::uint64_t number) const { return {pushed_, number}; }
  // Whether any job, or this queued ticket, came before `arrival`. `last_arrival` is as for Push.
  bool HasJobBefore(Arrival arrival, std::uint64_t last_arrival) const;
  static bool CameBefore(const Ticket& ticket, Arrival arrival, std::uint64_t last_arrival);

  // Moves the oldest job into `job`, which must be empty. Returns false if there is none.
  bool Pop(TakenJob& job);
  // For a worker that will call Pop before it lets go of the lock.
  void PrefetchOldestTicket() const {
    if (!tickets_.Empty()) PrefetchTicket(tickets_.Front());
  }
  // Takes a queued ticket out of turn.
  Ref<Ticket> Withdraw(Ticket& ticket);

  // Lets workers take the plain jobs at the front without the lock, as far as the oldest ticket.
  // A worker is sent to the lock once `refill_after` of them are taken, or sooner if the ring needs
  // filling; it should then call this again.
  void OpenRing(std::size_t refill_after, bool continues);
  Lease& lease() { return front_.lease(); }
  FrontRing::Shared& ring() const { return front_.shared(); }
  bool RingIsOpen() const { return front_.lease().IsOpen(); }
  void CloseRing() {
    if (RingIsOpen()) front_.lease().Close();
  }
  void CatchUp() { front_.lease().CatchUp(); }
  // Each of these was taken by a worker whose last job had just succeeded.
  std::uint64_t TakenWithoutLock() const { return front_.lease().drawn(); }
  bool IsAllInRing() const {
    return tickets_.Empty() && pushed_ - front_.head() <= 2 * front_.HalfSize();
  }
  // Whether the ring has more to offer than the lineup: a good many plain jobs come first.
  bool SuitsRing() const {
    return tickets_.Empty() || PlainJobsBefore(*tickets_.Front()) - front_.head() > kFewPlainJobs;
  }

  // --- For the Planner, which goes through the jobs in order while the ring is closed ---

  void BeginPlan() {
    planned_ = front_.head();
    unplanned_ticket_ = tickets_.Front();
  }
  bool HasUnplanned() const { return unplanned_ticket_ != nullptr || planned_ != pushed_; }
  bool HasUnplannedBefore(Arrival arrival, std::uint64_t last_arrival) const {
    return planned_ < arrival.plain_jobs ||
           (unplanned_ticket_ != nullptr && CameBefore(*unplanned_ticket_, arrival, last_arrival));
  }
  // The next job, or null if that is a plain one.
  Ticket* UnplannedTicket() const {
    const bool is_next =
        unplanned_ticket_ != nullptr && PlainJobsBefore(*unplanned_ticket_) == planned_;
    return is_next ? unplanned_ticket_ : nullptr;
  }
  void PlanTicket() { unplanned_ticket_ = List<Ticket>::After(*unplanned_ticket_); }
  // Returns null, and stays at that job, if the ring has no cell for it.
  FrontRing::Cell* PlanPlainJob() {
    if (planned_ == front_.tail()) Refill();
    return planned_ != front_.tail() ? &front_.CellOf(planned_++) : nullptr;
  }
  // A worker has drawn the oldest plain job from the lineup.
  void CountPlainJobTaken() { front_.lease().Advance(); }

  // Whether it is empty, and still holds the memory of a large burst.
  bool Oversized() const { return oversized_ && Empty(); }
  // Hands over an empty queue's memory, to be freed outside the lock.
  StoragePtr Shrink();

 private:
  bool TryPush(const Offer& offer, Acceptance acceptance) noexcept;

  bool Store(const Offer& offer, Acceptance acceptance) noexcept;
  bool StoreSpilled() noexcept;
  JobBox& PopSpilled();
  std::uint64_t Stored() const { return pushed_ - front_.tail() - (spilled_.size() - unspilled_); }
  void Refill();
  std::uint64_t PlainJobsBefore(const Ticket& ticket) const {
    return front_.head() + static_cast<std::uint32_t>(ticket.position() - front_.head());
  }

  static constexpr std::uint64_t kFewPlainJobs = 16;

  // The plain jobs that have ever been pushed. Those past the ring's tail are in the storage.
  std::uint64_t pushed_ = 0;
  std::size_t ticket_count_ = 0;
  // The queue has a reference to each.
  List<Ticket> tickets_;
  // These two are the first jobs that the Planner has not reached, while it has a plan.
  Ticket* unplanned_ticket_ = nullptr;
  FrontRing front_;
  std::uint64_t planned_ = 0;
  StoragePtr storage_;
  bool oversized_ = false;
  // These come after the jobs in the storage, but for the first so many, which have moved on.
  std::vector<JobBox*> spilled_;
  std::size_t unspilled_ = 0;
  // The storage has virtual functions. So the copy of the library that made the pool must make it
  // too, and not the copy in a plug-in that pushes first and is then unloaded.
  Storage* (*make_storage_)() noexcept;
};

// A ticket has one word for its position, so that holds only the low halves of the two counts. Each
// is made whole again from a count that is known to be near it.
inline void JobQueue::Push(Ref<Ticket> ticket, Acceptance acceptance, std::uint64_t last_arrival) {
  tickets_.PushBack(*ticket);
  ++ticket_count_;
  if (unplanned_ticket_ == nullptr) unplanned_ticket_ = ticket.get();
  ticket.Leak()->MarkQueued(last_arrival << 32 | static_cast<std::uint32_t>(pushed_), acceptance);
}

inline Ref<Ticket> JobQueue::Withdraw(Ticket& ticket) {
  if (&ticket == unplanned_ticket_) PlanTicket();
  tickets_.Remove(ticket);
  --ticket_count_;
  ticket.MarkClaimed();
  return Ref<Ticket>::Adopt(&ticket);
}

}  // namespace jobpool::detail
