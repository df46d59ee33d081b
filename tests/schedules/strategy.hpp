// Ways to choose among what can happen next.
#pragma once

#include "scheduler.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <string_view>
#include <vector>

namespace schedules {

struct Option {
  enum class Kind : std::uint8_t {
    kFree,        // The thread goes on, or takes over from one that has blocked.
    kPreemption,  // It takes over from one that could have gone on.
    kEarlyTimer,  // Time jumps to its deadline, though some thread could have run.
    kMishap,      // A spurious wake-up, or a thread that fails to start.
    kStaleRead,   // A load sees a value that has been overwritten.
  };

  Kind kind;
  ThreadId thread;
};

class Strategy {
 public:
  virtual ~Strategy() = default;
  // There are at least two, and the first is free. `step` counts this schedule's choices.
  virtual std::size_t Choose(std::span<const Option> options, std::size_t step) = 0;
};

// Every schedule with at most `bound` options that are not free, depth first.
class Exhaustive final : public Strategy {
 public:
  explicit Exhaustive(int bound);

  std::size_t Choose(std::span<const Option> options, std::size_t step) override;
  // Moves on to the next schedule. False when all have been run.
  bool Next();

 private:
  struct Branch {
    std::size_t taken;
    std::size_t count;
  };

  int bound_;
  int spent_ = 0;
  std::size_t depth_ = 0;
  std::vector<Branch> path_;
};

// Runs the thread of highest priority, and at a few random steps gives the running one the lowest
// (Burckhardt et al.'s PCT). Early timers, mishaps and stale reads come at rates drawn for the
// schedule. A load is stale at most half of the time, so a loop that polls comes to an end.
class RandomPriorities final : public Strategy {
 public:
  explicit RandomPriorities(std::uint64_t seed) : random_(seed) { Next(); }

  std::size_t Choose(std::span<const Option> options, std::size_t step) override;
  void Next();

 private:
  bool OneIn(std::uint64_t odds) { return random_() % odds == 0; }

  std::mt19937_64 random_;
  std::array<std::int64_t, kMostThreads> priority_{};
  std::int64_t lowest_ = 0;
  std::size_t length_ = 50;  // Of the schedule before, as a guess at this one's.
  std::uint64_t demotion_odds_ = 1;
  std::uint64_t timer_odds_ = 1;
  std::uint64_t mishap_odds_ = 1;
  std::uint64_t stale_odds_ = 1;
};

// The schedule that a failure printed: STEP=OPTION pairs, with the first option at other steps.
class Replay final : public Strategy {
 public:
  explicit Replay(std::string_view choices);

  std::size_t Choose(std::span<const Option> options, std::size_t step) override;

 private:
  std::map<std::size_t, std::size_t> choices_;
};

}  // namespace schedules
