// What a pool is made from, and what it reports.
#pragma once

#include <jobpool/duration.hpp>
#include <jobpool/status.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace jobpool {

class TestClock;

// As a limit or a capacity, this means that there is none.
JOBPOOL_HIDDEN inline constexpr std::size_t kUnlimited = SIZE_MAX;

// Returns how many CPUs the process may use, which is at least 1. On Linux that is the lesser of
// the affinity mask and the cgroup (v1 or v2) quota, rounded up.
JOBPOOL_API std::size_t AvailableCpus();

// How one accepted job ended, as Options::on_job_end is told.
struct JobEnd {
  // kOk, kFailed, or the reason for which the job was dropped.
  Status status = Status::kOk;
  // The time from its acceptance to `started_at`, including any delay.
  std::chrono::nanoseconds queued_for{};
  // Its time on a worker, over all its attempts. It is zero for a dropped job.
  std::chrono::nanoseconds ran_for{};
  // Its lane's name. The view is valid only during the hook.
  std::string_view lane{};
  // Its PushOptions::label. The view is valid only during the hook.
  std::string_view label{};
  // When it first started, or was dropped.
  std::chrono::steady_clock::time_point started_at{};
  // What it threw. Reading it here does not keep it from its reader or from on_error.
  std::exception_ptr error{};
};

// What one worker is running, as Pool::RunningJobs reports it.
struct JOBPOOL_HOLDS_STRING RunningJob {
  // The worker's WorkerIndex().
  std::size_t worker = 0;
  // The name of the job's lane.
  std::string lane{};
  // The job's PushOptions::label.
  std::string label{};
  // How long it has been running. That is known if it has a label, or if `on_job_end` is set.
  std::optional<std::chrono::nanoseconds> ran_for{};
};

// What keeps a queued job from starting.
enum class HeldFor {
  // It waits only for a worker.
  kNothing,
  // Its `start_after`, the delay before a retry, or a Sleep.
  kTime,
  // An earlier job of its key.
  kKey,
  // The future that it is the continuation of.
  kInput,
  // It is a task, and is suspended in a co_await.
  kAwait,
  // Its lane's `workers`.
  kLaneLimit,
  // Its lane's rate.
  kRate,
  // A pause of its lane or its pool.
  kPause,
};

// A job that no worker has, as Pool::QueuedJobs reports it.
struct JOBPOOL_HOLDS_STRING QueuedJob {
  // The name of the job's lane.
  std::string lane{};
  // The job's PushOptions::label.
  std::string label{};
  // The job's PushOptions::key.
  std::optional<std::uint64_t> key{};
  // Why it has not started. If there are several reasons, this is one of them.
  HeldFor held_for = HeldFor::kNothing;
  // The time since it was accepted. That is known if it has a label, or if `on_job_end` is set.
  std::optional<std::chrono::nanoseconds> waited{};
};

// Carries what a thread keeps of its current request, such as a trace id, from a push to its job.
// Set both or neither. What either throws goes to `on_error`, and the job still runs.
struct ContextHooks {
  // Returns the calling thread's context. It must not call the pool.
  std::function<std::shared_ptr<const void>()> capture{};
  // Makes that the calling thread's context. It gets null if `capture` threw, and must not call the
  // pool.
  std::function<void(std::shared_ptr<const void>)> install{};
};

