// The only file that names moodycamel's queue. That queue is FIFO only for one producer token, and
// exact only for one consumer at a time, so every call here has the token and the pool's lock.
#include "job_queue.hpp"

#include <os/prefetch.hpp>

#pragma GCC diagnostic push
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 12
#pragma GCC diagnostic ignored "-Wtsan"  // Its fences order nothing that the lock does not.
#endif
#if __has_include(<concurrentqueue.h>)
#include <concurrentqueue.h>
#elif __has_include(<moodycamel/concurrentqueue.h>)
#include <moodycamel/concurrentqueue.h>
#else
#include <concurrentqueue/concurrentqueue.h>
#endif
#pragma GCC diagnostic pop

#include <algorithm>
#include <array>
#include <new>
#include <utility>
#include <vector>

namespace jobpool::detail {
namespace store {

struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
  // NOLINTBEGIN(readability-identifier-naming): the names are moodycamel's.
  static constexpr std::size_t BLOCK_SIZE = 128;
  static constexpr std::size_t EXPLICIT_BLOCK_EMPTY_COUNTER_THRESHOLD = BLOCK_SIZE;
  static constexpr std::size_t INITIAL_IMPLICIT_PRODUCER_HASH_SIZE = 0;
  static void* malloc(std::size_t size) { return ::operator new(size, std::nothrow); }
  static void free(void* memory) { ::operator delete(memory); }
  // NOLINTEND(readability-identifier-naming)
};

// moodycamel move-constructs an entry only from what enqueue was given, and only once it has found
// space. We give it an Arrival, which just points at the job. So the job is moved once, straight
// into its place, and not at all by a push that fails.
struct alignas(64) Entry {
  Entry() = default;
  Entry(Entry&& arrival) noexcept;

  JobBox job;
};

struct Arrival : Entry {
  Arrival(const Offer& given, os::Time now) : offer(&given), accepted_at(now) {}
  explicit Arrival(JobBox& given) : boxed(&given) {}

  JobBox Take() const { return boxed != nullptr ? std::move(*boxed) : JobBox(*offer, accepted_at); }

  JobBox* boxed = nullptr;
  const Offer* offer = nullptr;
  os::Time accepted_at{};
};

Entry::Entry(Entry&& arrival) noexcept : job(static_cast<Arrival&>(arrival).Take()) {
  os::PrefetchToWrite(this + 4);  // A worker had it last.
}

// What moodycamel assigns a dequeued entry to.
struct alignas(64) Receiver {
  Receiver& operator=(Entry&& entry) noexcept {
    job = std::move(entry.job);
    if (const Ticket* ticket = job.ticket()) ticket->Prefetch();
    return *this;
  }

  JobBox job;
};

}  // namespace store

using store::Arrival;

namespace {

bool IsDead(const JobBox& job) {
  return job.ticket() != nullptr && job.ticket()->stage != Ticket::Stage::kQueued;
}

void Claim(Ticket& ticket) {
  ticket.stage = Ticket::Stage::kClaimed;
  ticket.OnClaimed();
}

}  // namespace

struct QueuedJobs::Storage {
  Storage() {
    if (!token.valid()) throw std::bad_alloc();
  }

  // Returns how many of `front` it filled.
  [[gnu::noinline]] std::size_t Refill() {
    return entries.try_dequeue_bulk_from_producer(token, front.begin(), front.size());
  }

  bool Enqueue(Arrival&& arrival) { return entries.enqueue(token, std::move(arrival)); }

  // The oldest jobs, dequeued together: that shares out moodycamel's two atomic operations, and
  // overlaps the cache misses on what another CPU wrote.
  std::array<store::Receiver, 32> front;
  moodycamel::ConcurrentQueue<store::Entry, store::Traits> entries{0};
  moodycamel::ProducerToken token{entries};
};

void QueuedJobs::FreeStorage::operator()(Storage* storage) const { delete storage; }

[[gnu::flatten]] void QueuedJobs::Push(const Offer& offer, os::Time accepted_at) {
  Append(Arrival(offer, accepted_at));
}

[[gnu::flatten]] std::size_t QueuedJobs::PushEach(Offer offer, std::span<void* const> sources,
                                                  os::Time accepted_at) noexcept {
  Storage& storage = *storage_;
  std::size_t pushed = 0;
  for (; pushed < sources.size(); ++pushed) {
    offer.source = sources[pushed];
    if (!storage.Enqueue(Arrival(offer, accepted_at))) break;
  }
  CountPushed(pushed);
  return pushed;
}

void QueuedJobs::Push(JobBox& job) { Append(Arrival(job)); }

void QueuedJobs::Append(Arrival&& arrival) {
  if (Empty()) [[unlikely]] {
    // It would be dequeued next, so it goes straight to the front: its worker then needs none of
    // moodycamel's cache lines, which are a quarter of a round trip.
    if (storage_ == nullptr) storage_.reset(new Storage);
    ::new (&storage_->front[0].job) JobBox(arrival.Take());
    front_next_ = 0;
    front_end_ = 1;
  } else if (!storage_->Enqueue(std::move(arrival))) {
    throw std::bad_alloc();
  }
  CountPushed(1);
}

void QueuedJobs::CountPushed(std::size_t jobs) {
  size_ += jobs;
  peak_ = std::max(peak_, size_ + dead_);
}

JobBox QueuedJobs::Dequeue() {
  Storage& storage = *storage_;
  if (front_next_ == front_end_) [[unlikely]] {
    front_next_ = 0;
    front_end_ = static_cast<std::uint32_t>(storage.Refill());
  }
  return std::move(storage.front[front_next_++].job);
}

[[gnu::flatten]] JobBox QueuedJobs::Pop() {
  JobBox job = Dequeue();
  for (; dead_ != 0 && IsDead(job); --dead_) {
    const JobBox dead = std::move(job);
    job = Dequeue();
  }
  --size_;
  if (Ticket* ticket = job.ticket()) Claim(*ticket);
  if (dead_ > Size()) Sweep();
  return job;
}

JobBox QueuedJobs::Withdraw(Ticket& ticket) {
  JobBox job{Ref<Ticket>(ticket)};
  Claim(ticket);
  --size_;
  if (++dead_ > Size()) Sweep();
  return job;
}

// Takes every entry out and puts the live ones back. With a block's worth of dead ones gone, that
// fits in the blocks which the token already has, so it cannot fail.
[[gnu::noinline]] void QueuedJobs::Sweep() {
  if (!Empty() && dead_ < 2 * store::Traits::BLOCK_SIZE) return;
  std::vector<JobBox> live;
  try {
    live.reserve(Size());
  } catch (const std::bad_alloc&) {
    return;  // The next claim tries again.
  }
  for (std::size_t left = Size() + std::exchange(dead_, 0); left != 0; --left) {
    JobBox job = Dequeue();
    if (!IsDead(job)) live.push_back(std::move(job));
  }
  for (JobBox& job : live) storage_->Enqueue(Arrival(job));
}

QueuedJobs::StoragePtr QueuedJobs::Shrink() {
  peak_ = 0;
  return std::move(storage_);
}

}  // namespace jobpool::detail
