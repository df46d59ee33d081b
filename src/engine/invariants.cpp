// What test builds assert at each unlock. src/README.md gives the invariants in words.
#include "base/check.hpp"
#include "engine/engine.hpp"
#include "policy/wake_rule.hpp"

#include <cstdint>

namespace jobpool::detail {

void Engine::CheckInvariants() const {
  const WorkerCounts& counts = workers_.counts();
  JOBPOOL_CHECK(!CanUseAnotherWorker(counts, demand()) || counts.searching != 0 ||
                demand().watched || !dispatcher_.asleep);
  JOBPOOL_CHECK(counts.busy + counts.searching + counts.free + counts.starting <= counts.threads);
  JOBPOOL_CHECK(counts.arriving <= counts.busy + counts.starting);
  const Counters totals = backlog_.Totals();
  const std::uint64_t known =
      totals.succeeded + totals.failed + totals.dropped + backlog_.QueuedJobs();
  JOBPOOL_CHECK(known <= totals.accepted);
  JOBPOOL_CHECK(totals.accepted <=
                known + counts.busy + workers_.inline_slots() + leases_.outboxes().running());
  JOBPOOL_CHECK(leases_.AreAllAllowed());
  JOBPOOL_CHECK(backlog_.lineup().between_jobs() <= counts.busy);
  JOBPOOL_CHECK(lifecycle_.IsOpen() || admission_.AllBlocked() == 0);
}

}  // namespace jobpool::detail
