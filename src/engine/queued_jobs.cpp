#include "engine/queued_jobs.hpp"

#include "engine/engine_lock.hpp"

#include <map>

namespace jobpool::detail {
namespace {

HeldFor HeldForOf(Engine& engine, const Ticket& ticket) REQUIRES(engine) {
  const Conditions& job = *ticket.conditions();
  const LaneState& lane = *job.lane;
  if (ticket.stage() == Ticket::Stage::kSuspended) return HeldFor::kAwait;
  if ((job.holds & kForInput) != 0) return HeldFor::kInput;
  if ((job.holds & kForTime) != 0) return HeldFor::kTime;
  if ((job.holds & kForKey) != 0) return HeldFor::kKey;
  if (job.gate != kNoGate && (engine.schedule().paused() || lane.paused())) return HeldFor::kPause;
  if (!lane.Allows(ticket.gate())) return HeldFor::kRate;
  return lane.FreeSlots() == 0 ? HeldFor::kLaneLimit : HeldFor::kNothing;
}

QueuedJob Describe(Engine& engine, const Ticket& ticket) REQUIRES(engine) {
  Conditions& job = *ticket.conditions();
  QueuedJob described{.lane = job.lane->name,
                      .label = std::string(ticket.label()),
                      .held_for = HeldForOf(engine, ticket)};
  if (job.keyed != 0 && job.key() != nullptr) described.key = job.key()->value;
  if (engine.config().times_jobs) {
    described.waited = engine.pool_clock().Now() - engine.TimeOf(ticket.acceptance());
  } else if (!ticket.label().empty()) {
    described.waited = engine.pool_clock().Now() - ticket.extras()->accepted_at;
  }
  return described;
}

}  // namespace

// The pool keeps no list of all its jobs, which every push would pay for. But each of a lane's own
// lists begins with its oldest, so only their fronts need be merged.
std::vector<QueuedJob> QueuedJobsOf(Engine& engine, std::size_t most) {
  std::map<std::uint64_t, QueuedJob> oldest;
  const auto add = [&](Conditions& job) NO_THREAD_SAFETY_ANALYSIS {
    if (oldest.size() == most && job.number >= oldest.rbegin()->first) return false;
    const Extras* const extras = job.ticket().extras();
    if (extras != nullptr && (extras->is_branch || extras->is_plain)) return true;
    oldest.insert_or_assign(job.number, Describe(engine, job.ticket()));
    if (oldest.size() > most) oldest.erase(std::prev(oldest.end()));
    return true;
  };
  if (const EngineLock lock(engine); !lock.InForkedChild() && most != 0) {
    engine.CatchUp();
    std::size_t lanes = 0;
    ForEachLane(engine, [&](LaneState& lane) NO_THREAD_SAFETY_ANALYSIS {
      lane.VisitOldest(most, add);
      LetOthersIn(engine, ++lanes);
    });
  }
  std::vector<QueuedJob> jobs;
  jobs.reserve(oldest.size());
  for (auto& [number, job] : oldest) jobs.push_back(std::move(job));
  return jobs;
}

}  // namespace jobpool::detail
