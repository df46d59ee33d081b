// The entries of the lineup, and what the lock knows of each. See state/lineup.hpp.
#pragma once

#include <os/cache_line.hpp>
#include <os/clock.hpp>
#include <os/prefetch.hpp>

#include "job/ticket.hpp"
#include "job/ticket_memory.hpp"
#include "queue/front_ring.hpp"
#include "queue/lease.hpp"
#include "queue/lineup_entry.hpp"

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace jobpool::detail {

// Entries are numbered as they are filled, and a run of the oldest is leased.
class LineupRing {
 public:
  using Claim = LineupEntry::Claim;

  // What the lock knows of one job.
  struct Job {
    // Null for a plain job.
    Ticket* ticket = nullptr;
    // The lane in which it has a turn, or null if it needs none.
    LaneState* lane = nullptr;
    bool timed = false;
    bool recalled = false;
    // This is only for prefetching.
    const Key* key = nullptr;
  };

  // `entries` is as LeaseWord requires. Throws std::bad_alloc.
  explicit LineupRing(std::size_t entries);

  // --- For workers, without the lock ---

  // Draws entries until one has a job for this worker, or none is left. See LeaseWord::Try.
  Draw::Kind Take(Claim& claim, bool has_refilled) {
    for (Draw::Kind kind = Draw::Kind::kCell;;) {
      const Draw draw = word_.Try(has_refilled);
      if (!Draw::IsCell(draw.kind)) return draw.kind;
      kind = std::max(kind, draw.kind);
      if (CellOf(draw.cell).entry.Draw(claim)) return kind;
    }
  }
  // For a job that has been ended: takes the next of its key, if that has been passed by.
  bool TakeSuccessor(Claim& claim) {
    if (claim.state.successor() == 0) return false;
    const std::uint64_t number = claim.state.number() + claim.state.successor();
    return CellOf(number).entry.Unblock(number, claim);
  }

  // --- Filling it. This and the rest need the lock. ---

  Lease& lease() { return lease_; }
  // These two are as of the last Replay.
  std::size_t undrawn() const { return static_cast<std::size_t>(tail_ - replayed_); }
  bool Empty() const { return undrawn() == 0 && unended_.empty(); }

  // A queue links each ticket to the next, so whoever walks it waits for one after another to come
  // from the pusher's CPU. The addresses of the latest pushes let it fetch several ahead.
  void NotePush(Ticket& ticket) {
    ticket.SetPushNumber(++pushes_);
    pushed_[pushes_ & push_mask_] = ticket.start();
  }
  // Starts to fetch the entries that the next jobs will have.
  void PrefetchForAdding() const;
  // Whether one more job can be added. A job that has run for a whole lap is recalled to make it
  // so.
  bool MakeSpace() { return CellOf(tail_).stage == Stage::kFree || TryFree(CellOf(tail_)); }
  void Add(const Job& job, FrontRing::Cell& plain_job) {
    Fill(job, &plain_job, LineupEntry::kPlain);
  }
  void Add(const Job& job) { FillWithTicket(job, 0); }
  // For a job that is held for its key. It adds nothing unless the job `before` it, which is in the
  // lineup, will be ended there.
  void AddBehind(const Ticket& before, const Job& job);
  // Leases all that were added. A worker comes back to the lock after `refill_after` are drawn.
  void Open(std::size_t refill_after, bool continues);

  // --- Taking jobs back ---

  // Has the job end under the lock. Returns false if it has ended already, and needs a Replay.
  bool Recall(Ticket& ticket) { return Recall(CellOf(ticket.lineup_entry())); }
  // The same for each job that `wanted` is true of, also those that have not started.
  template <std::predicate<const Job&> Wanted>
  bool RecallEach(Wanted wanted);
  // Takes out a job that has no key. Returns false if a worker has it, and it needs a Replay.
  bool Revoke(Ticket& ticket);
  // Whether the job whose entry had that state is still in it, and whether it awaits the Replay of
  // its start.
  bool HasJob(LineupEntry::State state) const {
    const Cell& cell = CellOf(state.number());
    return cell.HasJob() && state.IsNumber(cell.number);
  }
  bool AwaitsStart(LineupEntry::State state) const {
    return HasJob(state) && CellOf(state.number()).stage == Stage::kQueued;
  }
  // For a worker that has come to the lock with its job, whose start has been replayed.
  void Forget(const Claim& claim);
  // Takes out every job that has not started, and returns how many. Replay must follow.
  std::size_t Close();

  // Calls `start` for each job that a worker has taken, in order. That returns false if the job is
  // not yet ready. Calls `end` with each that has ended, and the time that it took.
  template <std::predicate<const Job&> Start, std::invocable<const Job&, os::Duration> End>
  void Replay(Start start, End end);

 private:
  enum class Stage : std::uint8_t {
    kFree,
    kQueued,
    kRunning,
    kLeft,  // Its job has left the lineup, but a worker may have yet to draw the entry.
  };

  // Only the entry is shared with the workers.
  struct alignas(os::kCacheLine) Cell {
    bool HasJob() const { return stage == Stage::kQueued || stage == Stage::kRunning; }

    void PrefetchItsTicket() const {
      PrefetchTicket(job.ticket);
      os::PrefetchToWrite(reinterpret_cast<const Conditions*>(job.ticket) -
                          (job.lane != nullptr ? 1 : 0));
    }

    LineupEntry entry;
    Job job;
    std::uint64_t number = 0;
    Stage stage = Stage::kFree;
  };

  // How many jobs ahead the planner's memory is fetched.
  static constexpr std::size_t kAhead = 4;

  Cell& CellOf(std::uint64_t number) const {
    return cells_[static_cast<std::size_t>(number) & mask_];
  }
  void Fill(const Job& job, void* place, std::uint64_t flags);
  void FillWithTicket(const Job& job, std::uint64_t flags);
  bool TryFree(Cell& cell);
  static bool Recall(Cell& cell);
  static void Leave(Cell& cell);
  void PrefetchUnended() const;
  static void Prefetch(std::span<Cell> cells);
  // It fetches them a few at a time, lest the workers take them back before they are used.
  template <std::invocable<Cell&> Visitor>
  void ForEachCell(std::uint64_t first, std::uint64_t end, Visitor visit) {
    constexpr std::size_t kAtOnce = 16;
    while (first != end) {
      const std::size_t index = static_cast<std::size_t>(first) & mask_;
      const std::span cells(&cells_[index], std::min({kAtOnce, mask_ + 1 - index,
                                                      static_cast<std::size_t>(end - first)}));
      Prefetch(cells);
      for (Cell& cell : cells) visit(cell);
      first += cells.size();
    }
  }
  template <class Start, class End>
  static bool ReplayOne(Cell& cell, Start& start, End& end);

  // Workers read these two, and nobody writes them.
  const std::unique_ptr<Cell[]> cells_;
  const std::size_t mask_;
  alignas(os::kCacheLine) LeaseWord word_;

  alignas(os::kCacheLine) Lease lease_{word_};
  // The entries before this number have been replayed once, at least.
  std::uint64_t replayed_ = 0;
  std::uint64_t tail_ = 0;
  // The numbers of those of them that may still have jobs, in order.
  std::vector<std::uint64_t> unended_;
  alignas(os::kCacheLine) std::uint16_t pushes_ = 0;
  const std::size_t push_mask_;
  const std::unique_ptr<const void*[]> pushed_;
};

inline void LineupRing::Fill(const Job& job, void* place, std::uint64_t flags) {
  const std::uint64_t number = tail_++;
  Cell& cell = CellOf(number);
  os::PrefetchToWrite(&CellOf(number + kAhead));
  cell.job = job;
  cell.number = number;
  cell.stage = Stage::kQueued;
  if (job.timed) flags |= LineupEntry::kTimed;
  if (job.recalled) flags |= LineupEntry::kRecalled;
  cell.entry.Fill({number, flags}, place);
}

inline void LineupRing::FillWithTicket(const Job& job, std::uint64_t flags) {
  const std::size_t number = job.ticket->push_number();
  if (static_cast<std::uint16_t>(pushes_ - number) >= kAhead) {
    os::PrefetchToWrite(&pushed_[(number + 4 * kAhead) & push_mask_]);
    PrefetchTicket(pushed_[(number + kAhead) & push_mask_]);
  }
  job.ticket->EnterLineup(static_cast<std::size_t>(tail_) & mask_);
  Fill(job, job.ticket, flags);
}

inline void LineupRing::AddBehind(const Ticket& before, const Job& job) {
  Cell& ahead = CellOf(before.lineup_entry());
  if (ahead.job.recalled) return;
  const std::uint64_t distance = tail_ - ahead.number;
  FillWithTicket(job, LineupEntry::kBlocked);
  if (ahead.entry.Link(distance)) return;
  --tail_;
  Fill(job, job.ticket, 0);
}

template <std::predicate<const LineupRing::Job&> Wanted>
bool LineupRing::RecallEach(Wanted wanted) {
  bool all = true;
  const auto recall = [&](std::uint64_t number) {
    Cell& cell = CellOf(number);
    if (cell.HasJob() && !cell.job.recalled && wanted(cell.job)) all = Recall(cell) && all;
  };
  for (const std::uint64_t number : unended_) recall(number);
  for (std::uint64_t number = replayed_; number != tail_; ++number) recall(number);
  return all;
}

// Returns whether the job is still in the lineup.
template <class Start, class End>
bool LineupRing::ReplayOne(Cell& cell, Start& start, End& end) {
  if (!cell.HasJob()) return false;
  const LineupEntry::State state = cell.entry.Read();
  if (cell.stage == Stage::kQueued) {
    if (state.Has(LineupEntry::kBlocked) || !start(cell.job)) return true;
    cell.stage = Stage::kRunning;
  }
  if (state.Has(LineupEntry::kEnded)) {
    cell.stage = Stage::kFree;
    end(cell.job, state.took());
    return false;
  }
  if (cell.job.recalled) Leave(cell);
  return !cell.job.recalled;
}

// The lease is read before the entries. A worker ends one job before it draws the next, so no start
// is seen without the end that freed its worker.
template <std::predicate<const LineupRing::Job&> Start,
          std::invocable<const LineupRing::Job&, os::Duration> End>
void LineupRing::Replay(Start start, End end) {
  lease_.CatchUp();
  const std::uint64_t drawn_end = lease_.head();
  PrefetchUnended();
  std::erase_if(unended_, [&](std::uint64_t number) {
    return CellOf(number).number != number || !ReplayOne(CellOf(number), start, end);
  });
  ForEachCell(std::exchange(replayed_, drawn_end), drawn_end, [&](Cell& cell) {
    if (ReplayOne(cell, start, end)) unended_.push_back(cell.number);
  });
}

}  // namespace jobpool::detail
