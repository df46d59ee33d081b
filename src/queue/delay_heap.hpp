// The jobs that are held until a time, soonest first.
#pragma once

#include <os/clock.hpp>

#include "job/conditions.hpp"

#include <cstddef>
#include <memory>
#include <vector>

namespace jobpool::detail {

// A heap with four children to a node. It keeps the times beside each other, so that ordering a
// million jobs reads none of their tickets. It grows and shrinks a page at a time, so no step
// copies it. It is guarded by the pool's lock.
class DelayHeap {
 public:
  // A job reserves its entry when it is accepted, so that Add cannot fail later. Throws
  // std::bad_alloc.
  void Reserve();
  void Unreserve();

  bool Empty() const { return size_ == 0; }
  os::Time NextDue() const { return Empty() ? os::kNever : At(0).due; }
  // This needs a job.
  Conditions& Soonest() const { return *At(0).job; }
  os::Time DueOf(const Conditions& job) const { return At(job.index).due; }
  // A guess, from one of the jobs at the bottom of a large heap.
  bool ManyAreDue(os::Time now) const { return size_ > 16 * kPageSize && At(size_ - 1).due <= now; }

  void Add(Conditions& job, os::Time due);
  void Remove(Conditions& job);

 private:
  static constexpr std::size_t kChildren = 4;
  static constexpr std::size_t kPageSize = 256;

  struct Entry {
    // Jobs that are due together become ready in the order accepted.
    bool Precedes(const Entry& other) const {
      return due != other.due ? due < other.due : job->number < other.job->number;
    }

    os::Time due;
    Conditions* job;
  };

  Entry& At(std::size_t index) const { return pages_[index / kPageSize][index % kPageSize]; }
  void Put(std::size_t index, const Entry& entry);
  // Puts `entry` at `hole`, or as far above or below it as the order asks.
  void Sift(std::size_t hole, const Entry& entry);

  std::vector<std::unique_ptr<Entry[]>> pages_;
  std::size_t size_ = 0;
  std::size_t reserved_ = 0;
};

}  // namespace jobpool::detail
