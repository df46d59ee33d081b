#include "state/outboxes.hpp"

#include <os/compiler.hpp>
#include <os/lock.hpp>
#include <os/prefetch.hpp>

#include "state/admission.hpp"
#include "state/backlog.hpp"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

// The holder of the pool's lock reads an outbox's owner and terms without that outbox's lock, which
// clang's analysis cannot express.
namespace jobpool::detail {

// More threads than there are CPUs gain little from posting at once.
Outboxes::Outboxes(Backlog& backlog, Admission& admission, std::size_t cpus)
    : backlog_(backlog),
      admission_(admission),
      most_(std::min(2 * cpus, OutboxBoard::kMostOutboxes)),
      all_(std::make_unique<std::optional<Outbox>[]>(most_)),
      stamps_(backlog.queue().ring().stamps()) {
  for (std::size_t number = 0; number < most_; ++number)
    all_[number].emplace(number, board_, stamps_);
}

// All the memory that a collection needs is got beforehand, because its jobs cannot be refused.
Outbox* Outboxes::FindUnused() {
  if (open_ == most_) return nullptr;
  if (open_ == with_buffers_) {
    visited_.reserve(most_);
    taken_.reserve(most_);
    backlog_.ReserveSpill(std::bit_ceil(open_ + 1) * Outbox::kSize);
    At(open_).buffers_ = std::make_unique_for_overwrite<Outbox::Buffers>();
    ++with_buffers_;
  }
  return &At(open_);
}

void Outboxes::Open(ThreadState& thread, const Outbox::Terms& terms) NO_THREAD_SAFETY_ANALYSIS {
  Outbox* outbox = Of(thread);
  const bool is_open = outbox != nullptr && outbox->owner_ == &thread;
  if (is_open && terms.window == nullptr && outbox->terms_.window == nullptr) return;
  try {
    if (!is_open && (outbox = FindUnused()) == nullptr) return;
    if (terms.keys) backlog_.schedule().PromiseKeys(terms.places);
  } catch (const std::bad_alloc&) {
    return;
  }
  const os::PromptLock lock(outbox->mutex_);
  is_open ? GiveBackWindow(*outbox) : static_cast<void>(++open_);
  thread.outbox = outbox->number_ + 1;
  outbox->owner_ = &thread;
  outbox->terms_ = terms;
  outbox->emptied_.Store<os::kRelaxed>(outbox->collected_);
  if (terms.window == nullptr) return;
  admission_.ReserveWindow(*terms.window, terms.places);
  if (terms.cost != 0) outbox->terms_.cost = admission_.quotas().ReserveWindow(*terms.window);
  ++windows_;
}

// Its posts must have been taken.
void Outboxes::GiveBackWindow(Outbox& outbox) NO_THREAD_SAFETY_ANALYSIS {
  const Outbox::Terms terms = std::exchange(outbox.terms_, {});
  if (terms.window == nullptr) return;
  admission_.UnreserveWindow(*terms.window, terms.places, true);
  admission_.quotas().UnreserveCost(*terms.window, terms.cost);
  if (terms.keys) backlog_.schedule().UnpromiseKeys(terms.places);
  --windows_;
}

void Outboxes::Shrink() {
  while (with_buffers_ != kKept) At(--with_buffers_).buffers_ = nullptr;
  backlog_.ShrinkSpill(kKept * Outbox::kSize);
}

// The caller knows just when this was, and so can judge its own posts exactly.
void Outboxes::PublishRoom(const ThreadState& caller, std::int64_t room) NO_THREAD_SAFETY_ANALYSIS {
  room_word_ = ((room_word_ >> 32U) + 1) << 32U | static_cast<std::uint32_t>(room);
  board_.room.Store<os::kRelaxed>(room_word_);
  Outbox* const own = Of(caller);
  if (own != nullptr && own->owner_ == &caller) own->NoteRoom(caller, room_word_);
}

// --- Collecting ---

// The outboxes are visited one after another, while their threads go on posting. A job that is
// posted meanwhile may come after one in an outbox that was visited already, so it is left for the
// next time, unless they are all being closed.
JOBPOOL_NOINLINE void Outboxes::Collect(std::int64_t room, bool closes) NO_THREAD_SAFETY_ANALYSIS {
  collected_ = stamps_.Load();
  visited_.clear();
  if (!closes) FindUsed();
  for (; closes && open_ != 0; --open_) visited_.push_back(&At(open_ - 1));
  for (const Outbox* const outbox : visited_) outbox->Prefetch();
  for (const Outbox* const outbox : visited_)
    os::PrefetchToWrite(&outbox->EntryOf(outbox->collected_));
  for (Outbox* const outbox : visited_) {
    const os::PromptLock lock(outbox->mutex_);
    TakeFrom(*outbox, closes ? UINT64_MAX : collected_);
    if (!closes) continue;
    GiveBackWindow(*outbox);
    outbox->owner_ = nullptr;
  }
  PrefetchTaken();
  AddInOrder(room);
}

void Outboxes::FindUsed() {
  for (std::size_t word = 0; 64 * word < open_; ++word) {
    if (board_.used[word].LoadRelaxed() == 0) continue;
    for (std::uint64_t bits = board_.used[word].Exchange<os::kRelaxed>(0); bits != 0;
         bits &= bits - 1) {
      const std::size_t number = 64 * word + static_cast<std::size_t>(std::countr_zero(bits));
      if (number < open_) visited_.push_back(&At(number));
    }
  }
}

void Outboxes::TakeFrom(Outbox& outbox, std::uint64_t before) NO_THREAD_SAFETY_ANALYSIS {
  if (outbox.terms_.window == nullptr) backlog_.CountUnqueuedJobs(std::exchange(outbox.ended_, {}));
  const std::uint64_t first = outbox.collected_;
  std::uint64_t end = outbox.tail_;
  for (std::uint64_t number = first; number < end; ++number)
    os::PrefetchToWrite(&outbox.EntryOf(number));
  while (end != first && outbox.EntryOf(end - 1).stamp >= before) --end;
  outbox.collected_ = end;
  outbox.was_used_ = false;
  if (end != outbox.tail_) outbox.MarkUsed();
  if (end == first) return;
  LaneState* const window = outbox.terms_.window;
  taken_.push_back({&outbox, first, end, outbox.EntryOf(first).stamp, outbox.owner_, window});
  if (window == nullptr) return;
  const auto count = static_cast<std::size_t>(end - first);
  admission_.UnreserveWindow(*window, count, false);
  if (outbox.terms_.keys) unpromised_ += count;
}

// Each pass fetches what the one before has led to, so that the jobs' cache misses overlap.
JOBPOOL_FLATTEN void Outboxes::PrefetchTaken() const {
  using State = Outbox::Entry::State;
  bool has_keys = false;
  for (const Taken& from : taken_) {
    for (std::uint64_t number = from.next; number != from.end; ++number) {
      const Outbox::Entry& entry = from.outbox->EntryOf(number);
      if (entry.state == State::kPlain)
        os::PrefetchToWrite(&from.outbox->buffers_->boxes[number % Outbox::kSize]);
      if (entry.state != State::kPosted) continue;
      PrefetchTicket(entry.ticket);
      if (from.window != nullptr)
        os::PrefetchToWrite(reinterpret_cast<Conditions*>(entry.ticket) - 1);
      if (entry.keyed) from.window->PrefetchToJoin(entry.key, 0);
      has_keys = has_keys || entry.keyed;
    }
  }
  for (int depth = 1; has_keys && depth <= 2; ++depth) {
    for (const Taken& from : taken_) {
      for (std::uint64_t number = from.next; number != from.end; ++number) {
        const Outbox::Entry& entry = from.outbox->EntryOf(number);
        if (entry.state == State::kPosted && entry.keyed)
          from.window->PrefetchToJoin(entry.key, depth);
      }
    }
  }
}

JOBPOOL_FLATTEN void Outboxes::AddInOrder(std::int64_t room) {
  const auto is_later = [](const Taken& one, const Taken& other) {
    return one.stamp > other.stamp;
  };
  std::ranges::make_heap(taken_, is_later);
  while (!taken_.empty()) {
    std::ranges::pop_heap(taken_, is_later);
    Taken from = taken_.back();
    const std::uint64_t others = taken_.size() > 1 ? taken_.front().stamp : UINT64_MAX;
    do {
      Add(from, room);
      from.stamp = ++from.next != from.end ? from.outbox->EntryOf(from.next).stamp : UINT64_MAX;
    } while (from.stamp < others);
    if (from.next != from.end) {
      taken_.back() = from;
      std::ranges::push_heap(taken_, is_later);
    } else {
      if (!backlog_.queue().HasSpilled()) from.outbox->emptied_.Store(from.end);
      taken_.pop_back();
    }
  }
  if (unpromised_ != 0) backlog_.schedule().UnpromiseKeys(std::exchange(unpromised_, 0));
}

// Another worker's posts may have taken the room that this one's counted on.
void Outboxes::Add(const Taken& from, std::int64_t& room) {
  using State = Outbox::Entry::State;
  const Outbox::Entry& entry = from.outbox->EntryOf(from.next);
  if (entry.state == State::kEnded) return;
  const bool takes_room = from.window == nullptr && entry.state != State::kRunning;
  if ((takes_room && room-- <= 0) || entry.overflows) {
    backlog_.Count(&Counters::overflowed, backlog_.schedule().own_lane());
  }
  if (entry.state == State::kPlain)
    return backlog_.AddPosted(from.outbox->buffers_->boxes[from.next % Outbox::kSize].job);
  entry.ticket->MarkCollected();
  if (Conditions* const job = entry.ticket->conditions(); job != nullptr && job->has_cost != 0)
    admission_.quotas().UnreserveCost(*from.window, job->cost());
  if (entry.state == State::kPosted) return backlog_.AddPosted(*entry.ticket, entry.key);
  backlog_.AddRunning(*entry.ticket, *from.thread);
  ++running_;
}

}  // namespace jobpool::detail
