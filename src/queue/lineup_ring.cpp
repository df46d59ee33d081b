#include "queue/lineup_ring.hpp"

#include <os/compiler.hpp>

#include "base/check.hpp"
#include "queue/lane_state.hpp"

#include <algorithm>

namespace jobpool::detail {

// The addresses are enough for several lanes with queues of the default size.
LineupRing::LineupRing(std::size_t entries)
    : cells_(std::make_unique<Cell[]>(entries)),
      mask_(entries - 1),
      push_mask_(8 * entries - 1),
      pushed_(std::make_unique<const void*[]>(push_mask_ + 1)) {
  unended_.reserve(entries);
}

void LineupRing::PrefetchForAdding() const {
  for (std::size_t ahead = 0; ahead < kAhead; ++ahead) os::PrefetchToWrite(&CellOf(tail_ + ahead));
}

JOBPOOL_NOINLINE bool LineupRing::TryFree(Cell& cell) {
  if (cell.stage == Stage::kRunning) Recall(cell);
  return cell.stage == Stage::kLeft && cell.entry.Read().Has(LineupEntry::kDrawn);
}

void LineupRing::Open(std::size_t refill_after, bool continues) {
  lease_.OpenUpTo(tail_, replayed_ + std::min(refill_after, mask_ + 1) - 1, continues);
}

void LineupRing::Leave(Cell& cell) {
  cell.stage = Stage::kLeft;
  if (cell.job.ticket != nullptr) cell.job.ticket->LeaveLease();
}

// One that is not known to have started stays for now, because its start has yet to be replayed.
bool LineupRing::Recall(Cell& cell) {
  if (cell.job.recalled) return true;
  if (!cell.entry.Recall()) return false;
  cell.job.recalled = true;
  if (cell.stage == Stage::kRunning) Leave(cell);
  return true;
}

bool LineupRing::Revoke(Ticket& ticket) {
  Cell& cell = CellOf(ticket.lineup_entry());
  JOBPOOL_CHECK(cell.stage == Stage::kQueued);
  if (!cell.entry.Revoke()) return false;
  Leave(cell);
  return true;
}

void LineupRing::Forget(const Claim& claim) {
  if (!HasJob(claim.state)) return;
  Cell& cell = CellOf(claim.state.number());
  JOBPOOL_CHECK(cell.stage == Stage::kRunning);
  Leave(cell);
}

// The last jobs are revoked first, so that one which is unblocked meanwhile has no successor left
// to start. No number is given twice, so the lease goes on after the entries that are discarded.
std::size_t LineupRing::Close() {
  lease_.Close();
  const std::uint64_t drawn_end = lease_.head();
  ForEachCell(drawn_end, tail_, [](Cell& cell) {
    if (cell.HasJob()) Leave(cell);
    cell.entry.Discard();
  });
  const auto revoke_if_passed = [this](std::uint64_t number) {
    Cell& cell = CellOf(number);
    if (cell.stage == Stage::kQueued && cell.entry.RevokeIfBlocked()) Leave(cell);
  };
  for (std::uint64_t number = drawn_end; number != replayed_; --number)
    revoke_if_passed(number - 1);
  std::for_each(unended_.rbegin(), unended_.rend(), revoke_if_passed);
  lease_.Advance(tail_ - drawn_end);
  return static_cast<std::size_t>(tail_ - drawn_end);
}

// The workers had the entries and the tickets last, and fetching them side by side saves time. A
// job that is still running is left with its ticket.
JOBPOOL_FLATTEN void LineupRing::PrefetchUnended() const {
  for (const std::uint64_t number : unended_) os::PrefetchToWrite(&CellOf(number));
  for (const std::uint64_t number : unended_) {
    const Cell& cell = CellOf(number);
    if (cell.job.ticket == nullptr || !cell.entry.SeemsEnded()) continue;
    cell.PrefetchItsTicket();
    PrefetchKey(cell.job.key);
  }
}

// Each pass fetches what the one before has led to.
JOBPOOL_FLATTEN void LineupRing::Prefetch(std::span<Cell> cells) {
  for (const Cell& cell : cells) os::PrefetchToWrite(&cell);
  bool has_keys = false;
  for (const Cell& cell : cells) {
    if (cell.job.ticket == nullptr) continue;
    cell.PrefetchItsTicket();
    if (cell.job.key == nullptr) continue;
    PrefetchKey(cell.job.key);
    has_keys = true;
  }
  for (const Cell& cell : has_keys ? cells : std::span<Cell>()) {
    if (cell.job.key != nullptr && cell.HasJob()) cell.job.lane->PrefetchToLeave(*cell.job.key);
  }
}

}  // namespace jobpool::detail
