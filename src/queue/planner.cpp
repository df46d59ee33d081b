#include "queue/planner.hpp"

#include <os/compiler.hpp>

#include "policy/tuning.hpp"

#include <algorithm>

namespace jobpool::detail {
namespace {

// A job with extras may have an alarm to set or a label to show, or may come back. Any other needs
// nothing of the lock to start.
bool MayJoinLineup(const Ticket& ticket) {
  return ticket.extras() == nullptr && !ticket.Cancelled();
}

}  // namespace

void Planner::Begin(int priority, bool timed) {
  active_ = true;
  ++number_;
  priority_ = priority;
  timed_ = timed;
  yields_to_job_queue_ = priority <= 0;
}

// A lane with local priorities competes at the plan's priority with all its jobs.
bool Planner::FitsOnePriority(const LaneState& lane) const {
  const LaneQueue& queue = lane.queue_;
  const auto fits = [this](const Conditions* job) {
    return job == nullptr || job->priority == priority_;
  };
  return !lane.has_local_priorities ||
         (fits(queue.Front()) && fits(queue.Back()) && fits(queue.FirstPassed()));
}

// A job that is more urgent than the plan could become ready unseen, if it is behind a key.
bool Planner::Include(LaneState& lane) {
  const Conditions* const passed = lane.queue_.FirstPassed();
  const bool keys_fit =
      passed == nullptr || (lane.queue_.PassedAreInOrder() && passed->priority <= priority_);
  if (source_count_ == kMostLanes || lane.HasRate() || lane.uncounted_count_ != 0 ||
      !FitsOnePriority(lane) || !keys_fit || lane.clearing_ != 0 || lane.life.cancelled()) {
    return false;
  }
  Source& source = sources_[source_count_++];
  source.lane = &lane;
  source.in_lineup = 0;
  lane.queue_.Attach(&source.cursor, priority_);
  lane.source_ = static_cast<std::uint8_t>(source_count_);
  if (lane.is_own && priority_ == 0) yields_to_job_queue_ = false;
  return true;
}

void Planner::End() {
  for (const Source& source : sources()) {
    if (source.lane != nullptr) Detach(*source.lane);
  }
  source_count_ = 0;
  active_ = outdated_ = yields_to_job_queue_ = false;
}

bool Planner::HasSlotsFor(std::size_t threads) const {
  return std::ranges::all_of(sources(), [threads](const Source& source) {
    return source.lane == nullptr || source.lane->limit() >= threads;
  });
}

void Planner::Detach(LaneState& lane) {
  lane.queue_.Attach(nullptr);
  lane.source_ = 0;
}

// The lineup of a plan that is timed is short enough for a newcomer to wait behind.
void Planner::NoteCompeting(LaneState& lane, int urgency) {
  if (!active_ || urgency < priority_ || (urgency == priority_ && lane.IsPlanned())) return;
  if (urgency > priority_ || source_count_ == 1 || !Include(lane)) Outdate();
}

void Planner::NoteGone(LaneState& lane) {
  if (!lane.IsPlanned()) return;
  sources_[lane.source_ - 1U] = {};
  Detach(lane);
}

// A more urgent job that is ready needs no test here, because it makes its lane compete anew.
void Planner::NoteEnlisted(Conditions& job, Cause cause) {
  LaneState& lane = *job.lane;
  bool is_foreseen = true;
  if (cause != Cause::kNewest && job.ticket().InLineup()) {
    // Otherwise the job before it was recalled, and nobody will unblock it.
    is_foreseen = lane.is_replayed_;
  } else if (job.holds != 0 && (job.priority > priority_ || !lane.queue_.PassedAreInOrder())) {
    is_foreseen = false;
  } else if (cause != Cause::kNewest && job.priority == priority_) {
    is_foreseen =
        cause == Cause::kByKey && job.number > sources_[lane.source_ - 1U].cursor.reached();
  }
  if (!is_foreseen || (job.priority != priority_ && lane.has_local_priorities)) Outdate();
}

bool Planner::HasJob(const Source& source, const JobQueue& queue) const {
  return source.cursor.HasNext() || (HasJobQueue(source) && queue.HasUnplanned());
}

// Among several lanes the lineup holds only a short time's work, so that a lane whose jobs have
// become longer or shorter soon has its true share again.
void Planner::Extend(LineupRing& lineup, JobQueue& queue, std::size_t most, std::size_t workers,
                     std::uint64_t last_arrival) {
  lineup.PrefetchForAdding();
  if (source_count_ == 1) {
    if (sources_[0].lane != nullptr) AddFrom(sources_[0], lineup, queue, most, last_arrival);
    return;
  }
  os::Duration time_left = tuning::kPlannedTime * static_cast<os::Duration::rep>(workers);
  const auto charge = [&](Source& source, std::size_t jobs) {
    const Share& share = source.lane->share_;
    const os::Duration time = share.TypicalJob() * static_cast<os::Duration::rep>(jobs);
    source.used += share.Cost(time);
    time_left -= time;
  };
  std::array<Source*, kMostLanes> rivals{};
  std::size_t rival_count = 0;
  for (Source& source : std::span(sources_.data(), source_count_)) {
    if (source.lane == nullptr) continue;
    source.used = source.lane->share_.used();
    charge(source, source.in_lineup);
    if (HasJob(source, queue)) rivals[rival_count++] = &source;
  }
  while (most != 0 && rival_count != 0 && time_left > os::Duration::zero()) {
    Source*& source =
        *std::ranges::min_element(std::span(rivals.data(), rival_count), {}, &Source::used);
    const os::Duration job = source->lane->share_.TypicalJob();
    if (job > tuning::kPlannedTime) return;
    const auto slice = static_cast<std::size_t>(tuning::kSliceTime / job);
    const std::size_t added =
        AddFrom(*source, lineup, queue, std::clamp<std::size_t>(slice, 1, most), last_arrival);
    if (added == 0) return;
    charge(*source, added);
    most -= added;
    if (!HasJob(*source, queue)) source = rivals[--rival_count];
  }
}

// Returns how many jobs it has reached. A job that is behind one which is not in the lineup is left
// out, because that one ends under the lock.
JOBPOOL_NOINLINE JOBPOOL_FLATTEN std::size_t Planner::AddFrom(Source& source, LineupRing& lineup,
                                                              JobQueue& queue, std::size_t most,
                                                              std::uint64_t last_arrival) {
  const bool has_job_queue = HasJobQueue(source);
  const std::size_t before = lineup.undrawn();
  std::size_t reached = 0;
  for (; reached != most && lineup.MakeSpace(); ++reached) {
    Conditions* const next = source.cursor.HasNext() ? source.cursor.Next() : nullptr;
    if (has_job_queue &&
        (next == nullptr ||
         queue.HasUnplannedBefore({next->ticket().position(), next->number}, last_arrival))) {
      if (!AddFromJobQueue(lineup, queue, timed_ ? source.lane : nullptr)) break;
      continue;
    }
    if (next == nullptr) break;
    Ticket& ticket = next->ticket();
    const Ticket* const ahead = next->holds != 0 ? &KeyTable::Before(ticket) : nullptr;
    if (ahead == nullptr || ahead->InLineup()) {
      if (!MayJoinLineup(ticket)) break;
      const LineupRing::Job job{&ticket, source.lane, timed_, IsAwaited(ticket),
                                next->keyed != 0 ? next->key() : nullptr};
      ahead == nullptr ? lineup.Add(job) : lineup.AddBehind(*ahead, job);
    }
    source.cursor.MovePast(*next);
  }
  if (timed_) source.in_lineup += lineup.undrawn() - before;
  return reached;
}

bool Planner::AddFromJobQueue(LineupRing& lineup, JobQueue& queue, LaneState* lane) const {
  if (Ticket* const ticket = queue.UnplannedTicket()) {
    if (!MayJoinLineup(*ticket)) return false;
    queue.PlanTicket();
    lineup.Add({ticket, lane, timed_, IsAwaited(*ticket)});
    return true;
  }
  FrontRing::Cell* const cell = queue.HasUnplanned() ? queue.PlanPlainJob() : nullptr;
  if (cell != nullptr) lineup.Add({nullptr, lane, timed_}, *cell);
  return cell != nullptr;
}

}  // namespace jobpool::detail
