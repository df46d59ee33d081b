// How the holder of the lock lends a run of numbered cells to the workers, and gets it back.
#pragma once

#include <os/atomic.hpp>
#include <os/compiler.hpp>
#include <os/spin.hpp>

#include "policy/tuning.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace jobpool::detail {

// What a worker has drawn from a lease.
struct Draw {
  enum class Kind {
    kNothing,
    // The run is empty, and others will wait for this worker to open the next. It must come to the
    // lock for that, and may then draw again.
    kNothingYet,
    kCell,
    // The same, from a run that the worker has had to wait for.
    kCellAfterWait,
    // This worker must also come to the lock before it runs the job. See Lease::OpenUpTo.
    kCellAndRefill,
  };

  static bool IsCell(Kind kind) { return kind >= Kind::kCell; }

  Kind kind = Kind::kNothing;
  // The low bits of the cell's number.
  std::size_t cell = 0;
};

// The part of a lease that workers use without the lock: one word, which holds the run's first
// cell, its length, and how many have tried to draw from it. A worker adds one, and what the word
// was says which cell is its own, or that none is left. An addition always succeeds, where a
// compare-and-swap would fail more often the more CPUs there are.
//
// The word also carries the cells to the workers, and what the workers have done back to the lock.
// The number of cells must be a power of two, up to 2,048.
class LeaseWord {
 public:
  // A worker that draws nothing must take the lock before it tries again. It says whether it
  // `has_refilled` after a kNothingYet.
  Draw Try(bool has_refilled) {
    const std::uint64_t word = word_.Add(Run::kOneTry);
    const Run run(word);
    if (run.tries >= run.length) [[unlikely]] {
      return TryNextRun(word, has_refilled);
    }
    return run.Drawn(Draw::Kind::kCell);
  }

 private:
  friend class Lease;

  // The parts of the word. `refill` counts from the start of the run, as `tries` does.
  struct Run {
    static constexpr unsigned kBits = 12;
    static constexpr std::uint64_t kMask = (1U << kBits) - 1;
    static constexpr std::uint64_t kContinues = std::uint64_t{1} << 3 * kBits;
    static constexpr std::uint64_t kOneTry = kContinues << 1U;

    explicit Run(std::uint64_t word)
        : tries(word / kOneTry),
          continues((word & kContinues) != 0),
          first_cell(word >> 2 * kBits & kMask),
          refill(word >> kBits & kMask),
          length(word & kMask) {}

    Draw Drawn(Draw::Kind usual) const {
      return {tries == refill ? Draw::Kind::kCellAndRefill : usual,
              static_cast<std::size_t>(first_cell + tries)};
    }

    std::uint64_t tries;
    bool continues;
    std::uint64_t first_cell;
    std::uint64_t refill;
    std::uint64_t length;
  };

  JOBPOOL_NOINLINE Draw TryNextRun(std::uint64_t word, bool has_refilled) {
    Run run(word);
    for (; run.tries >= run.length; run = Run(word_.Add(Run::kOneTry))) {
      if (run.continues && run.tries == run.length) return {Draw::Kind::kNothingYet};
      if (!run.continues || !AwaitNextRun(run.tries - run.length, has_refilled)) return {};
    }
    return run.Drawn(Draw::Kind::kCellAfterWait);
  }

  // If all the workers came to the lock whenever the pushers fell behind, they would keep the
  // pushers from it, and those would never catch up.
  //
  // The one that has been to the lock knows that there was no job, so it gives up first, for all.
  //
  // If all drew from a short run, the holder of the lock would queue behind them for the word, and
  // the next run would be as short. So a worker lets a few looks go by for each that is `ahead` of
  // it and has no cell in the run.
  bool AwaitNextRun(std::uint64_t ahead, bool has_refilled) {
    std::uint64_t looks = 0;
    const auto has_news = [this, ahead, &looks] {
      const Run run(word_.LoadRelaxed());
      return !run.continues ||
             (run.tries <= run.length && ahead <= run.length + looks++ / tuning::kLooksPerWaiter);
    };
    const os::Duration limit =
        tuning::kSpin + (has_refilled ? os::Duration() : 2 * tuning::kLongestDeferral);
    if (os::YieldUntil(has_news, tuning::kStalledOwner, limit)) return true;
    std::uint64_t word = word_.LoadRelaxed();
    word_.CompareExchange<os::kRelaxed>(word, word & ~Run::kContinues);
    return false;
  }

