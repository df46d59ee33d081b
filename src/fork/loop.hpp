// A loop that several threads may share.
//
// It forks into halves, and those into halves, down to chunks. So a thief always finds the largest
// piece that is left, and a loop that nobody helps with runs in order. A loop whose threads are
// counted is shared out by a Team instead.
#pragma once

#include <jobpool/detail/loop.hpp>
#include <os/atomic.hpp>
#include <os/clock.hpp>
#include <os/mutex.hpp>
#include <os/stop.hpp>

#include "engine/engine.hpp"
#include "fork/long_call.hpp"
#include "policy/chunk_rule.hpp"
#include "queue/fork_deque.hpp"

#include <cstddef>
#include <exception>
#include <stop_token>
#include <vector>

namespace jobpool::detail {

struct LoopPlan {
  // Whether the caller's token, or a Cancel of the pool or of `lane`, has stopped the loop.
  bool IsStopped(const Engine& engine, const LaneState* lane) const {
    return stop != nullptr &&
           (WasCancelled(engine, lane) || (os::CanStop(*stop) && os::StopRequested(*stop)));
  }

  Position count = 0;
  Position grain = 1;
  // Every cut is at a multiple of this power of two, which is no more than the grain.
  Position alignment = 1;
  Position longest_chunk = 1;
  // Null for the branches of a ForkJoin, which ignore Cancel too.
  const std::stop_token* stop = nullptr;
  // The size of its Team, or 0 if any number of threads may help.
  std::size_t members = 0;
  // Each piece has a value. So it is cut only in the middle, and is never handed back, because the
  // value is on the stack of the thread that began it.
  bool is_reduction = false;
  // No chunk is shorter than the grain.
  bool keeps_grains_whole = false;
};

// It is on the caller's stack, and all the threads that run pieces share it.
class Loop {
 public:
  struct Range {
    Position first;
    Position last;
  };

  // One thread's work on the whole loop, or on a piece that it has stolen.
  struct Stint {
    bool IsQuick() const { return chunks.IsQuick() && !is_leaving; }

    ChunkRule chunks;
    // When it last looked for a more urgent job, or else began its first chunk.
    os::Time looked_at = os::kNever;
    // The call's own thread never looks for one.
    bool gives_way;
    bool reads_clock;
    // See Cut.
    bool may_peel;
    // It has found a more urgent job, and hands back all that it has not begun (P15).
    bool is_leaving = false;
  };

  // `own` is the deque of the calling thread, which works for the pool.
  Loop(Engine& engine, ForkDeque& own, LoopBody& body, const LoopPlan& plan)
      : engine_(engine),
        body_(body),
        plan_(plan),
        lane_(own.lane),
        priority_(own.priority),
        mutex_(own.mutex) {}

  // Runs the elements from `first` on. Returns whether all were run, or throws the first exception.
  bool Run(Position first, void* value);

  // --- For a Team ---

  Engine& engine() const { return engine_; }
  LoopBody& body() const { return body_; }
  const LoopPlan& plan() const { return plan_; }
  Stint BeginStint(bool is_stolen) const;
  // Returns whether all of the piece was run or handed back. Throws only when the thread is being
  // ended.
  bool Divide(Range piece, void* value, Stint& stint);
  // Whether some element has been skipped, as of a moment ago.
  bool HasHalted() const { return failed_.LoadRelaxed() || stopped_.LoadRelaxed(); }

 private:
  class Piece;

  bool RunAlone(Range range, void* value);
  Position Cut(Range piece, const Stint& stint) const;
  bool RunChunks(Range piece, void* value, Stint& stint);
  void ReadClock(Stint& stint);
  bool HandBack(Range range, Stint& stint);
  bool MustHalt();

  Engine& engine_;
  LoopBody& body_;
  const LoopPlan plan_;
  const LaneState* const lane_;
  const int priority_;
  os::Atomic<bool> failed_;
  os::Atomic<bool> stopped_;
  // What ChunkRule::ShortPiece last said on any thread. Without it each thief of a short loop would
  // begin with tiny chunks, and the threads would steal the rest from each other again and again.
  os::Atomic<Position> short_piece_;
  // Whoever sets `failed_` writes it.
  std::exception_ptr error_;
  // Helpers add to the list under this lock, which is that of the caller's deque.
  os::Mutex& mutex_;
  std::vector<Range> handed_back_;
};

}  // namespace jobpool::detail
