#include "state/fork_board.hpp"

#include "fixtures.hpp"

namespace jobpool::detail {
namespace {

struct WithBoard : WithBacklog {
  ForkBoard board{effects};
  ForkDeque older{2};
  ForkDeque newer{2};
};

TEST_CASE_FIXTURE(WithBoard, "An announced deque is work, and closes the ring") {
  CHECK(board.Next() == nullptr);
  board.Announce(older);
  CHECK(Recorded() == (Effects::kWork | Effects::kLease));
  CHECK(older.announced);
  CHECK(board.size() == 1);
  CHECK(board.Next() == &older);
}

TEST_CASE_FIXTURE(WithBoard, "A deque that gave a fork goes to the back, and an empty one leaves") {
  board.Announce(older);
  board.Announce(newer);
  CHECK(board.Steal(older, [] { return true; }));
  CHECK(board.size() == 2);
  CHECK(board.Next() == &newer);
  effects.Clear();
  CHECK_FALSE(board.Steal(newer, [] { return false; }));
  CHECK(Recorded() == Effects::kRoom);
  CHECK_FALSE(newer.announced);
  CHECK(board.size() == 1);
  CHECK(board.Next() == &older);
}

TEST_CASE_FIXTURE(WithBoard, "The owner of a withdrawn deque is told to announce its next fork") {
  Fork branch(Callback{});
  older.Push(branch);
  board.Announce(older);
  CHECK(older.TakeBack());
  board.Withdraw(older);
  board.Withdraw(older);
  CHECK(board.size() == 0);
  CHECK(older.Push(branch));
}

TEST_CASE_FIXTURE(WithBoard, "A deque is set aside until its lane has a slot") {
  LaneState& lane = NewLane({.workers = 1});
  const Turn turn = schedule.BeginTurn(lane);
  older.lane = &lane;
  effects.Clear();
  board.Announce(older);
  CHECK(Recorded() == Effects::kRoom);
  board.Review(lane);
  CHECK(board.size() == 0);
  CHECK(board.Next() == nullptr);

  schedule.EndTurn(turn, {});
  CHECK(schedule.HasChangedLanes());
  effects.Clear();
  board.Review(lane);
  CHECK(Recorded() == (Effects::kWork | Effects::kLease));
  CHECK(board.Next() == &older);
  CHECK(lane.forks.Empty());
}

TEST_CASE_FIXTURE(WithBoard, "A deque whose lane has filled up since is passed over") {
  LaneState& lane = NewLane({.workers = 1});
  older.lane = &lane;
  board.Announce(older);
  board.Announce(newer);
  schedule.BeginTurn(lane);
  CHECK(board.Next() == &newer);
  CHECK(board.size() == 1);
  CHECK(older.set_aside);
  board.Withdraw(older);
  CHECK(lane.forks.Empty());
  CHECK(board.size() == 1);
}

}  // namespace
}  // namespace jobpool::detail
