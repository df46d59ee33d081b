// The dispatcher: the thread that pairs queued jobs with free workers, and starts and stops them.
#pragma once

#include <os/clock.hpp>

#include "core.hpp"
#include "pacer.hpp"
#include "roster.hpp"
#include "worker_channel.hpp"

#include <cstddef>
#include <cstdint>
#include <exception>

namespace jobpool::detail {

// How starting the eager workers went. Guarded by the lock, and announced to Core::phase_waiters.
struct Opening {
  bool over = false;
  std::exception_ptr error;  // The pool has been closed because of it.
};

// Lives on its thread's stack for one life of the pool.
class Dispatcher {
 public:
  Dispatcher(Core& core, Opening& opening) : core_(core), opening_(&opening) {}

  // Returns once the pool has drained and every worker is joined.
  void Run() EXCLUDES(core_.mutex);

 private:
  // A duty returns true if it let go of the lock, so that all must be looked at again.
  bool Retire() REQUIRES(core_.mutex);
  bool Grow() REQUIRES(core_.mutex);
  bool Pair() REQUIRES(core_.mutex);
  bool Tidy() REQUIRES(core_.mutex);

  // Grows by one for each job that a worker takes by itself.
  std::uint64_t Taken() const REQUIRES(core_.mutex) { return core_.flood.taken() - paired_; }

  void AdvancePhase() REQUIRES(core_.mutex);
  void Look() REQUIRES(core_.mutex);
  void Sleep() REQUIRES(core_.mutex);
  os::Time NextRetirement() const REQUIRES(core_.mutex);
  void StartWorker() REQUIRES(core_.mutex);
  void SurviveFailedStart(std::exception_ptr error) REQUIRES(core_.mutex);

  Core& core_;
  Opening* opening_;  // Null once it is over.
  Roster roster_;
  Pacer pacer_;
  std::uint64_t paired_ = 0;
  std::size_t wanted_ = 0;             // Workers that the last look asked for, and has not yet got.
  const Mailbox* stopping_ = nullptr;  // Sent stop, and yet to acknowledge.
  os::Time retry_at_{};                // After a failed start.
  bool failure_reported_ = false;      // Since the last start that worked.
};

}  // namespace jobpool::detail
