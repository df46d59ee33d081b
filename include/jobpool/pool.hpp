// The pool: its workers, its waits and its life.
#pragma once

#include <jobpool/deadline.hpp>
#include <jobpool/future.hpp>
#include <jobpool/job.hpp>
#include <jobpool/job_queue.hpp>
#include <jobpool/options.hpp>
#include <jobpool/status.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace jobpool {
namespace detail {

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

// A count that does not fit becomes one that the pool rejects, and not some other valid count.
template <Integer N>
constexpr std::size_t ToWorkerCount(N count) {
  const auto converted = static_cast<std::size_t>(count);
  return static_cast<N>(converted) == count ? converted : kUnlimited - 1;
}

}  // namespace detail

// Returns the calling worker's index, or nothing on any other thread. The index is unique among the
// pool's live workers, and below the highest limit that the pool has had. It is also empty on the
// workers of a pool that another copy of the static library made, such as a plug-in's host.
JOBPOOL_API std::optional<std::size_t> WorkerIndex();

// Calls Pool::JobDone when it is destroyed. If a job captures it, the job is counted even when it
// throws, or is refused or dropped.
//
//   pool.WaitCount(1);
//   pool.Push([&, done = pool.DeferJobDone()] { send_mail(); });
//   pool.WaitAll();
//
// It may outlive its pool. It does nothing after a Reboot, and tells `on_error` if the count was
// already zero.
class JOBPOOL_API JobDoneGuard {
 public:
  JobDoneGuard(JobDoneGuard&& other) noexcept
      : engine_(std::exchange(other.engine_, nullptr)), round_(other.round_) {}
  JobDoneGuard& operator=(JobDoneGuard other) noexcept {
    std::swap(engine_, other.engine_);
    std::swap(round_, other.round_);
    return *this;
  }
  ~JobDoneGuard() {
    if (engine_ != nullptr) Count();
  }

 private:
  friend class Pool;

  JobDoneGuard(detail::Engine* engine, std::uint32_t round) : engine_(engine), round_(round) {}
  void Count() noexcept;

  detail::Engine* engine_;
  std::uint32_t round_;
};

// Worker threads that take jobs from a bounded queue. The destructor runs the jobs that are left.
//
//   Pool pool(4, 100);  // workers, queue capacity
//   pool.Push(send_mail);
//   Future<int> answer = pool.Submit([] { return 6 * 7; });
//   pool.WaitIdle();
//
// Every method is thread-safe, but none may be called from a signal handler. Code is "inside" the
// pool when the pool called it, as it does jobs, their destructors and hooks.
//
// After POSIX's fork, the child's copy of a pool is closed and empty: pushes and waits return
// kClosed, Stats is all zeros, Reboot throws std::logic_error, and the destructor joins nothing.
class JOBPOOL_API Pool {
 public:
  // Starts a worker for each CPU, with a queue of 1,024. Throws std::system_error if it cannot.
  Pool();
  // Starts that many workers. While all are busy, `queue_capacity` more jobs are accepted; it may
  // be 0 or kUnlimited. Throws as Pool(Options) does.
  Pool(std::size_t workers, std::size_t queue_capacity);
  // Returns once the pool's threads have started. Throws std::invalid_argument, which names the
  // field, or std::system_error; no thread is left then.
  explicit Pool(Options options);

  // Starts that many workers, with a queue of 1,024. Throws as Pool(Options) does. Pool({n}) is the
  // same, but Pool({}) does not compile: write Pool().
  template <detail::Integer N>
  explicit Pool(N workers) : Pool(Options{.workers = detail::ToWorkerCount(workers)}) {}

  // Calls Release with no deadline, so it waits for the accepted jobs that are due. From inside the
  // pool it only closes it. The threads then finish the queue and end by themselves, and those jobs
  // must not touch this object.
  ~Pool();

