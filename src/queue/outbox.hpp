// Where a thread leaves the jobs that it pushes, without the pool's lock.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/status.hpp>
#include <os/annotations.hpp>
#include <os/atomic.hpp>
#include <os/cache_line.hpp>
#include <os/lock.hpp>
#include <os/mutex.hpp>
#include <os/prefetch.hpp>

#include "job/job_box.hpp"
#include "job/thread_state.hpp"
#include "job/ticket.hpp"
#include "policy/lease_limits.hpp"
#include "queue/counters.hpp"

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace jobpool::detail {

// What all of a pool's outboxes share.
struct alignas(os::kCacheLine) OutboxBoard {
  static constexpr std::size_t kMostOutboxes = 256;

  // A bit for each outbox that has had a post since it was last collected.
  std::array<os::Atomic<std::uint64_t>, kMostOutboxes / 64> used;
  // The high half counts its changes. The low half is the room in the pool's own queue when the
  // lock last looked, or minus the number of jobs that were past the bound.
  alignas(os::kCacheLine) os::Atomic<std::uint64_t> room;
};

// A push that is sure to be accepted needs the lock only to take its place in the order. So the
// lock leases an outbox to the pusher, which then *posts* each job there with a *stamp* from one
// counter. Whoever needs to know of those jobs first *collects* them, in the order of their stamps.
// See state/outboxes.hpp.
//
// A worker's pushes need no room. A thread outside has a *window*: places in one lane that are
// reserved for it.
//
// A worker that waits for a job which is still in its outbox *takes it back* and runs it, and the
// pool hears of nothing but the count. That is nearly every job of a recursion.
//
// It has a lock of its own, which only the collector contends for, and under the pool's.
class alignas(os::kCacheLine) Outbox {
 public:
  static constexpr std::size_t kSize = 128;

  // What may be posted. All but `places` and `cost` stay the same for as long as it is open.
  struct Terms {
    // The lane in which it has a window, or null for a worker's outbox.
    LaneState* window = nullptr;
    std::size_t places = 0;
    // Whether a job in the window may have a key, and up to which priority.
    bool keys = false;
    int priority = 0;
    // What the costs of its jobs may add up to.
    std::size_t cost = 0;
  };

  // What a push says of its job.
  struct Request {
    const Offer& offer;
    Acceptance acceptance;
    // The job's lane, even if that is the pool's own.
    const LaneState* lane;
    bool would_wait_for_ever;
    std::uint64_t key = 0;
  };

  // All of a pool's outboxes count their posts in `stamps`.
  Outbox(std::size_t number, OutboxBoard& board, os::Atomic<std::uint64_t>& stamps)
      : stamps_(stamps), number_(number), board_(board) {}

  // --- For its thread ---

  // A post returns false, and does nothing, if the pool's lock is needed after all.
  bool Post(ThreadState& thread, const Request& request) {
    const os::Lock lock(mutex_);
    if (!Accepts(thread, request, nullptr)) return false;
    JobBox& box = buffers_->boxes[tail_ % kSize].job;
    os::PrefetchToWrite(&box);  // The collector had it last.
    Append(thread, Stamp(), Entry::State::kPlain);
    box.Emplace(request.offer, request.acceptance);
    return true;
  }

  // It takes over one reference to the ticket. Once the stamp is taken it calls `agrees` with the
  // post's number, under the outbox's lock, and that may still refuse it.
  template <std::predicate<std::uint64_t> Agrees>
  bool Post(ThreadState& thread, const Request& request, Ticket& ticket, const TicketGroup* group,
            Agrees agrees) {
    const os::Lock lock(mutex_);
    Conditions* const job = ticket.conditions();
    if (!Accepts(thread, request, job)) return false;
    const std::uint64_t stamp = Stamp();
    if (!agrees(tail_)) return false;
    request.offer.construct(ticket.job(), request.offer.source);
    ticket.MarkPosted(tail_ % kSize, request.acceptance);
    Entry& entry = Append(thread, stamp, Entry::State::kPosted);
    entry.ticket = &ticket;
    entry.group = group;
    entry.key = request.key;
    entry.keyed = job != nullptr && job->keyed != 0;
    if (job != nullptr && job->has_cost != 0) terms_.cost -= job->cost();
    return true;
  }

  // These two return the number of the post that the worker has taken back, or kNone. It must then
  // run that job, and call End. The second takes the group's oldest, which is not before `from`.
  static constexpr std::uint64_t kNone = UINT64_MAX;
  std::uint64_t TakeBack(const ThreadState& thread, const Ticket& ticket) {
    const os::Lock lock(mutex_);
    const std::uint64_t number = collected_ + (ticket.outbox_entry() - collected_) % kSize;
    if (!IsWorkersOwn(thread) || number >= tail_) return kNone;
    Entry& entry = EntryOf(number);
    if (entry.state != Entry::State::kPosted || entry.ticket != &ticket) return kNone;
    entry.state = Entry::State::kRunning;
    return number;
  }
  std::uint64_t TakeBack(const ThreadState& thread, const TicketGroup& group, std::uint64_t from,
                         Ticket*& ticket) {
    const os::Lock lock(mutex_);
    if (!IsWorkersOwn(thread)) return kNone;
    for (std::uint64_t number = std::max(from, collected_); number < tail_; ++number) {
      Entry& entry = EntryOf(number);
      if (entry.state != Entry::State::kPosted || entry.group != &group) continue;
      entry.state = Entry::State::kRunning;
      ticket = entry.ticket;
      return number;
    }
    return kNone;
  }

  // Counts the job's end, and calls `publish` under the outbox's lock. Returns false if the job has
  // been collected meanwhile, and so must be ended under the pool's lock.
  template <std::invocable Publish>
  bool End(std::uint64_t number, Status status, Publish publish) {
    const os::Lock lock(mutex_);
    if (number < collected_) return false;
    Entry& entry = EntryOf(number);
    entry.state = Entry::State::kEnded;
    ended_.CountEnd(status);
    ended_.overflowed += entry.overflows ? 1 : 0;
    entry.ticket->MarkEndedInOutbox(status);
    publish();
    entry.ticket->LeaveLease();
    while (tail_ != collected_ && EntryOf(tail_ - 1).state == Entry::State::kEnded) --tail_;
    return true;
  }

 private:
  friend class Outboxes;

  struct Entry {
    enum class State : std::uint8_t { kPlain, kPosted, kRunning, kEnded };

    std::uint64_t stamp;
    // These three are not set for a plain job.
    Ticket* ticket;
    const TicketGroup* group;
    std::uint64_t key;
    State state;
    bool keyed;
    // The worker found no room for it.
    bool overflows;
  };
  struct alignas(os::kCacheLine) Box {
    JobBox job;
  };
  // A post has the entry with its number, and a plain job the box too.
  struct Buffers {
    std::array<Box, kSize> boxes;
    std::array<Entry, kSize> entries;
  };

  Entry& EntryOf(std::uint64_t number) const { return buffers_->entries[number % kSize]; }

  // A caller that helps may have a window from before, and nothing is taken back from that.
  bool IsWorkersOwn(const ThreadState& thread) const REQUIRES(mutex_) {
    return owner_ == &thread && terms_.window == nullptr;
  }

  bool Accepts(ThreadState& thread, const Request& request, Conditions* job) REQUIRES(mutex_) {
    if (owner_ != &thread) {
      thread.outbox = 0;
      return false;
    }
    if (tail_ - emptied_.Load() >= std::min(kSize, lease_limits.outbox)) return false;
    if (terms_.window == nullptr)
      return job == nullptr && request.would_wait_for_ever && thread.pool != nullptr;
    return terms_.places != 0 && terms_.window == request.lane &&
           (job == nullptr ? terms_.priority >= 0
                           : job->priority <= terms_.priority && (job->keyed == 0 || terms_.keys) &&
                                 (job->has_cost == 0 || job->cost() <= terms_.cost));
  }

  // The stamp carries the outbox's bit to the collector.
  std::uint64_t Stamp() REQUIRES(mutex_) {
    os::PrefetchToWrite(&EntryOf(tail_));
    if (!was_used_) MarkUsed();
    return stamps_.Add(1);
  }
  void MarkUsed() REQUIRES(mutex_) {
    was_used_ = true;
    board_.used[number_ / 64].Or<os::kRelaxed>(std::uint64_t{1} << number_ % 64);
  }

  Entry& Append(const ThreadState& thread, std::uint64_t stamp, Entry::State state)
      REQUIRES(mutex_) {
    Entry& entry = EntryOf(tail_++);
    entry.stamp = stamp;
    entry.state = state;
    entry.overflows = terms_.window == nullptr && !TakeRoom(thread);
    --terms_.places;
    return entry;
  }

  // A worker takes the room to be what the lock last found, less its own posts since, and with a
  // place for each job that it has begun.
  bool TakeRoom(const ThreadState& thread) {
    if (const std::uint64_t word = board_.room.LoadRelaxed(); word != room_word_)
      NoteRoom(thread, word);
    return static_cast<std::int64_t>(thread.jobs_begun - full_until_++) > 0;
  }
  void NoteRoom(const ThreadState& thread, std::uint64_t room_word) {
    room_word_ = room_word;
    full_until_ =
        thread.jobs_begun - static_cast<std::uint64_t>(static_cast<std::int32_t>(room_word));
  }

  // Starts to fetch what a collection reads, from the thread's CPU.
  void Prefetch() const {
    mutex_.PrefetchWord();
    mutex_.PrefetchState();
    os::PrefetchToWrite(&ended_);
  }

  os::Mutex mutex_;
  // Null while it is closed. This and `terms_` are changed only under the pool's lock as well.
  const ThreadState* owner_ GUARDED_BY(mutex_) = nullptr;
  // The posts from the first of these up to the second are the thread's. Those before are the
  // collector's, which reads them without the outbox's lock and then stores the third.
  std::uint64_t collected_ GUARDED_BY(mutex_) = 0;
  std::uint64_t tail_ GUARDED_BY(mutex_) = 0;
  os::Atomic<std::uint64_t> emptied_;
  std::unique_ptr<Buffers> buffers_;
  Terms terms_ GUARDED_BY(mutex_);
  // Its bit is set on the board.
  bool was_used_ GUARDED_BY(mutex_) = false;
  // Only the worker uses these two: the board's word for the room when it last read that, and what
  // the count of the jobs that it has begun must be above, for there to be room for one more.
  std::uint64_t room_word_ = 0;
  std::uint64_t full_until_ = 0;
  os::Atomic<std::uint64_t>& stamps_;
  const std::size_t number_;
  OutboxBoard& board_;
  // The jobs that were taken back and have ended, since the last collection.
  Counters ended_ GUARDED_BY(mutex_);
};

}  // namespace jobpool::detail
