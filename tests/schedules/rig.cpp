#include "rig.hpp"

#include <jobpool/detail/pool_access.hpp>

#include "core.hpp"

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
  jobpool::detail::Core& core = jobpool::detail::PoolAccess::CoreOf(*pool_);
  core.mutex.before_unlock = [this, &core] { CheckCore(core); };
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

void Rig::CheckCore(jobpool::detail::Core& core) {
  core.mutex.AssertHeld();
  const std::size_t ran_before = stats_.running;
  stats_ = core.Snapshot();
  awake_ = core.crew.busy() + core.crew.searching();
  highest_limit_ = std::max(highest_limit_, core.crew.limit());
  EXPECT(core.crew.busy() <= std::max<std::size_t>(core.crew.limit(), ran_before));
  EXPECT(core.crew.busy() + core.crew.searching() + core.crew.starting() <= core.crew.threads());
  EXPECT(core.crew.threads() <= highest_limit_);
  EXPECT(stats_.queued + core.reserved + core.crew.busy() <=
         core.config.queue_capacity + highest_limit_ + stats_.overflowed);
  const std::uint64_t seen = stats_.succeeded + stats_.failed + stats_.dropped + stats_.queued;
  EXPECT(seen <= stats_.accepted && stats_.accepted <= seen + core.crew.busy() + core.ending);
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
