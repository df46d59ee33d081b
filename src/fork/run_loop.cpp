// Where loops and many-way forks enter the library, and how each is planned.
#include <jobpool/detail/fork.hpp>
#include <jobpool/detail/loop.hpp>
#include <jobpool/for_each.hpp>
#include <os/compiler.hpp>

#include "engine/config.hpp"
#include "engine/engine.hpp"
#include "fork/call_in_pool.hpp"
#include "fork/long_call.hpp"
#include "fork/loop.hpp"
#include "policy/chunk_rule.hpp"

#include <algorithm>
#include <stdexcept>

namespace jobpool::detail {
namespace {

constexpr Position kBitsInAWord = 64;

// Most small loops are deep in a recursion, where no thief would take their forks. Their elements
// are then plain calls, as a fork's branches are, and no Loop is made. Returns how many were run.
template <std::invocable<Position> RunOne, std::predicate IsStopped>
Position RunWhileUnwanted(ForkDeque& own, Position count, RunOne run, IsStopped is_stopped) {
  if (!own.ShouldRunInline(tuning::kWaitingPieces)) return 0;
  Position next = 0;
  while (next != count && own.StillHas(tuning::kWaitingPieces) && !is_stopped()) run(next++);
  return next;
}

LoopPlan PlanLoop(const Engine& engine, Position count, const LoopOptions& options, Cuts cuts,
                  bool has_slots = false) {
  const Position alignment = cuts == Cuts::kBetweenWords ? kBitsInAWord : 1;
  const Position workers = std::min<Position>({engine.RecentLimit(), options.workers, kMostWays});
  const Position least = std::max<Position>(options.grain, 1);
  // A cut is moved down to the alignment, which must not leave less than the grain on its left.
  const Position grain = cuts == Cuts::kNowhere ? count : least + std::min(alignment - 1, ~least);
  const Position shortest = std::max<Position>(grain & ~(alignment - 1), 1);
  const Position pieces = std::max<Position>(count / shortest, 1);
  const bool is_counted = has_slots || (options.workers != kUnlimited && options.workers < pieces);
  return {.count = count,
          .grain = grain,
          .alignment = alignment,
          .longest_chunk = ChunkRule::Longest(count, workers),
          .stop = &options.stop,
          .members = is_counted ? static_cast<std::size_t>(std::min(workers, pieces)) : 0,
          .keeps_grains_whole = cuts == Cuts::kBetweenGrains};
}

JOBPOOL_NOINLINE Status RunPlan(Target target, const LoopPlan& plan, LoopBody& body, void* value) {
  Engine& engine = *target.engine;
  return RunStoppably(target, *plan.stop, [&] {
    return Loop(engine, *ForkingThread(engine)->deque, body, plan).Run(0, value);
  });
}

// The rest of a small loop, of which the elements before `first` have been run.
JOBPOOL_NOINLINE Status RunRest(Engine& engine, ForkDeque& own, LoopBody& body,
                                const LoopPlan& plan, Position first) {
  return Loop(engine, own, body, plan).Run(first, nullptr) ? Status::kOk : Status::kCancelled;
}

JOBPOOL_NOINLINE Status PlanAndRun(Target target, Position count, LoopBody& body, void* value,
                                   const LoopOptions& options, Cuts cuts) {
  CheckAtLeastOne("workers", options.workers);
  if (count == 0) return Status::kOk;
  LoopPlan plan = PlanLoop(*target.engine, count, options, cuts);
  plan.is_reduction = value != nullptr;
  return RunPlan(target, plan, body, value);
}

}  // namespace

void ThrowNegativeFirst() {
  throw std::invalid_argument(
      "jobpool: For's first is negative, but the common type of its bounds is unsigned");
}

Status RunLoop(Target target, Position count, LoopBody& body, void* value,
               const LoopOptions& options, Cuts cuts) {
  Engine& engine = *target.engine;
  // With no more elements than workers, each must be offered, so that they can all block at once.
  const bool is_small = count <= tuning::kSmallLoop && count > engine.RecentLimit() &&
                        value == nullptr && cuts == Cuts::kAnywhere && options.grain <= 1 &&
                        options.workers == kUnlimited;
  if (!is_small || !MayFork(target)) return PlanAndRun(target, count, body, value, options, cuts);
  ForkDeque& own = *ForkingThread(engine)->deque;
  const LoopPlan plan{.count = count, .stop = &options.stop};
  // Cancel closes the pool first, and that is quicker to read than a token.
  const bool has_tokens = own.lane != nullptr || os::CanStop(options.stop);
  const auto is_stopped = [&] {
    return (has_tokens || engine.RecentlyClosed(engine.LaneOrOwn(nullptr))) &&
           plan.IsStopped(engine, own.lane);
  };
  const auto run = [&](Position i) { body.Run(i, i + 1, nullptr); };
  const Position done = RunWhileUnwanted(own, count, run, is_stopped);
  if (done == count) return Status::kOk;
  return done == 0 ? RunPlan(target, plan, body, nullptr) : RunRest(engine, own, body, plan, done);
}

Status RunRanges(Target target, Position count, LoopBody& body, const LoopOptions& options,
                 bool has_slots) {
  CheckAtLeastOne("workers", options.workers);
  if (count == 0) return Status::kOk;
  const LoopPlan plan = PlanLoop(*target.engine, count, options, Cuts::kBetweenGrains, has_slots);
  // What is handed back is run by the call's own thread, once no other is in the loop.
  std::size_t own_slot = 0;
  return RunPlan(target, plan, body, &own_slot);
}

void ForkMany(Target target, std::span<const Callback> branches) {
  if (!MayFork(target)) [[unlikely]] {
    const auto again = [&] { ForkMany({target.engine}, branches); };
    return CallInPool(target, Callback::To(again));
  }
  struct Body final : LoopBody {
    explicit Body(std::span<const Callback> given) : branches(given) {}
    void Run(Position first, Position /*last*/, void* /*value*/) override {
      branches[static_cast<std::size_t>(first)]();
    }
    std::span<const Callback> branches;
  } body(branches);
  ForkDeque& own = *ForkingThread(*target.engine)->deque;
  const Position done = RunWhileUnwanted(
      own, branches.size(), [&](Position i) { body.Run(i, i + 1, nullptr); }, [] { return false; });
  if (done != branches.size()) RunRest(*target.engine, own, body, {.count = branches.size()}, done);
}

}  // namespace jobpool::detail
