// A scan is two loops: one summarizes the blocks, and the other writes them. Between the two, one
// thread turns the summaries into carries.
//
// The thread that begins at the left knows its carries all along. It finishes its blocks in the
// first loop, so they are fetched from memory once. With no helper, that is the whole scan.
#include <jobpool/detail/blocks.hpp>
#include <jobpool/detail/loop.hpp>
#include <jobpool/for_each.hpp>
#include <os/atomic.hpp>

#include "engine/config.hpp"
#include "fork/long_call.hpp"
#include "policy/chunk_rule.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace jobpool::detail {
namespace {

// A range is not cut into fewer blocks than this merely to save cheap carries.
constexpr Position kLeastBlocks = 256;

class TwoPasses {
 public:
  TwoPasses(Target target, Blocks blocks, ScanBody& body, Writes writes, LoopOptions options)
      : target_(target),
        blocks_(blocks),
        count_(blocks.Count()),
        body_(body),
        in_order_(writes == Writes::kInOrder),
        options_(std::move(options)) {
    options_.grain = 1;
  }

  // Returns whether every block was written.
  bool Run() {
    const auto read = [this](Position first, Position last) { Read(first, last); };
    if (RunChunks(target_, count_, options_, read) != Status::kOk) return false;

    const Position finished = finished_.LoadRelaxed();  // The loop's threads have been joined.
    for (Position block = finished; block < count_; ++block) {
      body_.Carry(static_cast<std::size_t>(block));
    }
    const auto write = [this, finished](Position first, Position last) {
      for (; first < last; ++first) body_.Write(At(finished + first));
    };
    const Cuts cuts = in_order_ ? Cuts::kNowhere : Cuts::kAnywhere;
    return RunChunks(target_, count_ - finished, options_, write, cuts) == Status::kOk;
  }

 private:
  Block At(Position block) const {
    const Position first = block * blocks_.length;
    return {static_cast<std::size_t>(block), first,
            first + std::min(blocks_.length, blocks_.elements - first)};
  }

  void Read(Position first, Position last) {
    // A write through a proxy could touch an element that another thread is reading.
    if (in_order_ || finished_.Load() != first) {
      for (; first < last; ++first) body_.Summarize(At(first));
      return;
    }
    for (; first < last; ++first) body_.Finish(At(first));
    finished_.Store(last);
  }

  const Target target_;
  const Blocks blocks_;
  const Position count_;
  ScanBody& body_;
  const bool in_order_;
  LoopOptions options_;
  // The blocks before this one are written, and its carry is known.
  os::Atomic<Position> finished_;
};

}  // namespace

Blocks BlocksOfAScan(Position elements, std::size_t grain, Carries carries) {
  // Near the square root, the serial work within a block equals that between the blocks.
  const Position root = Position{1} << (std::bit_width(elements) / 2);
  Position length = std::min(root, ChunkRule::kMostElements);
  if (carries == Carries::kCheap) length = std::clamp<Position>(elements / kLeastBlocks, 1, length);
  const Blocks blocks{elements, grain != 0 ? grain : length};
  // A range that is computed may be longer than memory, and a body's sizes must not wrap around.
  if (std::max(blocks.Count(), elements / 64) > SIZE_MAX / 8) throw std::bad_alloc();
  return blocks;
}

void RunScan(Target target, Blocks blocks, ScanBody& body, Writes writes,
             const LoopOptions& options) {
  CheckAtLeastOne("workers", options.workers);
  TwoPasses passes(target, blocks, body, writes, options);
  // Like an empty loop, an empty scan needs no job.
  if (blocks.elements == 0) return static_cast<void>(passes.Run());
  ThrowUnlessFinished(RunStoppably(target, options.stop, [&] { return passes.Run(); }));
}

}  // namespace jobpool::detail
