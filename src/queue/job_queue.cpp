// The only file that names moodycamel's queue. That queue keeps its order only for one producer
// token, and is exact only for one consumer at a time, so every call has the token and the lock.
#include "queue/job_queue.hpp"

#include <os/prefetch.hpp>

#include "base/check.hpp"
#include "policy/tuning.hpp"

#pragma GCC diagnostic push
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 12
#pragma GCC diagnostic ignored "-Wtsan"  // Its fences order nothing that the lock does not.
#endif
#if __has_include(<concurrentqueue.h>)
#include <concurrentqueue.h>
#elif __has_include(<moodycamel/concurrentqueue.h>)
#include <moodycamel/concurrentqueue.h>
#elif __has_include(<concurrentqueue/concurrentqueue.h>)
#include <concurrentqueue/concurrentqueue.h>
#else
#include <concurrentqueue/moodycamel/concurrentqueue.h>
#endif
#pragma GCC diagnostic pop

#include <array>
#include <new>
#include <utility>

namespace jobpool::detail {
namespace store {

// An idle pool may keep the memory of this many plain jobs, which is 768 KiB (P10). A backlog that
// stays below it never allocates again.
constexpr std::size_t kMostJobsKept = 12288;

struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
  // NOLINTBEGIN(readability-identifier-naming): the names are moodycamel's.
  static constexpr std::size_t BLOCK_SIZE = tuning::kJobsPerBlock;
  static constexpr std::size_t EXPLICIT_BLOCK_EMPTY_COUNTER_THRESHOLD = BLOCK_SIZE;
  static constexpr std::size_t INITIAL_IMPLICIT_PRODUCER_HASH_SIZE = 0;
  static void* malloc(std::size_t size) { return ::operator new(size, std::nothrow); }
  static void free(void* memory) { ::operator delete(memory); }
  // NOLINTEND(readability-identifier-naming)
};

// A push that fails must leave the job with its caller, but moodycamel can only copy or move a
// finished element. So it is given a request, which just points at the job. It copies that once it
// has found space, and nothing else is ever copied or moved. The copy is what takes the job.
struct alignas(64) Entry {
  struct Request {
    const Offer* offer;
    os::Time accepted_at;
  };

  explicit Entry(Request given) : request(given) {}
  Entry(const Entry& from) noexcept : job(*from.request.offer, from.request.accepted_at) {
    os::PrefetchToWrite(this + 4);  // A worker had it last.
  }

  union {
    Request request;
    JobBox job;
  };
};

// What moodycamel assigns a dequeued entry to.
struct alignas(64) Receiver {
  Receiver& operator=(Entry&& entry) noexcept {
    job = std::move(entry.job);
    return *this;
  }

  JobBox job;
};

}  // namespace store

struct JobQueue::Storage {
  static Storage* Make() noexcept {
    StoragePtr made(new (std::nothrow) Storage);
    return made != nullptr && made->token.valid() ? made.release() : nullptr;
  }

  // Returns how many of `front` it filled.
  [[gnu::noinline]] std::size_t Refill() {
    return entries.try_dequeue_bulk_from_producer(token, front.begin(), front.size());
  }

  // The oldest jobs, dequeued together. That shares out moodycamel's two atomic operations, and
  // overlaps the cache misses on what another CPU wrote.
  std::array<store::Receiver, tuning::kFrontJobs> front;
  moodycamel::ConcurrentQueue<store::Entry, store::Traits> entries{0};
  moodycamel::ProducerToken token{entries};
};

void JobQueue::FreeStorage::operator()(Storage* storage) const { delete storage; }

JobQueue::JobQueue() : make_storage_(&Storage::Make) {}

bool JobQueue::TryPush(const Offer& offer, os::Time accepted_at) noexcept {
  if (pushed_ == popped_) [[unlikely]] {
    // It would be dequeued next, so it goes straight to the front. Its worker then needs none of
    // moodycamel's cache lines, which are a quarter of a round trip.
    if (storage_ == nullptr) storage_.reset(make_storage_());
    if (storage_ == nullptr) return false;
    ::new (&storage_->front[0].job) JobBox(offer, accepted_at);
    front_next_ = 0;
    front_end_ = 1;
  } else {
    const store::Entry request({&offer, accepted_at});
    if (!storage_->entries.enqueue(storage_->token, request)) return false;
    if (pushed_ - popped_ == store::kMostJobsKept) oversized_ = true;
  }
  ++pushed_;
  ++size_;
  return true;
}

[[gnu::flatten]] void JobQueue::Push(const Offer& offer, os::Time accepted_at) {
  if (!TryPush(offer, accepted_at)) throw std::bad_alloc();
}

[[gnu::flatten]] std::size_t JobQueue::PushEach(Offer offer, std::span<void* const> sources,
                                                os::Time accepted_at) noexcept {
  std::size_t pushed = 0;
  for (; pushed < sources.size(); ++pushed) {
    offer.source = sources[pushed];
    if (!TryPush(offer, accepted_at)) break;
  }
  return pushed;
}

void JobQueue::Push(Ref<Ticket> ticket, os::Time accepted_at) {
  tickets_.PushBack(*ticket);
  ++size_;
  ticket.Leak()->MarkQueued(pushed_, accepted_at);
}

void JobQueue::Pop(TakenJob& job) {
  JOBPOOL_CHECK(!Empty());
  if (Ticket* oldest = tickets_.Front(); oldest != nullptr && oldest->position() == popped_) {
    if (const Ticket* next = List<Ticket>::After(*oldest)) next->Prefetch();
    job.ticket = Withdraw(*oldest);
    return;
  }
  if (front_next_ == front_end_) [[unlikely]] {
    front_next_ = 0;
    front_end_ = static_cast<std::uint16_t>(storage_->Refill());
    JOBPOOL_CHECK(front_end_ != 0);
  }
  job.box = std::move(storage_->front[front_next_++].job);
  ++popped_;
  --size_;
}

Ref<Ticket> JobQueue::Withdraw(Ticket& ticket) {
  tickets_.Remove(ticket);
  --size_;
  ticket.MarkClaimed();
  return Ref<Ticket>::Adopt(&ticket);
}

JobQueue::StoragePtr JobQueue::Shrink() {
  JOBPOOL_CHECK(Empty());
  oversized_ = false;
  return std::move(storage_);
}

}  // namespace jobpool::detail
