// How a template describes a loop to the compiled library.
#pragma once

#include <jobpool/detail/target.hpp>
#include <jobpool/status.hpp>

#include <concepts>
#include <cstdint>

namespace jobpool {

struct LoopOptions;

namespace detail {

// A loop numbers its elements from zero.
using Position = std::uint64_t;

// The most pieces that a loop makes merely so that each worker can have one.
inline constexpr Position kMostWays = 4096;

// A loop is halved again and again, here, until a piece is shorter than twice its grain. The tree
// of pieces thus depends on nothing but the length and the grain.
constexpr bool CanHalve(Position first, Position last, Position grain) {
  return (last - first) / 2 >= grain;
}
constexpr Position Middle(Position first, Position last) { return first + (last - first) / 2; }

// Where a loop may be cut into pieces for different threads. With kBetweenGrains, one thread also
// runs a piece that cannot be halved as a single chunk.
enum class Cuts { kAnywhere, kBetweenGrains, kBetweenWords, kNowhere };

// The two halves of a piece.
class Halves {
 public:
  // Runs both, perhaps in parallel, each with its own value. Returns whether all of both was run.
  virtual bool Run(void* left_value, void* right_value) = 0;

 protected:
  ~Halves() = default;
};

// Its methods are called on several threads at once. A `value` is where a reduction keeps the
// result of one piece; other loops ignore it.
class LoopBody {
 public:
  // Runs [first, last), which is a whole piece, or the next part of one that cannot be halved.
  virtual void Run(Position first, Position last, void* value) = 0;
  // Runs a piece by running its halves, and returns what that does.
  virtual bool Split(Halves& halves, void* value) { return halves.Run(value, value); }

 protected:
  ~LoopBody() = default;
};

// Returns kOk if all of [0, count) was run, and otherwise why not. Throws the first exception.
JOBPOOL_API Status RunLoop(Target target, Position count, LoopBody& body, void* value,
                           const LoopOptions& options, Cuts cuts = Cuts::kAnywhere);

// RunLoop, with Cuts::kBetweenGrains. If it `has_slots`, each `value` points to the
// std::size_t that is the running thread's slot.
JOBPOOL_API Status RunRanges(Target target, Position count, LoopBody& body,
                             const LoopOptions& options, bool has_slots);

// RunLoop, for a body that is just `run(first, last)`.
template <std::invocable<Position, Position> Function>
Status RunChunks(Target target, Position count, const LoopOptions& options, Function run,
                 Cuts cuts = Cuts::kAnywhere) {
  struct Body final : LoopBody {
    explicit Body(Function& given) : function(given) {}
    void Run(Position first, Position last, void* /*value*/) override { function(first, last); }
    Function& function;
  } body(run);
  return RunLoop(target, count, body, nullptr, options, cuts);
}

inline void ThrowUnlessOk(Status status) {
  if (status != Status::kOk) throw Error(status);
}

// For what RunLoop returns. Unlike a job, a loop may have run in part.
inline void ThrowUnlessFinished(Status status) {
  if (status != Status::kOk) throw Error(status, "the loop did not finish");
}

}  // namespace detail
}  // namespace jobpool
