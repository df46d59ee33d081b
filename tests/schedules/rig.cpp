#include "rig.hpp"

#include <jobpool/detail/pool_access.hpp>

#include "engine/engine.hpp"
#include "engine/invariants.hpp"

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

}  // namespace

void ExpectNoLock() { EXPECT(ThisThreadState().locks_held == 0); }

void RunRecorded(Record& record, const std::stop_token& token) {
  ExpectNoLock();
  const InJob in_job;
  ++record.runs;
  record.body(token);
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
  for (const Record& record : records_) {
    EXPECT(record.runs + record.drops == (record.accepted ? 1 : 0));
    EXPECT(record.destroyed);
    accepted += record.accepted ? 1 : 0;
  }
  EXPECT(stats_.accepted == stats_.succeeded + stats_.failed + stats_.dropped);
  EXPECT(has_other_jobs || stats_.accepted == accepted);
  EXPECT(has_other_jobs || stats_.refused == records_.size() - accepted);
  EXPECT(has_other_jobs || stats_.dropped == static_cast<std::uint64_t>(Dropped()));
  current_rig = nullptr;
}

void Rig::CheckEngine(const jobpool::detail::Engine& engine) {
  engine.mutex().AssertHeld();
  engine.CheckInvariants();
  const std::size_t ran_before = stats_.running;
  const std::size_t queued_before = stats_.queued;
  stats_ = engine.Stats();
  most_dequeued_ = std::max(most_dequeued_, queued_before - std::min(queued_before, stats_.queued));
  awake_ = stats_.running + engine.workers().searching;
  highest_limit_ = std::max(highest_limit_, stats_.limit);
  EXPECT(stats_.running <= std::max(stats_.limit, ran_before));
  EXPECT(stats_.threads <= highest_limit_);
  // A place that is reserved past the bound is counted as overflow only once it is used.
  const std::size_t reserved = stats_.overflowed == 0 ? engine.reserved() : 0;
  EXPECT(stats_.queued + reserved + stats_.running <=
         engine.config().queue_capacity + highest_limit_ + stats_.overflowed);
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
