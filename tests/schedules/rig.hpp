// A pool with books kept on it. They are checked at every unlock, and when the rig goes.
#pragma once

#include <jobpool/jobpool.hpp>

#include "checked.hpp"
#include "scenario.hpp"

#include <concepts>
#include <cstddef>
#include <functional>
#include <list>
#include <stop_token>
#include <utility>
#include <vector>

namespace schedules {

using jobpool::Status;

// Fails if the calling thread holds the pool's lock, under which no user code may run (P9).
void ExpectNoLock();

// What became of one job.
struct Record {
  std::function<void(const std::stop_token&)> body;
  std::function<void()> on_destroy;
  bool accepted = false;
  int most_runs = 1;  // More for a job that is retried.
  int runs = 0;
  std::vector<jobpool::os::Time> starts;
  int drops = 0;
  Status drop_reason = Status::kOk;
  jobpool::os::Time dropped_at{};
  bool destroyed = false;
};

enum class JobKind {
  kPlain,
  kTakesToken,
  kMoveMayThrow,  // So it is boxed outside the lock.
};

void RunRecorded(Record& record, const std::stop_token& token);
void DropRecorded(Record& record, Status reason);
void DestroyRecorded(Record& record);

// Move-only. The pool has accepted it if and only if it has moved it. Its one member is
// checked, so a data race on any memory that the pool keeps a job in fails the schedule.
template <JobKind kKind>
class TrackedJob {
 public:
  explicit TrackedJob(Record& record) : record_(&record) {}
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): that is what the kind is for.
  TrackedJob(TrackedJob&& other) noexcept(kKind != JobKind::kMoveMayThrow)
      : record_(other.record_.Get()) {
    other.record_.Set(nullptr);
    record().accepted = true;
    if (kKind == JobKind::kMoveMayThrow) ExpectNoLock();
  }
  ~TrackedJob() {
    if (record_.Get() != nullptr) DestroyRecorded(record());
  }

  Record& record() const { return *record_.Get(); }

  int operator()() requires(kKind != JobKind::kTakesToken) { return Run({}); }
  int operator()(const std::stop_token& token) requires(kKind == JobKind::kTakesToken) {
    return Run(token);
  }
  void OnDropped(Status reason) noexcept { DropRecorded(record(), reason); }

 private:
  int Run(const std::stop_token& token) {
    RunRecorded(record(), token);
    return 42;
  }

  Checked<Record*> record_;
};

// A job that throws an int when a push copies it.
struct Uncopyable {
  Uncopyable() = default;
  Uncopyable(const Uncopyable& /*other*/) { throw 1; }
  void operator()() const {}
};

// What a job does, with or without its token.
struct JobBody {
  JobBody() = default;
  template <std::invocable F>
  JobBody(F body)  // NOLINT(*-explicit-*)
      : call([body](const std::stop_token& /*token*/) { body(); }) {}
  template <std::invocable<std::stop_token> F>
  JobBody(F body) : call(body) {}  // NOLINT(*-explicit-*)

  std::function<void(const std::stop_token&)> call = [](const std::stop_token& /*token*/) {};
};

// A job that was submitted.
struct Sent {
  Record* operator->() const { return record; }
  Status Wait() const { return future.Wait(); }

  Record* record = nullptr;
  jobpool::Future<int> future;
};

class Rig {
 public:
  // An exhaustive search skips the pool's making, and its destruction by ~Rig.
  explicit Rig(jobpool::Options options);
  Rig(std::size_t workers, std::size_t queue_capacity)
      : Rig({.workers = workers, .queue_capacity = queue_capacity}) {}
  ~Rig();
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;

  jobpool::Pool* operator->() const { return pool_; }
  jobpool::Pool& operator*() const { return *pool_; }
  // A job that the destructor waits for may still reach the pool through the rig.
  void DestroyPool() {
    if (!std::exchange(pool_destroyed_, true)) delete pool_;
  }

  // A job that calls `body`, with or without a token, and returns 42.
  template <JobKind kKind = JobKind::kPlain, class Body = void (*)()>
  requires std::invocable<Body> || std::invocable<Body, std::stop_token>
  auto Job(Body body = [] {}) {
    Record& record = records_.emplace_back();
    if constexpr (std::invocable<Body>) {
      record.body = [body](const std::stop_token& /*token*/) { body(); };
      return TrackedJob<kKind>(record);
    } else {
      record.body = body;
      return TrackedJob<JobKind::kTakesToken>(record);
    }
  }

  // Pushes a Job, and checks that it was taken if and only if the push says so.
  template <JobKind kKind = JobKind::kPlain, class Body = void (*)()>
  Status Push(
      Body body = [] {}, const jobpool::PushOptions& options = {}) {
    auto job = Job<kKind>(body);
    const Record& record = job.record();
    const Status status = pool_->JobQueue().Push(std::move(job), options);
    EXPECT(record.accepted == (status == Status::kOk));
    return status;
  }
  Status TryPush() { return pool_->JobQueue().TryPush(Job()); }

  // Submits a Job to the pool or to a lane. With more than one attempt, it is a retried one.
  Sent Send(const jobpool::PushOptions& options = {}, const JobBody& body = {},
            const jobpool::RetryOptions& retry = {.attempts = 1}) {
    return SendTo(pool_->JobQueue(), options, body, retry);
  }
  Sent Send(jobpool::Lane& lane, const jobpool::PushOptions& options = {}, const JobBody& body = {},
            const jobpool::RetryOptions& retry = {.attempts = 1}) {
    return SendTo(lane.JobQueue(), options, body, retry);
  }

  // Returns once `count` more workers are stuck on `gate`. An exhaustive search skips this.
  void Occupy(int count, const Latch& gate);
  // Releases the pool, and checks that it has shut down as promised (P6).
  void Release();

  Record& Last() { return records_.back(); }
  // Workers that are busy or on their way to a job.
  std::size_t Awake() const { return awake_; }
  // The most jobs that have left the queue in one hold of the lock.
  std::size_t MostDequeuedInOneHold() const { return most_dequeued_; }
  int Ran() const;
  int Dropped() const;
  // Exceptions that on_error or standard error has had.
  int Errors() const { return errors_; }
  static void CountPrintedError();

  // The pool also gets jobs that are not from Job, so its counts may be higher than the records'.
  bool has_other_jobs = false;

 private:
  Sent SendTo(jobpool::JobQueue& queue, const jobpool::PushOptions& options, const JobBody& body,
              const jobpool::RetryOptions& retry);
  void CheckEngine(jobpool::detail::Engine& engine);
  void CheckBounds(jobpool::detail::Engine& engine);

  std::list<Record> records_;
  jobpool::Pool* pool_ = nullptr;
  bool pool_destroyed_ = false;
  jobpool::PoolStats stats_;  // As of the last unlock.
  std::size_t busy_ = 0;
  std::size_t awake_ = 0;
  std::size_t most_dequeued_ = 0;
  std::size_t highest_limit_ = 0;
  bool has_had_lanes_ = false;
  int errors_ = 0;
};

}  // namespace schedules
