// A loop forks into halves, and those into halves, down to chunks. So a thief always finds the
// largest piece that is left, and a loop that nobody helps with runs in order.
#include <jobpool/detail/fork.hpp>
#include <jobpool/detail/loop.hpp>
#include <jobpool/for_each.hpp>
#include <os/atomic.hpp>
#include <os/clock.hpp>
#include <os/lock.hpp>
#include <os/mutex.hpp>
#include <os/stop.hpp>

#include "engine/engine.hpp"
#include "fork/call_in_pool.hpp"
#include "fork/long_call.hpp"
#include "policy/chunk_rule.hpp"

#include <algorithm>
#include <exception>
#include <new>
#include <stdexcept>
#include <utility>
#include <vector>

namespace jobpool::detail {
namespace {

constexpr Position kBitsInAWord = 64;

// It is on the caller's stack, and all the threads that run pieces share it.
class Loop {
 public:
  struct Plan {
    Position count = 0;
    Position grain = 1;
    // Every cut is at a multiple of this power of two, which is no more than the grain.
    Position alignment = 1;
    Position longest_chunk = 1;
    // Null for the branches of a ForkJoin, which ignore Cancel too.
    const std::stop_token* stop = nullptr;
  };

  Loop(Engine& engine, LoopBody& body, const Plan& plan)
      : engine_(engine), body_(body), plan_(plan) {}

  // The calling thread works for the pool. Returns whether every element was run.
  bool Run(void* value) {
    lane_ = LaneOfCaller(engine_);
    priority_ = ForkingThread(engine_)->deque->priority;
    // The values of a reduction's pieces are on the stacks of the threads that began those.
    gives_way_ = value == nullptr;
    bool whole = false;
    try {
      whole = Begin({0, plan_.count}, value, false);
      // No other thread is in the loop between two of these.
      while (whole && !handed_back_.empty()) {
        const Range range = handed_back_.back();
        handed_back_.pop_back();
        whole = Begin(range, value, false);
      }
    } catch (...) {
      // This thread is being ended, so nobody is left to rethrow to.
      if (error_ != nullptr) engine_.Report(std::exchange(error_, nullptr));
      throw;
    }
    if (error_ != nullptr) std::rethrow_exception(std::exchange(error_, nullptr));
    return whole;
  }

 private:
  struct Range {
    Position first;
    Position last;
  };

  // One thread's work on the whole loop, or on a piece that it has stolen.
  struct Stint {
    ChunkRule chunks;
    // When a helper next looks for a more urgent job. The call's own thread never does.
    os::Time next_look;
    // It has found one, and hands back all that it has not begun (P15).
    bool is_leaving = false;
  };

  class Piece final : public Halves {
   public:
    Piece(Loop& loop, Stint& stint, Position first, Position last)
        : loop_(loop),
          stint_(stint),
          first_(first),
          middle_(Middle(first, last) & ~(loop.plan_.alignment - 1)),
          last_(last) {}

    bool Run(void* left_value, void* right_value) override {
      bool left_whole = false;
      bool right_whole = false;
      const auto left = [&] { left_whole = loop_.Divide(first_, middle_, left_value, stint_); };
      const auto stolen = [this, right_value, &right_whole] {
        right_whole = loop_.Begin({middle_, last_}, right_value, true);
      };
      Fork fork{Callback::To(stolen)};
      OfferIfThereIsSpace(loop_.engine_, fork);
      if (CallBeside(loop_.engine_, fork, left)) {
        right_whole = loop_.Divide(middle_, last_, right_value, stint_);
      }
      return left_whole && right_whole;
    }

   private:
    Loop& loop_;
    Stint& stint_;
    const Position first_;
    const Position middle_;
    const Position last_;
  };

  // For a thread's first piece.
  bool Begin(Range range, void* value, bool is_stolen) {
    const os::Time now = os::Now();
    Stint stint{{plan_.longest_chunk, now},
                is_stolen && gives_way_ ? now + tuning::kLookForUrgentJob : os::kNever};
    return Divide(range.first, range.last, value, stint);
  }

