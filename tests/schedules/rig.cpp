#include "rig.hpp"

#include <jobpool/detail/pool_access.hpp>

#include "engine/engine.hpp"
#include "engine/engine_lock.hpp"
#include "engine/stats.hpp"

#include <algorithm>
#include <cstdint>

namespace schedules {
namespace {

Rig* current_rig = nullptr;

// Counts the thread among those in a job, once however deeply they nest.
struct InJob {
  InJob() {
    if (ThisThreadState().job_depth++ == 0) ++CurrentRules().threads_in_jobs;
  }
  ~InJob() {
    if (--ThisThreadState().job_depth == 0) --CurrentRules().threads_in_jobs;
  }
};

// The capacity may be kUnlimited, so nothing is added to it.
bool IsWithinBound(std::size_t jobs, std::size_t capacity, std::uint64_t allowance) {
  return jobs <= capacity || jobs - capacity <= allowance;
}

}  // namespace

void ExpectNoLock() { EXPECT(ThisThreadState().locks_held == 0); }

void RunRecorded(Record& record, const std::stop_token& token) {
  ExpectNoLock();
  const InJob in_job;
  ++record.runs;
  record.starts.push_back(VirtualNow());
  record.body(token);
}

// The dispatcher runs user code only for want of another thread.
void DropRecorded(Record& record, Status reason) {
  ExpectNoLock();
  EXPECT(CurrentRules().thread_starts_may_fail || !NameOf(ThisThread()).ends_with("-d"));
  ++record.drops;
  record.drop_reason = reason;
  record.dropped_at = VirtualNow();
}

void DestroyRecorded(Record& record) {
  ExpectNoLock();
  if (record.on_destroy) record.on_destroy();
  EXPECT(!std::exchange(record.destroyed, true));
}

Rig::Rig(jobpool::Options options) {
  current_rig = this;
  highest_limit_ = options.workers;
  options.on_error = [this, then = options.on_error](const std::exception_ptr& error) {
    ExpectNoLock();
    ++errors_;
    if (then) then(error);
  };
  CurrentRules().searching = false;
  pool_ = new jobpool::Pool(std::move(options));
  jobpool::detail::Engine& engine = jobpool::detail::PoolAccess::EngineOf(*pool_);
  engine.mutex().before_unlock = [this, &engine] { CheckEngine(engine); };
  Settle();
  CurrentRules().searching = true;
}

Rig::~Rig() {
  CurrentRules().searching = false;
  DestroyPool();
  WaitUntil([] { return LivePoolThreads() == 0; });
  std::uint64_t accepted = 0;
  std::uint64_t later_runs = 0;
  for (const Record& record : records_) {
    EXPECT(std::min(record.runs, 1) + record.drops == (record.accepted ? 1 : 0));
    EXPECT(record.runs <= record.most_runs);
    later_runs += static_cast<std::uint64_t>(std::max(record.runs - 1, 0));
    EXPECT(record.destroyed);
    accepted += record.accepted ? 1 : 0;
  }
  EXPECT(stats_.accepted == stats_.succeeded + stats_.failed + stats_.dropped);
  // A job that fails may have been given an attempt that it never began.
  EXPECT(later_runs <= stats_.retried);
  EXPECT(has_other_jobs || stats_.retried <= later_runs + stats_.failed);
  EXPECT(has_other_jobs || stats_.accepted == accepted);
  EXPECT(has_other_jobs || stats_.refused == records_.size() - accepted);
  EXPECT(has_other_jobs || stats_.dropped == static_cast<std::uint64_t>(Dropped()));
  current_rig = nullptr;
}

Sent Rig::SendTo(jobpool::JobQueue& queue, const jobpool::PushOptions& options, const JobBody& body,
                 const jobpool::RetryOptions& retry) {
  auto job = Job(body.call);
  Record& record = job.record();
  record.most_runs = retry.attempts;
  if (retry.attempts == 1) return {&record, queue.Submit(std::move(job), options)};
  auto retried = jobpool::Retry(std::move(job), retry);
  record.accepted = false;  // That move was not the pool's.
  return {&record, queue.Submit(std::move(retried), options)};
}

void Rig::CheckEngine(jobpool::detail::Engine& engine) {
  engine.AssertHeld();
  const std::size_t busy_before = std::exchange(busy_, engine.workers().counts().busy);
  const std::size_t queued_before = stats_.queued;
  stats_ = StatsOf(engine);
  most_dequeued_ = std::max(most_dequeued_, queued_before - std::min(queued_before, stats_.queued));
  awake_ = busy_ + engine.workers().counts().searching;
  highest_limit_ = std::max(highest_limit_, stats_.limit);
  EXPECT(stats_.running <= busy_ && busy_ <= std::max(stats_.limit, busy_before));
  EXPECT(stats_.threads <= highest_limit_);
  EXPECT(stats_.held <= stats_.queued);
  CheckBounds(engine);
}

// Each queue may hold its capacity, and a job for each worker. Among lanes, the worker for which a
// job was accepted may go to another lane, so there the running jobs are not counted.
void Rig::CheckBounds(jobpool::detail::Engine& engine) {
  engine.AssertHeld();
  std::size_t own_queued = stats_.queued;
  ForEachLane(engine, [&](const jobpool::detail::LaneState& lane) {
    engine.AssertHeld();
    if (lane.is_own) return;
    has_had_lanes_ = true;
    const jobpool::PoolStats books = StatsOf(engine, lane);
    own_queued -= books.queued;
    // A branch of a task is unfinished too, but is no job.
    const std::size_t unended = books.accepted - books.succeeded - books.failed - books.dropped;
    EXPECT(unended == lane.unfinished() || (unended < lane.unfinished() && lane.returning() != 0));
    EXPECT(books.held <= books.queued && books.queued <= lane.unfinished());
    EXPECT(books.running == 0 || lane.unfinished() != 0);
    EXPECT(IsWithinBound(books.queued, lane.capacity, highest_limit_ + books.overflowed));
  });
  // A place that is reserved past the bound is counted as overflow only once it is used.
  const std::size_t reserved = stats_.overflowed == 0 ? engine.admission().reserved() : 0;
  EXPECT(IsWithinBound(own_queued + (has_had_lanes_ ? 0 : reserved + stats_.running),
                       engine.schedule().own_lane().capacity, highest_limit_ + stats_.overflowed));
}

void Rig::Occupy(int count, const Latch& gate) {
  CurrentRules().searching = false;
  const int goal = Ran() + count;
  for (int i = 0; i < count; ++i) EXPECT(Push(gate.Waiter()) == Status::kOk);
  WaitUntil([&] { return Ran() == goal; });
  Settle();
  CurrentRules().searching = true;
}

void Rig::Release() {
  EXPECT(pool_->Release() == Status::kOk);
  EXPECT(LivePoolThreads() == 0);
}

int Rig::Ran() const {
  int ran = 0;
  for (const Record& record : records_) ran += record.runs;
  return ran;
}

int Rig::Dropped() const {
  int dropped = 0;
  for (const Record& record : records_) dropped += record.drops;
  return dropped;
}

void Rig::CountPrintedError() {
  if (current_rig == nullptr) Fail("an exception was printed");
  ++current_rig->errors_;
}

}  // namespace schedules
