#include "queue/lane_queue.hpp"

#include <os/compiler.hpp>

namespace jobpool::detail {

Conditions* LaneQueue::Back() const {
  Conditions* back = tree_.Back();
  for (const List<Conditions>& line : lines_) {
    if (!line.Empty() && (back == nullptr || back->Precedes(*line.Back()))) back = line.Back();
  }
  return back;
}

Conditions* LaneQueue::FirstBelow(std::uint64_t number) const {
  for (const List<Conditions>& line : lines_) {
    if (!line.Empty() && line.Front()->number < number) return line.Front();
  }
  return nullptr;
}

// No ready job may be more urgent than `priority`.
void LaneQueue::Attach(Cursor* cursor, int priority) {
  cursor_ = cursor;
  if (cursor == nullptr) return;
  *cursor = {};
  cursor->priority_ = priority;
  for (std::size_t line = 0; line < kLines; ++line) {
    if (priorities_[line] == priority && !lines_[line].Empty()) {
      cursor->next_[kInLine] = lines_[line].Front();
    }
  }
  if (!tree_.Empty()) cursor->Notice(*tree_.Front(), kInTree);
  if (!passed_.Empty()) cursor->Notice(*passed_.Front(), kPassed);
}

JOBPOOL_NOINLINE void LaneQueue::InsertInTree(Conditions& job) {
  job.index = kTreeIndex;
  tree_.Insert(job);
  if (cursor_ != nullptr) cursor_->Notice(job, kInTree);
}

void LaneQueue::InsertPassed(Conditions* next, Conditions& job, std::uint64_t cleared_below) {
  const auto are_in_order = [](const Conditions* first, const Conditions* second) {
    return first == nullptr || second == nullptr ||
           (first->priority == second->priority && first->number < second->number);
  };
  if (job.number < cleared_below) next = passed_.Front();
  const Conditions* const before = next != nullptr ? passed_.Before(*next) : passed_.Back();
  passed_in_order_ = PassedAreInOrder() && are_in_order(before, &job) && are_in_order(&job, next);
  job.index = kPassedIndex;
  passed_.InsertBefore(next, job);
  if (cursor_ != nullptr) cursor_->Notice(job, kPassed);
}

void LaneQueue::RemovePassed(Conditions& job) {
  if (cursor_ != nullptr) cursor_->Forget(job);
  if (&job == first_newer_than_lines_) first_newer_than_lines_ = List<Conditions>::After(job);
  passed_.Remove(job);
}

JOBPOOL_NOINLINE void LaneQueue::PassHeld(List<Conditions>& line, std::uint64_t cleared_below) {
  while (!line.Empty() && line.Front()->holds != 0) {
    if (cursor_ != nullptr) cursor_->Forget(*line.Front());
    InsertPassed(first_newer_than_lines_, *line.PopFront(), cleared_below);
    CountOutOfLine();
  }
}

}  // namespace jobpool::detail
