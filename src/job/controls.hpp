// What only a few tickets have. It is kept apart so that the rest stay small.
#pragma once

#include <jobpool/deadline.hpp>
#include <os/clock.hpp>
#include <os/stop.hpp>

#include "base/tree.hpp"

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>

namespace jobpool::detail {

class Ticket;

// A time at which something must happen, other than a job's becoming due.
struct Alarm : TreeLink<> {
  bool Precedes(const Alarm& other) const { return at < other.at; }

  os::Time at{};
};

// A job's `start_by` while it is queued, and its time limit during an attempt. state/timers.hpp
// owns it.
struct JobAlarm : Alarm {
  enum class State : std::uint8_t {
    kOff,
    kSet,
    kSetWhilePaused,  // It rings only while the pool is paused.
    kOverrun,         // The time limit has passed, and the token has yet to be fired.
  };

  Ticket* ticket = nullptr;
  State state = State::kOff;
};

// How far a job has got that may leave its worker and come back. It belongs to the thread that has
// claimed the ticket.
struct Progress {
  int failed_attempts = 0;
  // Set by an attempt that failed, if there is to be another.
  std::optional<os::Time> retry_at;
  // When the attempt that is waited for, or has begun, was due.
  os::Time attempt_due{};
  std::exception_ptr last_error;
  os::StopSource next_stop;
  // The coroutine of a task that has begun and not ended.
  void* frame = nullptr;
  bool was_started = false;
  // Where it stood among the plain jobs when it was last taken. A task goes back there.
  std::uint64_t position = 0;
  // These two are kept only for on_job_end.
  std::optional<os::Time> first_began;
  os::Duration ran_for{};
};

// What a job with a label, a deadline or several attempts needs besides. A job that returns a
// Task has a TaskRun, which derives from it.
struct Extras {
  virtual ~Extras() = default;

  std::string label;
  os::Time start_by = os::kNever;
  os::Time finish_by = os::kNever;
  Deadline time_limit;
  // These are kept for a job that has a label, or whose lane sheds load. The second is when it was
  // accepted, or if later when its time came or its input ended.
  os::Time accepted_at{};
  os::Time waiting_since{};
  // It is not a job, but a part of one. See results/task_branch.hpp.
  bool is_branch = false;
  // It has no options, and is in the schedule only because the pool's own lane needs Extras.
  bool is_plain = false;
  JobAlarm alarm;
  Progress progress;
};

struct Controls {
  // The job's own token, if it takes one.
  os::StopSource stop;
  // Listens to PushOptions::stop, until the job is destroyed.
  std::optional<os::StopCallback> on_stop;
  std::unique_ptr<Extras> extras;
};

}  // namespace jobpool::detail
