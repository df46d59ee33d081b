// The jobs that go next, of any kind, leased so that workers can run them without the lock.
#pragma once

#include "base/effects.hpp"
#include "job/end_watch.hpp"
#include "job/taken_job.hpp"
#include "job/ticket.hpp"
#include "queue/job_queue.hpp"
#include "queue/lineup_ring.hpp"
#include "queue/schedule.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace jobpool::detail {

class Backlog;

// The lineup only points at jobs. They stay in their queues, so taking one out of it undoes
// nothing. A worker draws a job, runs it, marks it as ended and draws again. The holder of the lock
// later *replays* those starts and ends, many at a time, with the steps that the worker would have
// taken under the lock.
//
// So an end is not known until somebody catches up. A job whose end somebody awaits is *recalled*
// instead: its worker comes to the lock with it, as with a job that was never in the lineup.
//
// It is a part of the Backlog. The Planner chooses its jobs, and the LineupRing holds them.
class Lineup {
 public:
  Lineup(Backlog& backlog, JobQueue& queue, Schedule& schedule, Effects& effects, std::size_t cpus);

  // Whether it has any job, even one that is running.
  bool InUse() const { return in_use_; }
  // Whether a plan is under way. Its jobs may all have been drawn.
  bool IsOpen() const { return schedule_.planner().active(); }
  bool IsOutdated() const { return schedule_.planner().outdated(); }
  // These two need it to have been opened once.
  LineupRing& ring() const { return *ring_; }
  Lease& lease() const { return ring_->lease(); }

  void CatchUp() {
    if (in_use_) Replay();
  }

  // --- Opening and closing ---

  // Fills it, after a CatchUp. So many `threads` may be in jobs. Returns whether it has a job to
  // draw. Unless it `may_plan_anew`, it leaves a plan that has run out as it is.
  bool Fill(std::size_t threads, bool may_plan_anew);
  // Leases what it has. A worker is sent to the lock after `refill_after` jobs, or sooner. For
  // `continues`, see Lease::OpenUpTo.
  void Open(std::size_t refill_after, bool continues);
  // No job starts without the lock after this, and none is in the lineup unless it is running.
  void Close() {
    if (IsOpen()) EndPlan();
  }
  // The same, and the running ones are recalled too. Nothing is then of an earlier moment.
  void RecallAll();
  // Whether Close has discarded jobs since the last call of the second.
  bool was_cut_short() const { return was_cut_short_; }
  void ForgetCut() { was_cut_short_ = false; }

  // --- Single jobs ---

  // For a ticket that is about to be queued. See LineupRing::NotePush.
  void NotePush(Ticket& ticket) {
    if (ring_ != nullptr) ring_->NotePush(ticket);
  }
  // For a ticket that the caller will take or withdraw if it is still queued after this. Returns
  // false if it has had to catch up, so that any job may have started or ended.
  bool Reclaim(Ticket& ticket) { return !in_use_ || TakeOut(ticket); }
  // Has the job end under the lock, or else has the commit catch up with its end.
  void Await(Ticket& ticket) {
    ticket.MarkAwaited();
    if (ticket.InLineup() && !ring_->Recall(ticket)) effects_.Add(Effects::kEndedUnseen);
  }
  // For a thread that waits on a batch or a lane. If it waits only until no job is left, `last` may
  // be the last of the ready ones.
  void Await(EndWatch& watch, Ticket* last);
  // For the commit: recalls the jobs that have come to be awaited.
  void RecallAwaited();

  // --- Its workers ---

  // Those that are busy with it, but have ended one job and not yet taken another.
  std::size_t between_jobs() const { return between_jobs_; }
  // A worker that joins or leaves has no job. It names the entry that it ended last, if any.
  void Join() { ++between_jobs_; }
  void Leave(std::optional<LineupEntry::State> last_ended);
  // For a worker that brings its job to the lock instead, because that was recalled or has not
  // succeeded. Returns the job's turn.
  Turn LeaveWith(const LineupRing::Claim& claim, bool timed);

 private:
  bool BeginPlan();
  void EndPlan();
  std::size_t DrawnInPlan() const {
    return static_cast<std::size_t>(lease().drawn() - drawn_before_plan_);
  }
  bool TakeOut(Ticket& ticket);
  void Replay();

  bool in_use_ = false;
  bool was_cut_short_ = false;
  std::uint32_t between_jobs_ = 0;
  // It is made when it is first needed.
  std::unique_ptr<LineupRing> ring_;
  Schedule& schedule_;
  JobQueue& queue_;
  Backlog& backlog_;
  Effects& effects_;
  // Half of the ring. The other half is left to the jobs that are running.
  const std::size_t most_jobs_;
  // How many jobs it is filled up to. That grows with the jobs that a plan has given, and falls to
  // fewer when some are discarded, so that planning costs little more than the jobs that come of
  // it.
  std::size_t length_ = most_jobs_;
  std::uint64_t drawn_before_plan_ = 0;
};

}  // namespace jobpool::detail
