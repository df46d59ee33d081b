// Works out which jobs would be taken next, one after another, and puts them in the lineup.
#pragma once

#include "base/effects.hpp"
#include "job/conditions.hpp"
#include "queue/job_queue.hpp"
#include "queue/lane_state.hpp"
#include "queue/lineup_ring.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace jobpool::detail {

// A *plan* covers one priority, and the lanes that compete at that. It takes each lane's jobs by
// age, also those that are behind others of their keys, and shares the entries out among the lanes
// by their weights and by how long their last jobs took.
//
// It is a part of the Schedule, which tells it of each change. A change that would put another job
// ahead of one in the lineup *outdates* the plan, and the commit then closes the lineup.
class Planner {
 public:
  static constexpr std::size_t kMostLanes = 32;

  // One lane of the plan.
  struct Source {
    // Null once the lane is gone.
    LaneState* lane = nullptr;
    LaneQueue::Cursor cursor;
    // How many of its jobs in the lineup have not started, and its use of time once those have run.
    std::size_t in_lineup = 0;
    double used = 0;
  };

  explicit Planner(Effects& effects) : effects_(effects) {}

  bool active() const { return active_; }
  bool outdated() const { return outdated_; }
  // Each plan has a number of its own, from 1.
  std::uint64_t number() const { return number_; }
  bool timed() const { return timed_; }
  int priority() const { return priority_; }
  std::span<const Source> sources() const { return {sources_.data(), source_count_}; }
  // Whether a job that is added to the job queue outdates the plan.
  bool YieldsToJobQueue() const { return yields_to_job_queue_; }

  // Begins a plan. Its lanes are charged for their time if it is `timed`.
  void Begin(int priority, bool timed);
  // Returns false if the lane's jobs cannot be planned for, and then the plan must end.
  bool Include(LaneState& lane);
  void End();
  // Whether every lane of the plan has a slot for each of so many `threads`.
  bool HasSlotsFor(std::size_t threads) const;
  // Adds up to `most` jobs to the lineup, from which so many `workers` draw.
  void Extend(LineupRing& lineup, JobQueue& queue, std::size_t most, std::size_t workers,
              std::uint64_t last_arrival);

  // --- Changes ---

  void Outdate() {
    if (!active_) return;
    outdated_ = true;
    effects_.Add(Effects::kLease);
  }
  // A job of one of its lanes has become ready, or is now held only for its key.
  enum class Cause { kNewest, kByKey, kOther };
  void NoteEnlisted(Conditions& job, Cause cause);
  void NoteCompeting(LaneState& lane, int urgency);
  // One of the lane's jobs has been drawn from the lineup, and was timed.
  void NoteLeftLineup(const LaneState& lane) {
    if (lane.IsPlanned()) --sources_[lane.source_ - 1U].in_lineup;
  }
  void NoteGone(LaneState& lane);

 private:
  bool FitsOnePriority(const LaneState& lane) const;
  bool HasJob(const Source& source, const JobQueue& queue) const;
  void Detach(LaneState& lane);
  bool HasJobQueue(const Source& source) const { return priority_ == 0 && source.lane->is_own; }
  std::size_t AddFrom(Source& source, LineupRing& lineup, JobQueue& queue, std::size_t most,
                      std::uint64_t last_arrival);
  bool AddFromJobQueue(LineupRing& lineup, JobQueue& queue, LaneState* lane) const;

  bool active_ = false;
  bool outdated_ = false;
  bool yields_to_job_queue_ = false;
  bool timed_ = false;
  int priority_ = 0;
  std::uint64_t number_ = 0;
  std::size_t source_count_ = 0;
  Effects& effects_;
  std::array<Source, kMostLanes> sources_{};
};

// Whether somebody waits to hear of the job's end, so that it must end under the lock.
inline bool IsAwaited(const Ticket& ticket) {
  if (ticket.awaited()) return true;
  if (ticket.conditions() != nullptr && ticket.conditions()->lane->end_watch.AwaitsAll())
    return true;
  const TicketGroup* const group = ticket.group();
  return group != nullptr && group->end_watch.AwaitsAll();
}

}  // namespace jobpool::detail
