// How a job gets into the queue, or does not.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/job_queue.hpp>
#include <jobpool/status.hpp>
#include <os/clock.hpp>

#include "core.hpp"
#include "ref.hpp"
#include "ticket.hpp"

#include <optional>

namespace jobpool::detail {

// One call of Push, Submit or Queue. Make it before taking the lock, so that it is destroyed after.
class Admission {
 public:
  Admission(Core& core, const PushOptions& options, WhenFull when_full)
      : core_(core),
        options_(options),
        when_full_(when_full),
        start_by_(os::Resolve(options.start_by)) {}
  ~Admission() { Unlink(); }
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;

  // Without the lock: the next job will live in `ticket`. Once this object is destroyed or given
  // another, a ticket that was not accepted has no callback registered.
  void Use(Ref<Ticket> ticket);
  // Use, with a plain ticket, if this job or these options need one.
  void Prepare(const JobType& type);

  // Finds a slot, waiting for one if need be. On kOk the slot is this caller's for as long as it
  // keeps the lock; it calls Accept, or Core::NoteProgress to pass the slot on.
  Status FindSlot(Core& core) REQUIRES(core.mutex);

  // Takes the job from its caller, or throws with nothing accepted. Lets go of the lock to run any
  // code of the user's.
  void Accept(Core& core, const Offer& offer) REQUIRES(core.mutex);

  // FindSlot, and then Accept or Refuse.
  Status Admit(Core& core, const Offer& offer) REQUIRES(core.mutex);

  static Status Refuse(Core& core, Status reason) REQUIRES(core.mutex) {
    ++core.counters.refused;
    return reason;
  }

  // Why the push can have no slot, however long it waits; or kOk.
  Status Refusal(const Core& core, bool may_join_drain) const REQUIRES(core.mutex);
  // Whether it is a push from inside with no deadline, which P7 lets past the bound and a drain.
  bool Unbounded() const;
  // When to stop waiting, and what to say then.
  os::Time WaitUntil();
  Status TimedOut() const { return wait_until_ == start_by_ ? Status::kExpired : Status::kFull; }

 private:
  Status AwaitSlot(Core& core) REQUIRES(core.mutex);
  void AcceptInline(Core& core, const Offer& offer) REQUIRES(core.mutex);
  void AcceptTicket(Core& core, const Offer& offer) REQUIRES(core.mutex);
  void Unlink() {
    if (ticket_.get() != nullptr) ticket_->Unlink();
  }

  Core& core_;
  const PushOptions& options_;
  const WhenFull when_full_;
  const os::Time start_by_;
  std::optional<os::Time> wait_until_;
  bool overflows_ = false;
  Ref<Core> keep_;  // From the first wait: closing is what wakes us, and the Pool may then be gone.
  Ref<Ticket> ticket_;  // Until the queue has it.
};

}  // namespace jobpool::detail
