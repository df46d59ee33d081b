// A ticket that keeps its job's outcome for readers: a Future, or a batch and then its Results.
#pragma once

#include <jobpool/status.hpp>
#include <os/atomic.hpp>
#include <os/clock.hpp>

#include "core.hpp"
#include "ticket.hpp"
#include "wait_list.hpp"

#include <cstdint>
#include <exception>

namespace jobpool::detail {

// A value or exception that nobody takes is disposed of by whichever comes second: the job's end or
// the last reader's leaving. That is never under the lock, and the exception goes to on_error (P8).
class ResultTicket : public Ticket {
 public:
  using Ticket::Ticket;

  // Before any other thread can reach it: makes the caller its first reader. The readers together
  // keep the ticket and the Core alive.
  void BeginReading();
  void AddReader() { readers_.Add(1); }
  void DropReader() noexcept;

  // For a ticket that was not accepted, and that no other thread knows.
  void EndRefused(Status reason);

  bool Ended() const { return ended_.Load(); }
  // Once it has ended.
  Status status() const { return static_cast<Status>(status_); }

  Status Wait(os::Time deadline);
  // Waits, and then gives the value's address or throws. Once only.
  void* Take();
  bool CallOnEnd(void (*function)(void*), void* context);

  // Its position in a batch.
  virtual std::uint64_t Index() const { return 0; }

  std::exception_ptr Deliver(Status status, std::exception_ptr error) override;
  bool OnEnded(Status status) override;
  void FollowUp() override { on_end_.function(on_end_.context); }

 protected:
  // These are for the only reader, once it has ended.
  bool HasUnreadError() const { return error_ != nullptr && !error_read_; }
  std::exception_ptr ReadError();

 private:
  enum Flag : std::uint8_t { kDelivered = 1, kAbandoned = 2, kTaken = 4 };

  // Returns the exception, if that has to be reported.
  std::exception_ptr Dispose();

  os::Atomic<std::uint32_t> readers_;
  os::Atomic<std::uint8_t> flags_;
  os::Atomic<bool> ended_;
  bool error_read_ = false;
  std::uint8_t status_ = 0;  // A byte, so that a small future is in the allocator's quickest class.
  std::exception_ptr error_;
  WaitList waiters_;  // Guarded by the pool's lock, as is the next.
  struct {
    void (*function)(void*) = nullptr;
    void* context = nullptr;
  } on_end_;
};

}  // namespace jobpool::detail
