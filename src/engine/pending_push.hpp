// A call of Push, Submit or Queue whose job has not yet been accepted or refused.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/job_queue.hpp>
#include <jobpool/status.hpp>
#include <os/clock.hpp>
#include <os/mutex.hpp>

#include "base/ref.hpp"
#include "engine/engine.hpp"
#include "job/ticket.hpp"
#include "queue/blocked_pushers.hpp"

#include <optional>

namespace jobpool::detail {

// Whether a job cannot be a plain one: it is too large, or these options must be kept with it.
inline bool NeedsTicket(const JobType& type, const PushOptions& options) {
  return !type.fits_inline || !options.start_by.IsNever() || os::CanStop(options.stop);
}

// Make it before taking the lock, so that it is destroyed after the lock is let go.
class PendingPush {
 public:
  PendingPush(Engine& engine, const PushOptions& options, WhenFull when_full)
      : engine_(engine),
        options_(options),
        when_full_(when_full),
        start_by_(os::Resolve(options.start_by)) {}
  ~PendingPush() { ForgetTicket(); }
  PendingPush(const PendingPush&) = delete;
  PendingPush& operator=(const PendingPush&) = delete;

  // Says that the next job will live in `ticket`. It is called without the lock.
  void Use(Ref<Ticket> ticket);
  // Calls Use with an ordinary ticket, if a job of this type needs one.
  void Prepare(const JobType& type);

  // Whether this is a push from inside the pool with no deadline. To block it could deadlock the
  // pool, so it is accepted past the bound, and while the pool drains (P7).
  bool Unbounded() const;
  // When to stop waiting. The first call fixes it.
  os::Time WaitUntil();
  // What to say once that time has passed.
  Status TimedOut() const { return wait_until_ == start_by_ ? Status::kExpired : Status::kFull; }

  // Call this under the lock before any wait. Returns where to sleep, so that cancelling the ticket
  // wakes this thread. It keeps the engine alive, as the Pool's destructor may be what ends a wait.
  os::Parker& BeginWaiting();

 private:
  friend class Engine;

  void ForgetTicket() {
    if (ticket_.get() != nullptr) ticket_->StopListening();
  }

  Engine& engine_;
  const PushOptions& options_;
  const WhenFull when_full_;
  const os::Time start_by_;
  std::optional<os::Time> wait_until_;
  bool overflows_ = false;
  Pusher pusher_;
  Ref<Engine> keep_;
  Ref<Ticket> ticket_;  // Null once the queue has it.
};

}  // namespace jobpool::detail