// What a Pool is made from. Name the fields in the order in which they are declared.
//
//   Pool pool({.workers = 64, .min_workers = 0, .queue_capacity = 500, .name = "uploads"});
//
// The hooks (`on_error` and the like) run with no lock held, on several threads at once, and may
// call the pool. What a hook throws goes to `on_error`, and what `on_error` throws is printed.
struct JOBPOOL_HOLDS_STRING Options {
  // The most jobs that run at once: 1 to 4,194,304, or kUnlimited if `min_workers` is set.
  std::size_t workers = AvailableCpus();
  // If this is unset, every worker starts in the constructor and stays. If it is set, only this
  // many do, and the rest start when they are needed.
  std::optional<std::size_t> min_workers{};
  // How many jobs are accepted while every worker is busy. It may be 0 or kUnlimited. There is also
  // no room for a task or a Retry while `workers` + `queue_capacity` of those have yet to end.
  std::size_t queue_capacity = 1024;
  // How many pushers may block at once. One more gets kFull.
  std::size_t max_waiting = kUnlimited;
  // Workers above `min_workers` retire after this long without a job; max() is never.
  Duration idle_timeout = std::chrono::seconds(10);
  // Names the threads: the workers NAME-0, NAME-1 and so on, and the others NAME-d, NAME-c and
  // NAME-j. It is shortened to fit.
  std::string name = "jobpool";
  // The bytes of stack that a job has, at least 32 KiB. 0 is the platform's default. Room for the
  // program's thread-local data is added. A job that is run by its waiter has at least a quarter.
  std::size_t stack_size = 0;
  // For POSIX systems. If false, every thread has the constructing thread's signal mask. If true,
  // they block all signals but those meant for the running thread: a fault's, SIGABRT and a
  // profiler's, and SIGPIPE and SIGXFSZ if the program already handles or ignores them.
  bool block_signals = false;
  // Gets each exception that no Future or Batch hands to a reader, failures to start a thread, and
  // an Error for work that was lost with nobody to hear of it. If it is unset, each is one line on
  // stderr.
  std::function<void(std::exception_ptr)> on_error{};
  // Is called on each worker, with its index, before its first job.
  std::function<void(std::size_t)> on_worker_start{};
  // Is called on each worker, with its index, after its last job.
  std::function<void(std::size_t)> on_worker_stop{};
  // Is called after each accepted job has run or been dropped. Setting it makes the pool time every
  // job.
  std::function<void(const JobEnd&)> on_job_end{};
  // A thread that waits with no deadline takes a free worker's place and index, and runs what it
  // waits for. It cannot be combined with `on_worker_start` or `stack_size`.
  bool callers_help = false;
  // A job is dropped as soon as its `start_by` passes. If this is false, one that could start at
  // once in the pool's own queue is dropped only when a worker reaches it, or during a pause.
  bool prompt_expiry = true;
  // The most that the PushOptions::cost of all unfinished jobs may add up to, those of the lanes
  // too.
  std::size_t cost_capacity = kUnlimited;
  // The most unfinished jobs with one key, in the pool's own queue.
  std::size_t max_per_key = kUnlimited;
  // If this is not 0, the pool's own queue sheds load. Once even the shortest wait of its least
  // urgent jobs has stayed above this for 100 ms, and until that backlog clears, those that have
  // waited longer are dropped as kFull. A push that finds the queue full drops a less urgent job.
  Duration target_wait{};
  // The pusher's context is installed around all that is done for its job, and the thread then gets
  // its own back.
  ContextHooks context{};
  // The clock that the pool's timers follow, if it is not the real one. See <jobpool/testing.hpp>.
  TestClock* clock = nullptr;
};

// One consistent snapshot of a pool or a lane. When it is idle, accepted == succeeded + failed +
// dropped.
struct PoolStats {
  // The most jobs that may run at once.
  std::size_t limit = 0;
  // Live workers.
  std::size_t threads = 0;
  // Workers that hold a job, or run one's forks. A caller that helps in a worker's place counts
  // too.
  std::size_t running = 0;
  // Accepted jobs that no worker has. That includes held jobs, such as retries and suspended tasks.
  std::size_t queued = 0;
  // Pushers that are blocked for room.
  std::size_t waiting = 0;
  // Jobs accepted so far.
  std::uint64_t accepted = 0;
  // Jobs whose push returned a refusal. A push that throws is neither accepted nor refused, and a
  // PushMany counts at most one refusal.
  std::uint64_t refused = 0;
  // Jobs that ran and returned.
  std::uint64_t succeeded = 0;
  // Jobs that ran and threw.
  std::uint64_t failed = 0;
  // Jobs that were accepted and never ran, and tasks that were cancelled part way.
  std::uint64_t dropped = 0;
  // Jobs that were accepted past the bound. While several workers push at once near the bound, each
  // judges by the room that it last saw, so the count may be a little off.
  std::uint64_t overflowed = 0;
  // Jobs that the dispatcher thread handed to a worker.
  std::uint64_t dispatched = 0;
  // Those of `queued` that may not start yet.
  std::size_t held = 0;
  // Attempts that failed, and were given another.
  std::uint64_t retried = 0;
  // Ticks of Every that started no run, because the last run had not ended. They are counted when
  // it does.
  std::uint64_t skipped_ticks = 0;
  // The sum of the costs of the jobs that have not ended, or SIZE_MAX if that is more.
  std::size_t cost = 0;
  // Jobs that `target_wait` took out of the queue. They are counted as dropped too.
  std::uint64_t shed = 0;
};

}  // namespace jobpool
