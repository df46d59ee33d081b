#include "strategy.hpp"

#include <algorithm>
#include <sstream>
#include <string>

namespace schedules {

using Kind = Option::Kind;

Exhaustive::Exhaustive(int bound) : bound_(bound) { path_.reserve(kMostSteps); }

std::size_t Exhaustive::Choose(std::span<const Option> options, std::size_t /*step*/) {
  if (!CurrentRules().searching) return 0;
  const auto is_free = [](const Option& option) { return option.kind == Kind::kFree; };
  const std::size_t count =
      spent_ < bound_
          ? options.size()
          : static_cast<std::size_t>(std::count_if(options.begin(), options.end(), is_free));
  if (depth_ == path_.size()) path_.push_back({0, count});
  const Branch& branch = path_[depth_++];
  if (branch.count != count) Fail("the scenario is not deterministic");
  if (!is_free(options[branch.taken])) ++spent_;
  return branch.taken;
}

bool Exhaustive::Next() {
  spent_ = 0;
  depth_ = 0;
  while (!path_.empty() && ++path_.back().taken == path_.back().count) path_.pop_back();
  return !path_.empty();
}

void RandomPriorities::Next() {
  for (std::int64_t& priority : priority_) priority = static_cast<std::int64_t>(random_() >> 1);
  lowest_ = 0;
  demotion_odds_ = std::max<std::uint64_t>(length_ >> (random_() % 6), 2);
  timer_odds_ = std::uint64_t{8} << (random_() % 10);
  mishap_odds_ = std::uint64_t{2} << (random_() % 8);
  stale_odds_ = std::uint64_t{2} << (random_() % 4);
}

std::size_t RandomPriorities::Choose(std::span<const Option> options, std::size_t step) {
  length_ = step;
  if (options.back().kind == Kind::kStaleRead) {
    return OneIn(stale_odds_) ? 1 + static_cast<std::size_t>(random_() % (options.size() - 1)) : 0;
  }
  if (options.back().kind == Kind::kMishap && OneIn(mishap_odds_)) return options.size() - 1;
  if (options.back().kind == Kind::kEarlyTimer && OneIn(timer_odds_)) return options.size() - 1;
  if (OneIn(demotion_odds_)) priority_[options.front().thread] = --lowest_;
  std::size_t best = 0;
  for (std::size_t i = 1; i < options.size() && options[i].kind <= Kind::kPreemption; ++i) {
    if (priority_[options[i].thread] > priority_[options[best].thread]) best = i;
  }
  return best;
}

Replay::Replay(std::string_view choices) {
  std::istringstream in{std::string(choices)};
  char mark = 0;
  for (std::size_t step = 0, option = 0; in >> step >> mark >> option; in >> mark) {
    choices_[step] = option;
  }
}

std::size_t Replay::Choose(std::span<const Option> options, std::size_t step) {
  const auto found = choices_.find(step);
  if (found == choices_.end()) return 0;
  if (found->second >= options.size()) Fail("the replay line is from other code");
  return found->second;
}

}  // namespace schedules