  os::Atomic<std::uint64_t> word_;
};

// The lock's side of a lease. It learns from the word how far the workers have got, and until it
// looks it counts their cells as not drawn. Closing takes back the rest in one step.
class Lease {
 public:
  explicit Lease(LeaseWord& word) : word_(word.word_) {}

  // The number of the oldest cell that is not known to be drawn.
  std::uint64_t head() const { return head_; }
  // How many cells are known to have been drawn by LeaseWord::Try.
  std::uint64_t drawn() const { return drawn_; }
  bool IsOpen() const { return head_ < end_; }
  std::size_t undrawn() const { return IsOpen() ? static_cast<std::size_t>(end_ - head_) : 0; }

  void CatchUp() {
    if (IsOpen()) CatchUpWith(Run(word_.Load()));
  }

  // Claims cell number head() for the caller, who must then call Advance. Returns false if workers
  // have drawn the rest of the open run meanwhile, and the lease is then closed.
  bool ClaimHead() {
    if (!IsOpen()) return true;
    CatchUpWith(Run(word_.Add<os::kAcquire>(Run::kOneTry)));
    return IsOpen();
  }
  // Moves past cells that were claimed, or while it is closed past any.
  void Advance(std::uint64_t cells = 1) { head_ += cells; }

  // Lets workers draw the cells before number `end`, and no others. The one that draws number
  // `refill` comes to the lock, so that something can be seen to then while the rest carry on.
  // If it `continues`, workers that find it empty wait for the next run, or for Dismiss.
  void OpenUpTo(std::uint64_t end, std::uint64_t refill, bool continues) {
    refill = std::min(refill, end);
    if (!IsOpen()) {
      if (head_ >= end && (continues_ || !continues)) return;
      // Nobody can be drawing a cell, so no count is lost by overwriting the word.
      continues_ = continues;
      word_.Store(WordFor(end, refill));
    } else if (end != end_ || refill != refill_) {
      continues_ = continues;
      Replace(end, refill);
    } else {
      return;
    }
    first_ = head_;
    end_ = end;
    refill_ = refill;
  }
  void Close() { OpenUpTo(0, 0, continues_); }
  // Whether workers may be waiting for the next run. Dismiss tells them that there will be none.
  bool MayBeAwaited() const { return continues_; }
  void Dismiss() {
    if (!IsOpen() && std::exchange(continues_, false)) word_.Store<os::kRelaxed>(0);
  }

 private:
  using Run = LeaseWord::Run;

  // A refill that the workers have passed already falls to the next of them.
  std::uint64_t WordFor(std::uint64_t end, std::uint64_t refill) const {
    const auto from_head = [this](std::uint64_t number) { return std::max(number, head_) - head_; };
    const std::uint64_t first_cell = head_ & Run::kMask;
    return (continues_ ? Run::kContinues : 0) |
           (first_cell << Run::kBits | from_head(refill)) << Run::kBits | from_head(end);
  }

  // Many workers draw faster than a compare-and-swap can succeed. Those wait for the next run, so
  // they can be given an empty one for a moment, of which none of them is the first to hear.
  void Replace(std::uint64_t end, std::uint64_t refill) {
    if (continues_) {
      CatchUpWith(Run(word_.Exchange<os::kAcquire>(Run::kContinues | Run::kOneTry)));
      return word_.Store(WordFor(end, refill));
    }
    std::uint64_t word = word_.LoadRelaxed();
    do {
      CatchUpWith(Run(word));
    } while (!word_.CompareExchange(word, WordFor(end, refill)));
  }

  void CatchUpWith(Run run) {
    const std::uint64_t head = first_ + std::min(run.tries, run.length);
    drawn_ += head - head_;
    head_ = head;
  }

  std::uint64_t head_ = 0;
  std::uint64_t first_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t refill_ = 0;
  std::uint64_t drawn_ = 0;
  os::Atomic<std::uint64_t>& word_;
  bool continues_ = false;
};

}  // namespace jobpool::detail
