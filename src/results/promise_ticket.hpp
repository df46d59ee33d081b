// A future that some call ends, and no job: that of a Promise, or of Semaphore::Acquire.
#pragma once

#include <jobpool/detail/callback.hpp>

#include "engine/promises.hpp"
#include "job/dependent.hpp"
#include "results/jobless_ticket.hpp"

#include <exception>
#include <optional>

namespace jobpool::detail {

// Of the calls that would end it, the first to have the lock wins. All the methods need the lock,
// and a reference to the engine. Those that end it let go of the lock meanwhile.
//
// Fulfil, Fail and Abandon may be called under a mutex of the user's. So if a dependent would call
// back, they leave that and all after it to a chore thread. A job would not do, because every
// worker may be waiting for what comes after.
class PromiseTicket : public JoblessTicket, private OpenPromise, private Chore {
 public:
  using JoblessTicket::JoblessTicket;

  // Lists it with the pool. If its lane is closed it ends it instead, and returns false.
  bool Open(const LaneState& lane);
  using OpenPromise::IsOpen;

  // These three are for one that is open. `construct` makes the value at result(). If that throws,
  // the future has the exception.
  void Fulfil(Callback construct) noexcept;
  void Fail(std::exception_ptr error) noexcept;
  void Abandon() noexcept;

  std::optional<bool> Cancel() final;

 protected:
  void Break(Status reason) noexcept override;
  // For one that has its value before it is opened.
  void FulfilAtOnce();
  // It is no longer open, and the lock has yet to be let go.
  virtual void OnClosed() {}
  // It is being cancelled or closed, and its future has yet to say so. This has no lock.
  virtual void OnBroken() {}

 private:
  template <std::invocable Settle>
  void End(DependentWalk::Thread thread, Settle settle) noexcept;
  bool TellDependents(DependentWalk::Thread thread) noexcept;
  bool IsFollowed() const final { return HasFollower(); }
  void Do() noexcept final;

  bool was_set_ = false;
  DependentWalk walk_;
};

}  // namespace jobpool::detail
