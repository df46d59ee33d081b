// The oldest plain jobs, in a ring from which workers can take them without the lock.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <os/atomic.hpp>
#include <os/cache_line.hpp>
#include <os/prefetch.hpp>

#include "job/job_box.hpp"
#include "queue/lease.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace jobpool::detail {

// Jobs are numbered as they are put in, and a run of the oldest can be leased. A worker that has
// just finished a job then takes the next with two shared writes: it draws a cell, and marks that
// as empty once it has moved the job out. Until the holder of the lock catches up, it counts those
// jobs as still queued, and the jobs before them as still running.
class FrontRing {
 public:
  // A JobBox whose type also says, to another thread, whether it is empty. That orders only its
  // emptying before its next filling.
  struct alignas(os::kCacheLine) Cell {
    void MoveTo(JobBox& job) {
      os::PrefetchToWrite(this);
      job.Adopt(*type.LoadRelaxed(), storage.data(), acceptance);
      type.Store(nullptr);
    }

    alignas(kInlineJobAlignment) std::array<std::byte, kInlineJobSize> storage;
    os::Atomic<const JobType*> type;
    Acceptance acceptance;
  };

  // The part that workers use without the lock.
  class Shared {
   public:
    explicit Shared(std::size_t count)
        : cells_(std::make_unique<Cell[]>(count)), mask_(count - 1) {}

    Draw::Kind TryTake(JobBox& job, bool has_refilled) {
      const Draw draw = word_.Try(has_refilled);
      if (Draw::IsCell(draw.kind)) cells_[draw.cell & mask_].MoveTo(job);
      return draw.kind;
    }
    // The outboxes' counter. A job that pushes jobs writes it just before its worker draws the
    // next, so it is on that word's cache line.
    os::Atomic<std::uint64_t>& stamps() { return stamps_; }

   private:
    friend class FrontRing;

    const std::unique_ptr<Cell[]> cells_;
    const std::size_t mask_;
    alignas(os::kCacheLine) LeaseWord word_;
    os::Atomic<std::uint64_t> stamps_;
  };

  explicit FrontRing(std::size_t cells)
      : shared_(std::make_unique<Shared>(cells)),
        lease_(shared_->word_),
        cells_(shared_->cells_.get()),
        mask_(cells - 1) {}

  Shared& shared() const { return *shared_; }

  // --- The rest needs the lock. ---

  Lease& lease() { return lease_; }
  const Lease& lease() const { return lease_; }
  // The number of the oldest job that is not known to be taken, and of the next to be put in.
  std::uint64_t head() const { return lease_.head(); }
  std::uint64_t tail() const { return tail_; }
  std::size_t HalfSize() const { return mask_ / 2 + 1; }
  Cell& CellOf(std::uint64_t number) const {
    return cells_[static_cast<std::size_t>(number) & mask_];
  }

  bool HasSpace() const { return tail_ - head() <= mask_ && CellOf(tail_).type.Load() == nullptr; }

  // How many of the next `most` jobs can be put in.
  std::size_t Space(std::size_t most) const {
    most = std::min(most, mask_ + 1 - static_cast<std::size_t>(tail_ - head()));
    for (std::size_t i = 0; i < most; ++i) os::PrefetchToWrite(&CellOf(tail_ + i));
    std::size_t space = 0;
    while (space < most && CellOf(tail_ + space).type.Load() == nullptr) ++space;
    return space;
  }

  void Put(const Offer& offer, Acceptance acceptance) {
    Cell& cell = CellOf(tail_++);
    offer.construct(cell.storage.data(), offer.source);
    cell.acceptance = acceptance;
    cell.type.Store<os::kRelaxed>(offer.type);
  }
  // A worker had the cells last, so a pusher fetches them ahead.
  void PrefetchForPuts() const { os::PrefetchToWrite(&CellOf(tail_ + 4)); }

  // Counts a job that went past the ring, which is empty.
  void Skip() {
    ++tail_;
    lease_.Advance();
  }

  // Moves the oldest job into `job`. The ring must seem not to be empty. Returns false if workers
  // have taken the rest of the leased run meanwhile, and the lease is then closed.
  bool Take(JobBox& job) {
    if (!lease_.ClaimHead()) return false;
    CellOf(head()).MoveTo(job);
    lease_.Advance();
    return true;
  }

 private:
  const std::unique_ptr<Shared> shared_;
  Lease lease_;
  std::uint64_t tail_ = 0;
  Cell* const cells_;
  const std::size_t mask_;
};

}  // namespace jobpool::detail
