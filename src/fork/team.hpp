// A loop that only so many threads may run, each in a slot of its own.
#pragma once

#include <jobpool/detail/loop.hpp>
#include <os/atomic.hpp>

#include "fork/loop.hpp"

#include <cstddef>
#include <optional>
#include <vector>

namespace jobpool::detail {

// Any free worker can take a fork, so a team offers one for each member and none for the elements.
// The members then claim chunks from one counter until none is left. A member's number is its slot.
//
// A member that leaves for an urgent job (P15) ends the round: the others return after their
// chunks, and the call's own thread offers every place again.
class Team {
 public:
  explicit Team(Loop& loop) : loop_(loop), end_(loop.plan().count) {}

  // Returns whether every element was run or handed back. Unless the loop is a reduction, its body
  // gets the address of the slot as its `value`.
  bool Run(void* value);

 private:
  // A piece near the top of a reduction's tree.
  struct Node {
    Loop::Range range;
    void* value;
    bool is_split = false;
  };
  class Children;

  bool Unfold(std::size_t next, std::size_t splits_left);
  bool RunRounds();
  void Recruit(std::size_t first, std::size_t last, bool is_stolen);
  void Work(std::size_t slot, bool is_stolen);
  std::optional<Loop::Range> Claim(Position chunk);
  bool RoundIsOver() const;

  Loop& loop_;
  // For a reduction, the counter is of these, and otherwise of elements.
  std::vector<Node> nodes_;
  Position end_;
  // Forks and joins order all that the members read and write, so these two order nothing.
  os::Atomic<Position> next_;
  os::Atomic<bool> member_left_;
};

}  // namespace jobpool::detail