  // No temporary binds to this, so `Pool pool({4})` can only mean Options{4}.
  Pool(const volatile Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  // The part of the pool that accepts jobs. It also has PushMany, Size and Capacity.
  jobpool::JobQueue& JobQueue() { return queue_; }
  const jobpool::JobQueue& JobQueue() const { return queue_; }

  // Gives the job to the pool, and blocks while there is no room. Returns kOk, or why the job was
  // refused: kFull, kClosed, kCancelled or kExpired. A refused job is left untouched. An exception
  // from the job goes to `on_error`. From inside the pool it does not block; see JobQueue::Push.
  template <Job F>
  Status Push(F&& job, const PushOptions& options) {
    return queue_.Push(std::forward<F>(job), options);
  }
  template <Job F>
  Status Push(F&& job) {
    return queue_.Push(std::forward<F>(job));
  }
  // Like Push, but returns kFull at once if there is no room. It never passes the bound.
  template <Job F>
  [[nodiscard]] Status TryPush(F&& job, const PushOptions& options) {
    return queue_.TryPush(std::forward<F>(job), options);
  }
  template <Job F>
  [[nodiscard]] Status TryPush(F&& job) {
    return queue_.TryPush(std::forward<F>(job));
  }
  // Like Push, but returns a Future for the job's value or exception. If the job is refused, the
  // future has the reason.
  template <Job F>
  requires detail::kResultIsNotSliced<detail::ReturnOf<std::decay_t<F>>>
  auto Submit(F&& job, const PushOptions& options) {
    return queue_.Submit(std::forward<F>(job), options);
  }
  template <Job F>
  requires detail::kResultIsNotSliced<detail::ReturnOf<std::decay_t<F>>>
  auto Submit(F&& job) { return queue_.Submit(std::forward<F>(job)); }

  // Adds `n` to the count that WaitAll waits for, as Go's WaitGroup.Add does. If that would take
  // the count below zero or past 2^40 - 1, it throws std::logic_error and leaves the count
  // unchanged.
  void WaitCount(std::ptrdiff_t n);
  // Takes one from the wait count. Throws std::logic_error if the count is zero.
  void JobDone();
  // Returns a guard that calls JobDone when it is destroyed.
  [[nodiscard]] JobDoneGuard DeferJobDone();

  // Waits until the wait count is zero. The writes made before each JobDone are then visible.
  // Returns kOk, kTimeout, or kClosed if the pool has shut down first.
  //
  // It does not wait for the jobs themselves, so with no WaitCount it returns at once. Use WaitIdle
  // for that.
  Status WaitAll(Deadline deadline = {});

  // Waits until no job is queued, running or being dropped. Returns kOk or kTimeout. From inside
  // the pool it could never end, so there it throws std::logic_error.
  Status WaitIdle(Deadline deadline = {});

  // Refuses new jobs and lets the accepted ones run, without waiting for them. Blocked pushers get
  // kClosed, and any pause of the pool or its lanes ends. Jobs that are not yet due are dropped, on
  // this thread, and `on_error` is told how many if nothing else hears of it. Retries and Sleeps
  // are cut short.
  void Close();

  // Closes the pool, fires the running jobs' tokens, and drops the queued jobs on this thread. It
  // does not wait for the running jobs, or for suspended tasks, which unwind on workers.
  void Cancel();

  // Closes the pool, then waits until its jobs and threads have ended. After kOk, the pool has no
  // thread and runs no hook. After kTimeout the jobs go on, and Release may be called again. From
  // inside the pool it only closes it, and returns kClosed.
  //
  // With a deadline, the delayed jobs, retries and Sleeps that fall due before it still run. Later
  // ones end at once, as all do in Close or with no deadline.
  Status Release(Deadline deadline = {});

  // True from Close, Cancel or Release until Reboot.
  bool IsClosed() const;

  // Releases a closed pool and opens it again. It does nothing to an open one. The wait count
  // returns to zero, and the counters carry on. If threads cannot start, it throws
  // std::system_error and the pool stays closed. From inside the pool it throws std::logic_error.
  void Reboot();

  // Sets the most jobs that run at once, without blocking. A higher limit makes room at once. With
  // a lower one, the surplus workers finish their jobs first. A fixed pool stays fixed. Throws
  // std::invalid_argument for a number that the constructor would reject. The limit also caps
  // `min_workers`.
  void Tune(std::size_t workers);

  // Starts no more jobs until Resume or Close, and does not wait. Running jobs finish, their forks
  // go on, and pushes are accepted up to the bound. It does nothing to a closed pool.
  void Pause();
  // Lets jobs start again after Pause. A lane that was paused itself stays paused.
  void Resume();
  // True from Pause until the pool is resumed or closed.
  bool IsPaused() const;

  // Drops the queued jobs, including those of the lanes, as kCancelled. Returns how many there
  // were. Running jobs go on, and the pool stays open.
  std::size_t Clear();

  // Returns what each busy worker is running, in order of index: its innermost job, or the job
  // whose forks it is running. It needs no worker, so it answers when all are stuck.
  JOBPOOL_RETURNS_CONTAINER std::vector<RunningJob> RunningJobs() const;

  // Returns up to `most` of the queued jobs that have a lane, a task or options, oldest first. It
  // does not go through the whole backlog. Its time grows with the number of lanes, of priorities
  // and of suspended tasks of a WhenAll.
  JOBPOOL_RETURNS_CONTAINER std::vector<QueuedJob> QueuedJobs(std::size_t most = 100) const;
  // Returns a few lines for a log or a debugger: the counts, the running jobs and the oldest queued
  // ones. It is UTF-8 whatever the labels hold. The wording may change.
  JOBPOOL_RETURNS_CONTAINER std::string Describe() const;

  // The most jobs that may run at once.
  std::size_t Cap() const;
  // How many workers are busy. Idle ones do not count.
  std::size_t Running() const;
  // Cap() - Running(), and at least 0. It is kUnlimited if the pool has no limit.
  std::size_t Free() const;
  // How many pushers are blocked for room.
  std::size_t Waiting() const;
  // As jobpool::WorkerIndex(), but empty on the workers of any other pool. It can be Cap() or more
  // after Tune, so index a loop's scratch space by ForRange's slot instead.
  std::optional<std::size_t> WorkerIndex() const;
  // Every WorkerIndex() that the pool has given so far is below this. It never falls.
  std::size_t IndexBound() const;
  // Returns one consistent snapshot of the counts, which cover the pool's lanes too.
  PoolStats Stats() const;
  // Returns Options::name.
  const std::string& Name() const;

 private:
  friend struct detail::PoolAccess;

  detail::Engine& engine() const { return *queue_.target_.engine; }

  jobpool::JobQueue queue_;
};

// Returns the process's shared pool, which is made on first use. It starts workers as they are
// needed, up to 256 or one for each CPU if that is more, and has a queue of 65,536. Its threads
// block signals, and have the process's settings whichever thread uses it first. After POSIX's
// fork, the child gets a new one.
//
// Exit does not wait for its jobs, so wait for them yourself.
JOBPOOL_API Pool& DefaultPool();

// Submits the job to DefaultPool(), and returns a Future for its value or exception.
template <Job F>
requires detail::kResultIsNotSliced<detail::ReturnOf<std::decay_t<F>>>
auto Submit(F&& job, const PushOptions& options = {}) {
  return DefaultPool().Submit(std::forward<F>(job), options);
}

}  // namespace jobpool
