// The jobs of a batch that its maker has posted, and whether the pool's lock knows of the batch.
#pragma once

#include <os/atomic.hpp>
#include <os/compiler.hpp>

#include "base/run_then.hpp"
#include "engine/engine.hpp"
#include "engine/take_back.hpp"
#include "job/thread_state.hpp"
#include "job/ticket.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// The thread that makes a batch with no window or token may post its jobs in its outbox. A worker
// may then well take them all back, and run them without the lock ever knowing of the batch.
class BatchPosts {
 public:
  explicit BatchPosts(TicketGroup& group) : group_(group) {}

  // --- For the poster, without the pool's lock ---

  // It `takes_back` if it is a worker, and the batch has no results.
  void Allow(const ThreadState& thread, bool takes_back) {
    group_.poster = &thread;
    takes_back_ = takes_back;
    depth_at_birth_ = thread.depth;
  }
  // It is called for Outbox::Post. Returns false if the job must take the lock instead.
  bool TryAdd(std::uint64_t number) {
    if ((sharing_.LoadRelaxed() & kShared) != 0) return false;
    are_all_collected_ = false;
    first_ = count_++ == 0 ? number : std::min(first_, number);
    return true;
  }
  // Runs those that are still in the calling thread's outbox. Returns whether the batch has never
  // had other jobs, and so is finished. Any thread may call it.
  bool RunOwn(Engine& engine, ThreadState& thread) {
    if (group_.poster != &thread || !takes_back_ || group_.taken_back != 0) return false;
    if (count_ != 0) TakeBackEach(engine, thread);
    return count_ == 0 && sharing_.LoadRelaxed() == 0;
  }

  // --- Under the pool's lock. Whoever changes the batch there calls one of these first. ---

  void MarkKnown() {
    if (sharing_.LoadRelaxed() == 0) sharing_.Or<os::kRelaxed>(kKnown);
  }
  // The same, and it brings in the jobs that were posted. No more are after it.
  void Share(Engine& engine) REQUIRES(engine) {
    if (group_.poster != nullptr && (sharing_.LoadRelaxed() & kShared) == 0) StopPosting(engine);
  }

 private:
  enum Sharing : std::uint8_t {
    kKnown = 1,   // The batch may have changed under the lock, so a wait needs that.
    kShared = 2,  // No more of its jobs may be posted.
  };

  // Whoever posts a job after this has taken its stamp after this, and so sees the flag.
  JOBPOOL_NOINLINE void StopPosting(Engine& engine) REQUIRES(engine) {
    sharing_.Or<os::kRelaxed>(kKnown | kShared);
    const bool has_none =
        group_.poster == &engine.identity().CallingThread() && (count_ == 0 || are_all_collected_);
    if (!has_none && engine.leases().outboxes().HasNewPostsAndPublish()) {
      engine.leases().CollectAll();
    }
  }

  JOBPOOL_NOINLINE JOBPOOL_FLATTEN void TakeBackEach(Engine& engine, ThreadState& thread) {
    // One of the batch's known jobs may be what this is called from, and that is an error.
    if (sharing_.LoadRelaxed() != 0 && thread.depth != depth_at_birth_) return;
    while (count_ != 0) {
      Outbox* const outbox = OutboxToTakeFrom(engine, thread);
      if (outbox == nullptr) return;
      Ticket* ticket = nullptr;
      const std::uint64_t number = outbox->TakeBack(thread, group_, first_, ticket);
      if (number == Outbox::kNone) {
        are_all_collected_ = true;
        return;
      }
      first_ = number + 1;
      ++group_.taken_back;
      const auto run = [&] {
        if (RunTakenBack(engine, thread, *outbox, number, *ticket, [] {})) --count_;
      };
      RunThen(run, [this] { --group_.taken_back; });
    }
  }

  TicketGroup& group_;
  os::Atomic<std::uint8_t> sharing_;
  // Only the poster uses the rest.
  bool takes_back_ = false;
  bool are_all_collected_ = false;
  // How many of its posts it has not run and ended by itself, and a number that none is before.
  std::size_t count_ = 0;
  std::uint64_t first_ = 0;
  std::size_t depth_at_birth_ = 0;
};

}  // namespace jobpool::detail
