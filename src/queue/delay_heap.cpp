#include "queue/delay_heap.hpp"

#include <os/prefetch.hpp>

#include "base/check.hpp"

#include <algorithm>
#include <new>

namespace jobpool::detail {

void DelayHeap::Reserve() {
  if (reserved_ == UINT32_MAX) throw std::bad_alloc();
  if (reserved_ == pages_.size() * kPageSize)
    pages_.push_back(std::make_unique<Entry[]>(kPageSize));
  ++reserved_;
}

// One spare page is kept, so that a count which hovers does not allocate each time.
void DelayHeap::Unreserve() {
  if (--reserved_ + 2 * kPageSize <= pages_.size() * kPageSize) pages_.pop_back();
  if (reserved_ == 0 && pages_.capacity() > kPageSize) pages_ = decltype(pages_)();
}

void DelayHeap::Add(Conditions& job, os::Time due) {
  JOBPOOL_CHECK(size_ < reserved_);
  Sift(size_++, {due, &job});
  // The next jobs may push these two down, and their tickets have long since left the cache.
  const std::size_t next_parent = std::min(size_ / kChildren + 1, size_ - 1);
  os::PrefetchToWrite(&At(next_parent).job->index);
  os::PrefetchToWrite(&At(next_parent / kChildren).job->index);
}

void DelayHeap::Remove(Conditions& job) {
  const Entry last = At(--size_);
  if (last.job != &job) Sift(job.index, last);
}

void DelayHeap::Put(std::size_t index, const Entry& entry) {
  At(index) = entry;
  entry.job->index = static_cast<std::uint32_t>(index);
}

void DelayHeap::Sift(std::size_t hole, const Entry& entry) {
  while (hole != 0 && entry.Precedes(At((hole - 1) / kChildren))) {
    Put(hole, At((hole - 1) / kChildren));
    hole = (hole - 1) / kChildren;
  }
  for (std::size_t first = 0; (first = kChildren * hole + 1) < size_;) {
    std::size_t soonest = first;
    for (std::size_t child = first + 1; child < std::min(first + kChildren, size_); ++child) {
      if (At(child).Precedes(At(soonest))) soonest = child;
    }
    if (!At(soonest).Precedes(entry)) break;
    Put(hole, At(soonest));
    hole = soonest;
  }
  Put(hole, entry);
}

}  // namespace jobpool::detail
