#include "fork/loop.hpp"

#include <jobpool/detail/fork.hpp>
#include <os/compiler.hpp>
#include <os/lock.hpp>

#include "fork/call_in_pool.hpp"
#include "fork/team.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace jobpool::detail {

class Loop::Piece final : public Halves {
 public:
  Piece(Loop& loop, Stint& stint, Range whole)
      : loop_(loop), stint_(stint), whole_(whole), cut_(loop.Cut(whole, stint)) {}

  bool Run(void* left_value, void* right_value) override {
    bool left_whole = false;
    bool right_whole = false;
    const auto left = [&] {
      left_whole = loop_.Divide({whole_.first, cut_}, left_value, stint_) &&
                   (!is_shared_.LoadRelaxed() || RunFromTheBack(right_value));
    };
    const auto stolen = [this, right_value, &right_whole] { right_whole = RunStolen(right_value); };
    Fork fork{Callback::To(stolen)};
    if (loop_.plan_.members == 0) OfferIfThereIsSpace(loop_.engine_, fork);
    if (CallBeside(loop_.engine_, fork, left)) {
      right_whole = loop_.Divide({cut_, whole_.last}, right_value, stint_);
    }
    return left_whole && right_whole;
  }

 private:
  // To steal a part back from a thief, and to join that, takes longer than a quick loop's chunks
  // do. So the thief of a short piece of such a loop offers no forks. It claims chunks from
  // the front of the half, and the owner, once it has run its own, from the back.
  bool RunStolen(void* value) {
    const LoopPlan& plan = loop_.plan_;
    Stint stint = loop_.BeginStint(true);
    // Otherwise slow elements would be passed from thief to thief, one fewer each time.
    if (cut_ + plan.alignment <= Middle(whole_.first, whole_.last)) stint.may_peel = false;
    Range rest{cut_, whole_.last};
    const bool is_short = rest.last - rest.first <= loop_.short_piece_.LoadRelaxed();
    if (!is_short || !stint.IsQuick() || plan.is_reduction || plan.grain != 1)
      return loop_.Divide(rest, value, stint);
    is_shared_.Store<os::kRelaxed>(true);
    for (;;) {
      // Elements that have turned slow are all claimed at once, to be offered as forks after all.
      const Position size = Claim(stint.IsQuick() ? stint.chunks.Size() : rest.last - cut_);
      if (size == 0) return true;
      if (!loop_.Divide({rest.first, rest.first + size}, value, stint)) return false;
      rest.first += size;
    }
  }

  JOBPOOL_NOINLINE bool RunFromTheBack(void* value) {
    for (Position last = whole_.last; stint_.IsQuick();) {
      const Position size = Claim(stint_.chunks.Size());
      if (size == 0) break;
      if (!loop_.Divide({last - size, last}, value, stint_)) return false;
      last -= size;
    }
    return true;
  }

  // Returns how many of the right half's elements the caller gets, at its own end.
  Position Claim(Position most) {
    const Position all = whole_.last - cut_;
    return std::min(most, all - std::min(claimed_.Add<os::kRelaxed>(most), all));
  }

  Loop& loop_;
  Stint& stint_;
  const Range whole_;
  const Position cut_;
  // The fork and its join order what the two threads read and write, so these order nothing.
  os::Atomic<bool> is_shared_;
  os::Atomic<Position> claimed_;
};

bool Loop::Run(Position first, void* value) {
  bool whole = false;
  try {
    whole = plan_.members != 0 ? Team(*this).Run(value) : RunAlone({first, plan_.count}, value);
    // No other thread is in the loop between two of these.
    while (whole && !handed_back_.empty()) {
      const Range range = handed_back_.back();
      handed_back_.pop_back();
      whole = RunAlone(range, value);
    }
  } catch (...) {
    // This thread is being ended, so nobody is left to rethrow to.
    if (error_ != nullptr) engine_.Report(std::exchange(error_, nullptr));
    throw;
  }
  if (error_ != nullptr) std::rethrow_exception(std::exchange(error_, nullptr));
  return whole;
}