  void ReadClock(Stint& stint) {
    const os::Time now = os::Now();
    stint.chunks.Read(now);
    if (now < stint.next_look) return;
    stint.next_look = now + tuning::kLookForUrgentJob;
    stint.is_leaving = UrgentJobWaits(engine_, lane_, priority_);
  }

  // With no memory for the list, the helper stays.
  bool HandBack(Range range, Stint& stint) {
    const os::PromptLock lock(mutex_);
    try {
      handed_back_.push_back(range);
    } catch (const std::bad_alloc&) {
      stint.is_leaving = false;
    }
    return stint.is_leaving;
  }

  // Returns whether all of the piece was run or handed back. Throws only when the thread is being
  // ended.
  bool Divide(Position first, Position last, void* value, Stint& stint) {
    ChunkRule& chunks = stint.chunks;
    try {
      if (stint.is_leaving && HandBack({first, last}, stint)) return true;
      if (last - first > chunks.Size() && CanHalve(first, last, plan_.grain)) {
        Piece piece(*this, stint, first, last);
        return !failed_.LoadRelaxed() && !stopped_.LoadRelaxed() && body_.Split(piece, value);
      }
      while (first != last && !Halted()) {
        const Position size = std::min(last - first, chunks.Size());
        body_.Run(first, first + size, value);
        first += size;
        if (!chunks.CountElements(size)) continue;
        ReadClock(stint);
        if (stint.is_leaving && first != last && HandBack({first, last}, stint)) return true;
      }
      return first == last;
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

  bool Halted() {
    if (failed_.LoadRelaxed() || stopped_.LoadRelaxed()) return true;
    if (plan_.stop == nullptr ||
        !(WasCancelled(engine_, lane_) || os::StopRequested(*plan_.stop))) {
      return false;
    }
    stopped_.Store<os::kRelaxed>(true);
    return true;
  }

  Engine& engine_;
  LoopBody& body_;
  const Plan plan_;
  const LaneState* lane_ = nullptr;
  int priority_ = 0;
  bool gives_way_ = false;
  os::Atomic<bool> failed_;
  os::Atomic<bool> stopped_;
  // Whoever sets `failed_` writes it.
  std::exception_ptr error_;
  // Helpers add to the list under this lock.
  os::Mutex mutex_;
  std::vector<Range> handed_back_;
};

}  // namespace

void ThrowNegativeFirst() {
  throw std::invalid_argument(
      "jobpool: For's first is negative, but the common type of its bounds is unsigned");
}

Status RunLoop(Target target, Position count, LoopBody& body, void* value,
               const LoopOptions& options, Cuts cuts) {
  if (count == 0) return Status::kOk;
  Engine& engine = *target.engine;
  const Position alignment = cuts == Cuts::kBetweenWords ? kBitsInAWord : 1;
  const Position workers = std::min<Position>(engine.RecentLimit(), kMostWays);
  const Position grain = std::max<Position>(options.grain, 1);
  // A cut is moved down to the alignment, which must not leave less than the grain on its left.
  const Position padded_grain = grain + std::min(alignment - 1, ~grain);
  Loop loop(engine, body,
            {.count = count,
             .grain = cuts == Cuts::kNowhere ? count : padded_grain,
             .alignment = alignment,
             .longest_chunk = ChunkRule::Longest(count, workers),
             .stop = &options.stop});
  return RunStoppably(target, options.stop, [&] { return loop.Run(value); });
}

void ForkMany(Target target, std::span<const Callback> branches) {
  struct Body final : LoopBody {
    explicit Body(std::span<const Callback> given) : branches(given) {}
    void Run(Position first, Position /*last*/, void* /*value*/) override {
      branches[static_cast<std::size_t>(first)]();
    }
    std::span<const Callback> branches;
  } body(branches);
  Loop loop(*target.engine, body, {.count = branches.size(), .longest_chunk = 1});
  const auto run = [&] { loop.Run(nullptr); };
  CallInPool(target, Callback::To(run));
}

}  // namespace jobpool::detail
