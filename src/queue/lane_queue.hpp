// The jobs of one lane that wait only for a worker, or for their keys.
#pragma once

#include "base/list.hpp"
#include "base/tree.hpp"
#include "job/conditions.hpp"

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// They go by priority, and then by age. Most jobs come in that order, and have one of a few
// priorities, so they are appended to a *line* for that priority. The rest are sorted in a tree.
//
// A job that is behind another of its key takes its place in the line all the same, and usually is
// ready by the time that it is first. If it is not, it is *passed*: it moves to a list of its own,
// and from there to the tree once it is ready. So the first job of each line is always ready.
class LaneQueue {
 public:
  // Goes through the jobs of one priority by age, the held ones too, while the queue changes. It
  // needs PassedAreInOrder.
  class Cursor {
   public:
    // The number of the last job that it has moved past.
    std::uint64_t reached() const { return reached_; }
    bool HasNext() const {
      return next_[kInLine] != nullptr || next_[kInTree] != nullptr || next_[kPassed] != nullptr;
    }
    Conditions* Next() const {
      return Older(Older(next_[kInLine], next_[kInTree]), next_[kPassed]);
    }
    void MovePast(Conditions& next) {
      reached_ = next.number;
      Forget(next);
    }

   private:
    friend class LaneQueue;

    static Conditions* Older(Conditions* one, Conditions* other) {
      return one == nullptr || (other != nullptr && other->number < one->number) ? other : one;
    }
    void Notice(Conditions& job, std::size_t where) {
      if (job.priority == priority_ && job.number > reached_)
        next_[where] = Older(next_[where], &job);
    }
    void Forget(Conditions& job);

    std::array<Conditions*, 3> next_{};
    std::uint64_t reached_ = 0;
    int priority_ = 0;
  };

  // The first ready job, and the last job that is not passed. Both are null if none is ready.
  Conditions* Front() const;
  Conditions* Back() const;
  bool Empty() const { return Front() == nullptr; }
  // The ready jobs that are in no line, as all are in a lane that sheds load.
  const Tree<Conditions>& tree() const { return tree_; }
  // The first job of a line, if its number is below `number`; or else null.
  Conditions* FirstBelow(std::uint64_t number) const;
  bool HasHeld() const { return held_in_lines_ != 0 || !passed_.Empty(); }
  Conditions* FirstPassed() const { return passed_.Front(); }
  // Whether the passed jobs have one priority, and are listed by age.
  bool PassedAreInOrder() const { return passed_in_order_ || passed_.Empty(); }

  // Calls `visit` with the jobs of each line and of each priority in the tree, by age, for as long
  // as it returns true; and then with the first passed ones in the same way.
  template <std::predicate<Conditions&> Visitor>
  void VisitOldest(Visitor visit) const {
    for (const List<Conditions>& line : lines_) VisitFrom(line.Front(), visit);
    VisitByPriority(tree_, visit);
    VisitFrom(passed_.Front(), visit);
  }
  template <std::predicate<Conditions&> Visitor>
  static void VisitFrom(Conditions* job, Visitor visit) {
    while (job != nullptr && visit(*job)) job = List<Conditions>::After(*job);
  }
  template <std::predicate<Conditions&> Visitor>
  static void VisitByPriority(const Tree<Conditions>& tree, Visitor visit) {
    for (Conditions* job = tree.Front(); job != nullptr;) {
      const auto is_as_urgent = [job](const Conditions& other) {
        return other.priority >= job->priority;
      };
      job = visit(*job) ? Tree<Conditions>::After(*job) : tree.FirstNot(is_as_urgent);
    }
  }

  // A job that `is_newest` may join a line. Those whose numbers are below `cleared_below` are kept
  // at the front of the passed ones.
  void Insert(Conditions& job, bool is_newest, std::uint64_t cleared_below);
  void Remove(Conditions& job, std::uint64_t cleared_below);
  // For a job that was held for its key, and is now ready.
  void NoteReady(Conditions& job);

  // The cursor must be detached, with null, before it is destroyed.
  void Attach(Cursor* cursor, int priority = 0);

