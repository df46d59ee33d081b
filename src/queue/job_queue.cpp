// The only file that names moodycamel's queue. That queue keeps its order only for one producer
// token, and is exact only for one consumer at a time, so every call has the token and the lock.
#include "queue/job_queue.hpp"

#include <os/cache_line.hpp>
#include <os/compiler.hpp>
#include <os/prefetch.hpp>

#include "base/check.hpp"
#include "policy/lease_limits.hpp"
#include "policy/tuning.hpp"

JOBPOOL_BEGIN_IGNORING("-Wtsan")  // Its fences order nothing that the lock does not.
#if __has_include(<concurrentqueue.h>)
#include <concurrentqueue.h>
#elif __has_include(<moodycamel/concurrentqueue.h>)
#include <moodycamel/concurrentqueue.h>
#elif __has_include(<concurrentqueue/concurrentqueue.h>)
#include <concurrentqueue/concurrentqueue.h>
#else
#include <concurrentqueue/moodycamel/concurrentqueue.h>
#endif
JOBPOOL_END_IGNORING

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

namespace jobpool::detail {
namespace store {

// An idle pool may keep the memory of this many plain jobs, which is 384 KiB (P10). A backlog that
// stays below it never allocates again.
constexpr std::size_t kMostJobsKept = 6144;

// Filling half of a larger ring keeps the lock so long that pushers queue up behind it.
constexpr std::size_t kMostFrontJobs = 512;

struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
  // NOLINTBEGIN(readability-identifier-naming): the names are moodycamel's.
  // Four times the default, so that the blocks' headers add little to a job's memory. A block of
  // this size also counts the jobs that have left it, where a small one has a flag for each.
  static constexpr std::size_t BLOCK_SIZE = 128;
  static constexpr std::size_t INITIAL_IMPLICIT_PRODUCER_HASH_SIZE = 0;
  static void* malloc(std::size_t size) { return ::operator new(size, std::nothrow); }
  static void free(void* memory) { ::operator delete(memory); }
  // NOLINTEND(readability-identifier-naming)
};

// A push that fails must leave the job with its caller, but moodycamel can only copy or move a
// finished element. So it is given a request, which just points at the job. It copies that once it
// has found space, and nothing else is ever copied or moved. The copy is what takes the job.
struct alignas(os::kCacheLine) Entry {
  struct Request {
    const Offer* offer;
    Acceptance acceptance;
  };

  explicit Entry(Request given) : request(given) {}
  Entry(const Entry& from) noexcept : job(*from.request.offer, from.request.acceptance) {
    os::PrefetchToWrite(this + 4);  // A worker had it last.
  }

  union {
    Request request;
    JobBox job;
  };
};

// What moodycamel assigns a dequeued entry to. It is its own output iterator.
struct ToRing {
  ToRing& operator*() { return *this; }
  ToRing& operator++() { return *this; }
  ToRing operator++(int) { return *this; }
  ToRing& operator=(Entry&& entry) noexcept {
    os::PrefetchToWrite(&entry + 8);  // A pusher had it last.
    ring->Put(entry.job.Reoffer(), entry.job.acceptance());
    return *this;
  }

  FrontRing* ring;
};

struct ToBox {
  ToBox& operator=(Entry&& entry) noexcept {
    *box = std::move(entry.job);
    return *this;
  }

  JobBox* box;
};

}  // namespace store

struct JobQueue::Storage {
  static Storage* Make() noexcept {
    StoragePtr made(new (std::nothrow) Storage);
    return made != nullptr && made->token.valid() ? made.release() : nullptr;
  }

  moodycamel::ConcurrentQueue<store::Entry, store::Traits> entries{0};
  moodycamel::ProducerToken token{entries};
};

void JobQueue::FreeStorage::operator()(Storage* storage) const { delete storage; }

JobQueue::JobQueue(std::size_t cpus)
    : front_(std::bit_ceil(std::clamp<std::size_t>(
          cpus * tuning::kFrontJobsPerCpu, tuning::kLeastFrontJobs, store::kMostFrontJobs))),
      make_storage_(&Storage::Make) {}

bool JobQueue::TryPush(const Offer& offer, Acceptance acceptance) noexcept {
  if (pushed_ == front_.tail() && front_.HasSpace()) {
    // It would be dequeued next, so it goes straight to the front.
    front_.Put(offer, acceptance);
    front_.PrefetchForPuts();
  } else {
    if ((HasSpilled() && !StoreSpilled()) || !Store(offer, acceptance)) return false;
    if (pushed_ - front_.tail() == store::kMostJobsKept) oversized_ = true;
  }
  ++pushed_;
  return true;
}

bool JobQueue::Store(const Offer& offer, Acceptance acceptance) noexcept {
  if (storage_ == nullptr) [[unlikely]] {
    storage_.reset(make_storage_());
    if (storage_ == nullptr) return false;
  }
  const store::Entry request({&offer, acceptance});
  return storage_->entries.enqueue(storage_->token, request);
}

