// How a push, a job or a wait ended.
#pragma once

#include <jobpool/version.hpp>

#include <iosfwd>
#include <stdexcept>
#include <string_view>

namespace jobpool {

// How a push, a job or a wait ended.
enum class Status {
  // The push was accepted, the job returned, or the wait is over.
  kOk,
  // A push was refused: there was no room, or none in time. Or a queue shed the job.
  kFull,
  // Closing refused a push, ended a wait, or dropped a job that was not yet due.
  kClosed,
  // The job never ran, because it was cancelled; or it is a task that ended by its cancellation.
  kCancelled,
  // The job never ran, because its `start_by` or `finish_by` passed.
  kExpired,
  // The job never ran, because no worker could start or its waiter had no stack for it.
  kNoThread,
  // The job threw.
  kFailed,
  // A wait gave up. What it waited for goes on.
  kTimeout,
};

// Returns "ok", "full", "closed", "cancelled", "expired", "no thread", "failed" or "timeout".
JOBPOOL_API std::string_view ToString(Status status);
// Writes ToString(status).
JOBPOOL_API std::ostream& operator<<(std::ostream& out, Status status);

// Is thrown when you ask for the value of a job that was refused or dropped, and by a fork or a
// loop that is refused or stopped.
//
//   try {
//     pool.Submit(Measure).Get();
//   } catch (const Error& error) {
//     reason = error.status();  // kClosed, if the pool was closed
//   }
class JOBPOOL_API Error : public std::runtime_error {
 public:
  // Says that a job did not run, and why.
  explicit Error(Status status);
  // Says what happened instead, such as "the loop did not finish", and why.
  Error(Status status, std::string_view what_happened);

  // Why the work was not done.
  Status status() const { return status_; }

 private:
  Status status_;
};

}  // namespace jobpool