 private:
  enum Where : std::size_t { kInLine, kInTree, kPassed };

  static constexpr std::size_t kLines = 3;
  // Removing one job may pass all the held ones behind it, so their number is limited.
  static constexpr std::uint32_t kMostHeldInLines = 2048;

  // A job's `index` says which line it is in, if it is below kLines.
  static constexpr std::uint32_t kTreeIndex = kLines;
  static constexpr std::uint32_t kPassedIndex = kLines + 1;

  bool TryAppend(Conditions& job);
  void InsertInTree(Conditions& job);
  void InsertPassed(Conditions* next, Conditions& job, std::uint64_t cleared_below);
  void RemovePassed(Conditions& job);
  void PassHeld(List<Conditions>& line, std::uint64_t cleared_below);
  void CountOutOfLine() {
    if (--held_in_lines_ == 0) first_newer_than_lines_ = nullptr;
  }

  std::array<List<Conditions>, kLines> lines_;
  std::array<int, kLines> priorities_{};
  std::uint16_t held_in_lines_ = 0;
  bool passed_in_order_ = true;
  Cursor* cursor_ = nullptr;
  Tree<Conditions> tree_;
  List<Conditions> passed_;
  // The first passed job that came after the held ones in the lines. No more join those meanwhile.
  Conditions* first_newer_than_lines_ = nullptr;
};

inline void LaneQueue::Cursor::Forget(Conditions& job) {
  if (&job == next_[kInLine]) {
    next_[kInLine] = List<Conditions>::After(job);
  } else if (&job == next_[kPassed]) {
    next_[kPassed] = List<Conditions>::After(job);
  } else if (&job == next_[kInTree]) {
    Conditions* const next = Tree<Conditions>::After(job);
    next_[kInTree] = next != nullptr && next->priority == priority_ ? next : nullptr;
  }
}

inline Conditions* LaneQueue::Front() const {
  Conditions* front = tree_.Front();
  for (const List<Conditions>& line : lines_) {
    if (!line.Empty() && (front == nullptr || line.Front()->Precedes(*front))) front = line.Front();
  }
  return front;
}

inline bool LaneQueue::TryAppend(Conditions& job) {
  std::size_t line = 0;
  while (line != kLines && priorities_[line] != job.priority) ++line;
  if (job.holds != 0) {
    if (line == kLines || lines_[line].Empty() || first_newer_than_lines_ != nullptr ||
        held_in_lines_ == kMostHeldInLines) {
      return false;
    }
    ++held_in_lines_;
  } else if (line == kLines) {
    do {
      if (line == 0) return false;
    } while (!lines_[--line].Empty());
    priorities_[line] = job.priority;
  }
  job.index = static_cast<std::uint32_t>(line);
  lines_[line].PushBack(job);
  if (cursor_ != nullptr) cursor_->Notice(job, kInLine);
  return true;
}

inline void LaneQueue::Insert(Conditions& job, bool is_newest, std::uint64_t cleared_below) {
  if (is_newest && TryAppend(job)) return;
  if (job.holds == 0) return InsertInTree(job);
  InsertPassed(nullptr, job, cleared_below);
  if (held_in_lines_ != 0 && first_newer_than_lines_ == nullptr && job.number >= cleared_below) {
    first_newer_than_lines_ = &job;
  }
}

inline void LaneQueue::Remove(Conditions& job, std::uint64_t cleared_below) {
  if (job.index == kPassedIndex) return RemovePassed(job);
  if (cursor_ != nullptr) cursor_->Forget(job);
  if (job.index == kTreeIndex) return tree_.Remove(job);
  List<Conditions>& line = lines_[job.index];
  line.Remove(job);
  if (job.holds != 0) CountOutOfLine();
  if (held_in_lines_ != 0 && !line.Empty() && line.Front()->holds != 0)
    PassHeld(line, cleared_below);
}

inline void LaneQueue::NoteReady(Conditions& job) {
  if (job.index != kPassedIndex) return CountOutOfLine();
  RemovePassed(job);
  InsertInTree(job);
}

}  // namespace jobpool::detail