JOBPOOL_NOINLINE bool JobQueue::StoreSpilled() noexcept {
  for (; HasSpilled(); PopSpilled()) {
    if (!Store(spilled_[unspilled_]->Reoffer(), spilled_[unspilled_]->acceptance())) return false;
  }
  return true;
}

void JobQueue::ShrinkSpill(std::size_t jobs) noexcept {
  try {
    std::vector<JobBox*> smaller;
    smaller.reserve(jobs);
    spilled_.swap(smaller);
  } catch (const std::bad_alloc&) {
    return;
  }
}

JobBox& JobQueue::PopSpilled() {
  JobBox& oldest = *spilled_[unspilled_++];
  if (unspilled_ == spilled_.size()) spilled_.resize(unspilled_ = 0);
  return oldest;
}

JOBPOOL_FLATTEN void JobQueue::PushOrSpill(JobBox& job) noexcept {
  if (TryPush(job.Reoffer(), job.acceptance())) return;
  spilled_.push_back(&job);
  ++pushed_;
}

JOBPOOL_FLATTEN void JobQueue::Push(const Offer& offer, Acceptance acceptance) {
  if (!TryPush(offer, acceptance)) throw std::bad_alloc();
}

JOBPOOL_FLATTEN std::size_t JobQueue::PushEach(Offer offer, std::span<void* const> sources,
                                               Acceptance acceptance) noexcept {
  std::size_t pushed = 0;
  for (; pushed < sources.size(); ++pushed) {
    offer.source = sources[pushed];
    if (!TryPush(offer, acceptance)) break;
  }
  return pushed;
}

bool JobQueue::CameBefore(const Ticket& ticket, Arrival arrival, std::uint64_t last_arrival) {
  const auto arrivals_since = static_cast<std::uint32_t>(last_arrival - (ticket.position() >> 32));
  return last_arrival - arrivals_since < arrival.number;
}

bool JobQueue::HasJobBefore(Arrival arrival, std::uint64_t last_arrival) const {
  return front_.head() < arrival.plain_jobs ||
         (!tickets_.Empty() && CameBefore(*tickets_.Front(), arrival, last_arrival));
}

bool JobQueue::Pop(TakenJob& job) {
  do {
    if (Ticket* oldest = tickets_.Front();
        oldest != nullptr && PlainJobsBefore(*oldest) == front_.head()) {
      if (const Ticket* next = List<Ticket>::After(*oldest)) PrefetchTicket(next);
      job.ticket = Withdraw(*oldest);
      return true;
    }
    if (front_.head() == pushed_) return false;
    if (front_.head() == front_.tail()) Refill();
    if (front_.head() == front_.tail()) [[unlikely]] {
      // A worker has lost its CPU while moving a job out of the next cell.
      store::ToBox to_box{&job.box};
      const bool is_spilled = Stored() == 0;
      front_.Skip();
      if (is_spilled) job.box = std::move(PopSpilled());
      return is_spilled || storage_->entries.try_dequeue_from_producer(storage_->token, to_box);
    }
  } while (!front_.Take(job.box));
  return true;
}

// Dequeuing many at once shares out moodycamel's two atomic operations, and overlaps the cache
// misses on what another CPU wrote.
JOBPOOL_NOINLINE JOBPOOL_FLATTEN void JobQueue::Refill() {
  while (HasSpilled() && Stored() == 0 && front_.HasSpace()) {
    const Acceptance acceptance = spilled_[unspilled_]->acceptance();
    front_.Put(PopSpilled().Reoffer(), acceptance);
  }
  const std::size_t space = front_.Space(static_cast<std::size_t>(Stored()));
  if (space == 0) return;
  storage_->entries.try_dequeue_bulk_from_producer(storage_->token, store::ToRing{&front_}, space);
}

void JobQueue::OpenRing(std::size_t refill_after, bool continues) {
  const std::size_t half = front_.HalfSize();
  std::uint64_t refill = front_.head() + std::min(refill_after, 4 * half) - 1;
  if (pushed_ != front_.tail() && front_.tail() - front_.head() <= half) Refill();
  if (front_.tail() - front_.head() > half) refill = std::min(refill, front_.tail() - half);
  const Ticket* const oldest = tickets_.Front();
  const std::uint64_t end =
      std::min(front_.tail(), oldest != nullptr ? PlainJobsBefore(*oldest) : pushed_);
  front_.lease().OpenUpTo(
      front_.head() + std::min<std::uint64_t>(end - front_.head(), lease_limits.ring), refill,
      continues);
}

JobQueue::StoragePtr JobQueue::Shrink() {
  JOBPOOL_CHECK(Empty());
  oversized_ = false;
  return std::move(storage_);
}

}  // namespace jobpool::detail