bool Loop::RunAlone(Range range, void* value) {
  Stint stint = BeginStint(false);
  return Divide(range, value, stint);
}

Loop::Stint Loop::BeginStint(bool is_stolen) const {
  const bool gives_way = is_stolen && !plan_.is_reduction;
  return {.chunks = {plan_.longest_chunk, short_piece_.LoadRelaxed() != 0},
          .gives_way = gives_way,
          .reads_clock = gives_way || plan_.longest_chunk > 1,
          .may_peel = !plan_.is_reduction};
}

// A thread's first chunks are tiny, and to halve all the way down to each would cost a short loop
// more than its elements do. So while they grow, each is peeled off a small piece by one fork.
Position Loop::Cut(Range piece, const Stint& stint) const {
  const Position half = (piece.last - piece.first) / 2;
  const bool peels = stint.may_peel && half <= plan_.longest_chunk && stint.chunks.IsGrowing();
  const Position left = peels ? std::clamp(stint.chunks.Size(), plan_.grain, half) : half;
  return (piece.first + left) & ~(plan_.alignment - 1);
}

bool Loop::Divide(Range piece, void* value, Stint& stint) {
  try {
    if (stint.is_leaving && HandBack(piece, stint)) return true;
    if (piece.last - piece.first <= stint.chunks.Size() ||
        !CanHalve(piece.first, piece.last, plan_.grain)) {
      return RunChunks(piece, value, stint);
    }
    Piece halves(*this, stint, piece);
    return !HasHalted() && body_.Split(halves, value);
  } catch (...) {
    std::exception_ptr error = std::current_exception();
    if (error == nullptr) {
      stopped_.Store<os::kRelaxed>(true);
      throw;
    }
    failed_.Exchange<os::kRelaxed>(true) ? engine_.Report(std::move(error))
                                         : std::swap(error_, error);
  }
  return false;
}

bool Loop::RunChunks(Range piece, void* value, Stint& stint) {
  auto [first, last] = piece;
  if (stint.reads_clock && stint.looked_at == os::kNever) {
    // Not until now, because the first fork may have taken a microsecond to wake a thief.
    stint.looked_at = os::Now();
    stint.chunks.Start(stint.looked_at);
  }
  while (first != last && !MustHalt()) {
    const Position size =
        plan_.keeps_grains_whole ? last - first : std::min(last - first, stint.chunks.Size());
    body_.Run(first, first + size, value);
    first += size;
    if (!stint.reads_clock || !stint.chunks.CountElements(size)) continue;
    ReadClock(stint);
    // A grain that the user chose stays on one thread.
    const bool leaves = stint.is_leaving && first != last && plan_.grain == plan_.alignment;
    if (leaves && HandBack({first, last}, stint)) return true;
  }
  return first == last;
}

void Loop::ReadClock(Stint& stint) {
  const os::Time now = os::Now();
  stint.chunks.Read(now);
  const Position found = stint.chunks.ShortPiece();
  // Not writing leaves the cache line shared.
  if ((found == 0) != (short_piece_.LoadRelaxed() == 0)) short_piece_.Store<os::kRelaxed>(found);
  if (!stint.gives_way || now - stint.looked_at < tuning::kLookForUrgentJob) return;
  stint.looked_at = now;
  stint.is_leaving = UrgentJobWaits(engine_, lane_, priority_);
}

// With no memory for the list, the helper stays.
bool Loop::HandBack(Range range, Stint& stint) {
  const os::PromptLock lock(mutex_);
  try {
    handed_back_.push_back(range);
  } catch (const std::bad_alloc&) {
    stint.is_leaving = false;
  }
  return stint.is_leaving;
}

bool Loop::MustHalt() {
  if (HasHalted()) return true;
  if (!plan_.IsStopped(engine_, lane_)) return false;
  stopped_.Store<os::kRelaxed>(true);
  return true;
}

}  // namespace jobpool::detail
