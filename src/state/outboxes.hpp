// The outboxes that are leased to pushers, and their collection.
#pragma once

#include <os/atomic.hpp>
#include <os/cache_line.hpp>

#include "job/thread_state.hpp"
#include "queue/outbox.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace jobpool::detail {

class Admission;
class Backlog;

// The jobs in an outbox are accepted, and are newer than any in the backlog, but nothing else
// counts them. So they must be collected before another job is accepted under the lock, before a
// queue is found to be empty, and before anything is said or done about all of its jobs.
class Outboxes {
 public:
  // It moves jobs to the `backlog`, and reserves the windows' places with `admission`.
  Outboxes(Backlog& backlog, Admission& admission, std::size_t cpus);
  Outboxes(const Outboxes&) = delete;
  Outboxes& operator=(const Outboxes&) = delete;

  // The one that the thread had last, or null. It may be closed, or another thread's by now. This
  // needs no lock.
  Outbox* Of(const ThreadState& thread) const {
    return thread.outbox - 1 < most_ ? &At(thread.outbox - 1) : nullptr;
  }

  bool AnyIsOpen() const { return open_ != 0; }
  bool AnyHasWindow() const { return windows_ != 0; }
  bool AnyIsWorkers() const { return open_ != windows_; }
  // How many jobs are running that were collected after they had been taken back.
  std::size_t running() const { return running_; }
  // For the worker of such a job, which has taken a slot for it.
  void NoteRunningJobHasSlot() { --running_; }

  // Leases one to the calling `thread`, if one can be had. If it has one, whose jobs must have been
  // collected, that gets the new terms. For any cost but 0, it gets as much as can be spared.
  void Open(ThreadState& thread, const Outbox::Terms& terms);
  // Tells the workers how much `room` the pool's own queue has, or how far it is past its bound, so
  // that they can tell which of their posts overflow.
  void PublishRoom(const ThreadState& caller, std::int64_t room);

  // Whether Collect would find a job that has been posted since its last call.
  bool HasNewPosts() const { return stamps_.LoadRelaxed() != collected_; }
  // The same, and what the caller wrote before is seen by whoever posts a job that it would not
  // find.
  bool HasNewPostsAndPublish() { return stamps_.Add<os::kRelease>(0) != collected_; }
  // Adds their jobs to the backlog, whose own queue has so much `room`. It also `closes` them, if
  // asked.
  void Collect(std::int64_t room, bool closes);
  // Whether none is open, and they have more memory than an idle pool may keep (P10).
  bool HasSpareMemory() const { return with_buffers_ > kKept && open_ == 0; }
  void Shrink();

 private:
  static constexpr std::size_t kKept = 3;

  // The posts that a collection has taken from one outbox, and has yet to add to the backlog.
  struct Taken {
    Outbox* outbox;
    std::uint64_t next;
    std::uint64_t end;
    // That of the next one.
    std::uint64_t stamp;
    const ThreadState* thread;
    LaneState* window;
  };

  Outbox& At(std::size_t number) const { return *all_[number]; }
  Outbox* FindUnused();
  void FindUsed();
  void TakeFrom(Outbox& outbox, std::uint64_t before);
  void GiveBackWindow(Outbox& outbox);
  void PrefetchTaken() const;
  void AddInOrder(std::int64_t room);
  void Add(const Taken& from, std::int64_t& room);

  // The first so many of `all_` are open, so many of them have windows, and so many have buffers.
  std::size_t open_ = 0;
  std::size_t windows_ = 0;
  std::size_t with_buffers_ = 0;
  // Every post with a lower stamp has been collected.
  std::uint64_t collected_ = 0;
  std::size_t running_ = 0;
  std::uint64_t room_word_ = 0;
  // The keys that were promised for the posts in `taken_`.
  std::size_t unpromised_ = 0;
  std::vector<Outbox*> visited_;
  std::vector<Taken> taken_;
  Backlog& backlog_;
  Admission& admission_;
  // Pushers read these two, which never change. An outbox gets its buffers when it is needed.
  alignas(os::kCacheLine) const std::size_t most_;
  const std::unique_ptr<std::optional<Outbox>[]> all_;
  os::Atomic<std::uint64_t>& stamps_;
  OutboxBoard board_;
};

}  // namespace jobpool::detail
