// A search is a loop whose chunks say only how many elements to look at. Each takes that many from
// the front of what is left. Were the range halved as in other loops, most threads would search
// beyond an early match.
#include <jobpool/detail/blocks.hpp>
#include <jobpool/detail/loop.hpp>
#include <jobpool/for_each.hpp>
#include <os/atomic.hpp>
#include <os/cache_line.hpp>
#include <os/stop.hpp>

#include "engine/config.hpp"
#include "fork/long_call.hpp"

#include <algorithm>

namespace jobpool::detail {
namespace {

class Search final : public LoopBody {
 public:
  Search(Blocks blocks, SearchBody& body) : blocks_(blocks), body_(body), match_(blocks.elements) {}

  // Returns whether match() is the answer. It is even if the loop was stopped, once there is a
  // match: all that lies before it had been taken, and a chunk always runs to its end.
  bool RunIn(Target target, LoopOptions options) {
    const os::StopCallback forward(
        options.stop, [](void* search) { static_cast<Search*>(search)->over_.Request(); }, this);
    options.grain = 1;
    options.stop = over_.token();
    const Status status = RunLoop(target, blocks_.Count(), *this, nullptr, options);
    return status == Status::kOk || match() != blocks_.elements;
  }

  Position match() const { return match_.LoadRelaxed(); }

 private:
  void Run(Position first, Position last, void* /*value*/) override {
    const Position taken = next_.Add<os::kRelaxed>(last - first);
    const Position end = blocks_.Begin(taken + (last - first));
    const Position found = body_.Find(taken * blocks_.length, end);
    if (found == end) return;
    Position best = match();
    while (found < best && !match_.CompareExchange<os::kRelaxed>(best, found)) {
    }
    over_.Request();
  }

  const Blocks blocks_;
  SearchBody& body_;
  const os::StopSource over_ = os::StopSource::Make();
  os::Atomic<Position> match_;
  // The first block that no thread has taken.
  alignas(os::kCacheLine) os::Atomic<Position> next_;
};

}  // namespace

Position RunSearch(Target target, Position count, SearchBody& body, const LoopOptions& options) {
  CheckAtLeastOne("workers", options.workers);
  if (count == 0) return 0;
  Search search({count, std::max<Position>(options.grain, 1)}, body);
  const auto run = [&] { return search.RunIn(target, options); };
  ThrowUnlessFinished(RunStoppably(target, options.stop, run));
  return search.match();
}

}  // namespace jobpool::detail
