#include "fork/team.hpp"

#include <jobpool/detail/fork.hpp>

#include "fork/call_in_pool.hpp"

#include <algorithm>

namespace jobpool::detail {
namespace {

// So many pieces of a reduction for each member even out their work.
constexpr std::size_t kPiecesPerMember = 16;

}  // namespace

class Team::Children final : public Halves {
 public:
  Children(Team& team, std::size_t parent, std::size_t splits_left)
      : team_(team), parent_(parent), splits_left_(splits_left) {}

  bool Run(void* left_value, void* right_value) override {
    const auto [first, last] = team_.nodes_[parent_].range;
    team_.nodes_[parent_].is_split = true;
    team_.nodes_.push_back({{first, Middle(first, last)}, left_value});
    team_.nodes_.push_back({{Middle(first, last), last}, right_value});
    bool whole = false;
    const auto go_on = [&] { whole = team_.Unfold(parent_ + 1, splits_left_ - 1); };
    if (!ThisThread().stack.CallWithSpace(go_on)) go_on();
    return whole;
  }

 private:
  Team& team_;
  const std::size_t parent_;
  const std::size_t splits_left_;
};

bool Team::Run(void* value) {
  if (!loop_.plan().is_reduction) return RunRounds();
  nodes_.push_back({{0, end_}, value});
  return Unfold(0, kPiecesPerMember * loop_.plan().members - 1);
}

// A piece's halves have values only while it is being split. So each split at the top of the tree
// is made inside the one before, level by level, and the members run inside the last. As those
// calls return they combine children before parents, which gives the same bits as forks do.
bool Team::Unfold(std::size_t next, std::size_t splits_left) {
  for (; splits_left != 0 && next != nodes_.size(); ++next) {
    const Node node = nodes_[next];
    if (!CanHalve(node.range.first, node.range.last, loop_.plan().grain)) continue;
    Children children(*this, next, splits_left);
    return loop_.body().Split(children, node.value);
  }
  end_ = nodes_.size();
  return RunRounds();
}

bool Team::RunRounds() {
  do {
    member_left_.Store<os::kRelaxed>(false);
    Recruit(0, loop_.plan().members, false);
  } while (next_.LoadRelaxed() != end_ && !loop_.HasHalted());
  return !loop_.HasHalted();
}

void Team::Recruit(std::size_t first, std::size_t last, bool is_stolen) {
  if (RoundIsOver()) return;
  if (last - first == 1) return Work(first, is_stolen);
  const std::size_t middle = first + (last - first) / 2;
  const auto left = [&] { Recruit(first, middle, is_stolen); };
  const auto stolen = [&] { Recruit(middle, last, true); };
  Fork fork{Callback::To(stolen)};
  OfferIfThereIsSpace(loop_.engine(), fork);
  // The round is over when `left` returns, so a fork that nobody took has nothing to do.
  CallBeside(loop_.engine(), fork, left);
}

void Team::Work(std::size_t slot, bool is_stolen) {
  Loop::Stint stint = loop_.BeginStint(is_stolen);
  while (!RoundIsOver()) {
    const std::optional<Loop::Range> claim = Claim(stint.chunks.Size());
    if (!claim) return;
    if (nodes_.empty()) {
      loop_.Divide(*claim, &slot, stint);
    } else if (const Node& node = nodes_[static_cast<std::size_t>(claim->first)]; !node.is_split) {
      loop_.Divide(node.range, node.value, stint);
    }
    if (stint.is_leaving) return member_left_.Store<os::kRelaxed>(true);
  }
}

// Claims one node; or that many elements, with any that would be too few to run by themselves.
std::optional<Loop::Range> Team::Claim(Position chunk) {
  const LoopPlan& plan = loop_.plan();
  const Position grain = nodes_.empty() ? plan.grain : 1;
  const Position size = nodes_.empty() ? std::max(chunk, grain) & ~(plan.alignment - 1) : 1;
  for (Position first = next_.LoadRelaxed(); first != end_;) {
    const Position left = end_ - first;
    const Position last = left > size && left - size >= grain ? first + size : end_;
    if (next_.CompareExchange<os::kRelaxed>(first, last)) return Loop::Range{first, last};
  }
  return std::nullopt;
}

bool Team::RoundIsOver() const {
  return next_.LoadRelaxed() == end_ || member_left_.LoadRelaxed() || loop_.HasHalted();
}

}  // namespace jobpool::detail
