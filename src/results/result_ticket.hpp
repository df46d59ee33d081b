// A ticket that keeps its job's outcome for readers: a Future, or a batch and then its Results.
#pragma once

#include <jobpool/detail/target.hpp>
#include <jobpool/status.hpp>
#include <os/atomic.hpp>
#include <os/clock.hpp>

#include "base/wait_list.hpp"
#include "engine/engine.hpp"
#include "job/dependent.hpp"
#include "job/ticket.hpp"

#include <cstdint>
#include <exception>
#include <utility>

namespace jobpool::detail {

// A value or an exception that nobody takes is disposed of by whichever comes second: the job's
// end, or the last reader's leaving. That is never under the lock. The exception then goes to
// on_error, so that none vanishes (P8).
class ResultTicket : public Ticket {
 public:
  using Ticket::Ticket;

  // Makes the caller the first reader, before any other thread can reach the ticket. The readers
  // together keep the ticket, its lane and the engine alive.
  void BeginReading() {
    readers_.Store<os::kRelaxed>(1);
    AddRefUnshared();
    engine().sharded_refs().Add(shard());
    if (LaneState* const lane = SubLaneOf(*this)) lane->AddRef();
  }
  void AddReader() { readers_.Add<os::kRelaxed>(1); }
  void DropReader() noexcept;
  // These two need the lock, and are for a ticket that has not ended. Each drops one reader and
  // returns true, unless the caller's is the last, or there are no more than `fewest`.
  virtual bool LeaveUnlessLast() { return DropReaderAbove(1); }
  bool DropReaderAbove(std::uint32_t fewest);

  // For a ticket that was not accepted, and that no other thread knows of.
  void EndRefused(Status reason);

  bool Ended() const { return ended_.Load(); }
  // The same, but it also sees an end in the lineup that has not been replayed.
  bool IsReady();
  // How it ended, once it has.
  Status status() const { return static_cast<Status>(status_); }

  Status Wait(os::Time deadline);
  // Waits, and then gives the value's address or throws. A second call throws std::logic_error.
  void* Take();

  // --- For its dependent ---

  // Returns false if it has ended. It needs the lock of its pool.
  bool TryAttach(Dependent& dependent);
  // The same, taking the lock.
  bool Attach(Dependent& dependent);
  // Takes the dependent back. Returns false if the ticket has ended, and so has told it.
  bool Detach();
  // These two need the lock. OnInputEnded may set another dependent, which then gets the Proceed.
  Dependent* dependent() const { return on_end_; }
  void SetDependent(Dependent* dependent) { on_end_ = dependent; }
  // Whether Take has been called, or it has a dependent that has yet to hear of its end.
  bool IsSpokenFor() const { return taken_.LoadRelaxed() || (on_end_ != nullptr && !Ended()); }
  // How it ended. One that was inherited through fork never will, and counts as refused.
  Status Outcome() const { return Ended() ? status() : Status::kClosed; }
  // Its exception, or null. The caller must pass it on.
  std::exception_ptr TakeError() { return Ended() ? std::exchange(error_, nullptr) : nullptr; }
  // Where a continuation goes by default: its lane, or its pool once that lane is gone. It has no
  // engine if nothing was pushed anywhere.
  virtual Target Home() const;

  // The priority that a continuation inherits: the job's own, without its lane's.
  virtual int OwnPriority() const;

  // --- For readers that take nothing, once it has ended ---

  virtual const void* SharedValue() { return result(); }
  // Its exception. After the second it counts as read.
  const std::exception_ptr& PeekError() const { return error_; }
  std::exception_ptr ReadError();

  // Its position in a batch.
  virtual std::uint64_t Index() const { return 0; }

  Ticket* InputTo() const override {
    return on_end_ != nullptr && !HasOutcome() ? on_end_->WaitingTicket() : nullptr;
  }
  bool IsRead() const final { return (flags_.LoadRelaxed() & kAbandoned) == 0; }
  bool HasOutcome() const final { return ended_.LoadRelaxed(); }
  std::exception_ptr Deliver(Status status, std::exception_ptr error) override;
  void DeliverSuccess() noexcept override {
    if ((flags_.Add(kDelivered) & kAbandoned) != 0) DestroyValue();
  }
  void FollowUp() override { Dependent::ProceedAll(on_end_); }

 protected:
  FollowUpKind OnEnded(Status status) override;
  // These two are for a ticket that has no job, or whose job has ended already. The first needs the
  // lock, and says that the calling thread will call the second. That takes the lock, gives the
  // outcome to the readers, and returns what Dependent::Proceed does.
  void BeginEndWithoutJob();
  Dependent* EndWithoutJob(Status status, std::exception_ptr error);

  // Whether a thread or a dependent waits for it. It needs the lock.
  bool HasFollower() const { return on_end_ != nullptr || !waiters_.Empty(); }

 private:
  class Ready;
  enum Flag : std::uint8_t { kDelivered = 1, kAbandoned = 2, kErrorRead = 4 };

  bool TryTakeBack();
  [[noreturn]] void ThrowFromTake(bool was_taken, Status outcome);
  void ReportUnreadError() noexcept;
  Status WaitUntilEnded(os::Time deadline);
  // Under the lock: after this it has ended, or will end under the lock.
  void AwaitEnd();
  void DestroyValue() noexcept {
    if (type().destroy_result != nullptr) type().destroy_result(result());
  }
  // Returns the exception, if that has to be reported.
  std::exception_ptr Dispose();

  os::Atomic<std::uint32_t> readers_;
  os::Atomic<std::uint8_t> flags_;
  os::Atomic<bool> ended_;
  os::Atomic<bool> taken_;
  // A Status, in one byte to keep the ticket small.
  std::uint8_t status_ = static_cast<std::uint8_t>(Status::kOk);
  std::exception_ptr error_;
  // The pool's lock guards the rest.
  WaitList waiters_;
  Dependent* on_end_ = nullptr;
};

}  // namespace jobpool::detail
