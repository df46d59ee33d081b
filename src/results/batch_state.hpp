// What is behind a Batch, and a Stream.
#pragma once

#include <jobpool/batch.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/detail/receipt.hpp>
#include <os/atomic.hpp>
#include <os/clock.hpp>

#include "base/cursor_list.hpp"
#include "base/list.hpp"
#include "base/ref.hpp"
#include "base/wait_list.hpp"
#include "engine/engine.hpp"
#include "engine/pending_push.hpp"
#include "engine/wait.hpp"
#include "results/batch_posts.hpp"
#include "results/batch_ticket.hpp"

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>

namespace jobpool::detail {

// The pool's lock guards it, and each public method takes that lock, unless BatchPosts makes that
// needless.
class BatchState final : public RefCounted, public TicketGroup {
 public:
  using Results = List<BatchTicket, AmongResults>;

  // The caller must call Finish in the end.
  static BatchState* Make(Target target, const BatchOptions& options, bool keeps_results);

  // These do what Batch's methods say.
  Status Queue(const Offer& offer);
  Status Queue(const Offer& offer, const PushOptions& options, Gate gate = kRateAndPause);
  void QueueComplete();
  Status WaitAll(os::Time deadline);
  void Cancel();
  Receipt Next();

  // The owner's last call. It waits for the jobs, and gives up the owner's reference.
  void Finish() noexcept;

  // The next three are for a stream, whose jobs have no results, and whose caller is the only
  // waiter.

  // Waits until `news` is raised, or returns false if no job is left to raise it. It is looked at
  // when a job begins or ends, and at a Nudge. A `patient` caller lets news wait a while, as long
  // as the workers have queued jobs to go on with.
  bool AwaitNews(const os::Flag& news, bool patient);
  void Nudge();
  bool HasFailed() const;

  Ticket* FirstQueued() const override;
  void NoteCollected() override;

 private:
  friend class BatchTicket;
  class BatchGoal;
  template <std::predicate Done>
  class Until;

  bool QueueQuickly(const Offer& offer, const PushOptions* options);
  bool TryQueue(const Offer& offer, const PushOptions* options, Acceptance acceptance);
  Status QueueSlowly(const Offer& offer, const PushOptions& options, Gate gate);
  Status WaitUnderLock(os::Time deadline);
  void FinishUnderLock() noexcept;
  Status AwaitWindow(PendingPush& push, const BatchTicket& ticket) REQUIRES(engine_);
  WaitResult AwaitFinish(os::Time deadline) REQUIRES(engine_);
  void RejectOwnJob() const REQUIRES(engine_);
  bool ResultIsReady() const REQUIRES(engine_);
  bool ReaderCanGoOn() const REQUIRES(engine_);
  BatchTicket& PopResult() REQUIRES(engine_);
  std::exception_ptr ReadFirstError() REQUIRES(engine_);
  void NoteMissedJob(Status reason) REQUIRES(engine_);
  bool WindowIsOpen(const BatchTicket& ticket) const REQUIRES(engine_);
  void NoteOwnJobPastWindow() REQUIRES(engine_);
  void CountFinished() REQUIRES(engine_);
  void Dispose() noexcept;

  // Call this after every change to the batch.
  void WakeWaiters() REQUIRES(engine_) {
    if (sleepers_ != 0) WakeThoseWhoCanGoOn();
  }
  void WakeThoseWhoCanGoOn() REQUIRES(engine_);

  // It is destroyed last, because the other fields may keep tickets.
  class Keeper {
   public:
    Keeper(Target target, std::size_t shard);
    ~Keeper();
    Keeper(const Keeper&) = delete;
    Keeper& operator=(const Keeper&) = delete;

    Target target() const { return target_; }

   private:
    const Target target_;
    const std::size_t shard_;
  };

  BatchState(Target target, const BatchOptions& options, bool keeps_results, ThreadState& thread);

  const Keeper target_;
  Engine& engine_;
  BatchPosts posts_{*this};
  const Order order_;
  const std::size_t window_;
  // These two are set before the batch is shared.
  bool cancel_on_error_ = false;
  bool report_incomplete_ = false;
  const bool keeps_results_;
  // It was not made by a plug-in's copy of the library, whose code may be unloaded before the pool.
  const bool is_of_pools_copy_;

  bool complete_ GUARDED_BY(engine_) = false;
  bool has_failed_ GUARDED_BY(engine_) = false;
  // The Batch is being destroyed.
  bool finishing_ GUARDED_BY(engine_) = false;
  // Its destructor could not wait, so the last job to end disposes of this object.
  bool orphaned_ GUARDED_BY(engine_) = false;
  // What WaitAll returns: why a job first did not run.
  Status first_miss_ GUARDED_BY(engine_) = Status::kOk;
  // The exceptions that WaitAll has yet to throw, oldest first. A batch with no results keeps one.
  std::exception_ptr first_error_ GUARDED_BY(engine_);
  List<BatchTicket, ByStage> unread_failures_ GUARDED_BY(engine_);

  // There is a list for each thing that a thread may wait for, so that one event wakes one thread.
  WaitList finish_waiters_ GUARDED_BY(engine_);
  WaitList readers_ GUARDED_BY(engine_);
  // A thread in the first of these may go on to wait for room in the pool, and stays first
  // meanwhile. Pushes from inside must never wait for that, so they have a list of their own.
  WaitList window_waiters_ GUARDED_BY(engine_);
  WaitList inside_window_waiters_ GUARDED_BY(engine_);
  // Those of the above that can run a queued job while they wait.
  WaitList job_runners_ GUARDED_BY(engine_);
  // Those of the above that must look at what each held job waits for.
  WaitList searchers_ GUARDED_BY(engine_);
  // Calls of Queue that wait for anything. Closing the batch refuses them.
  WaitList pushers_ GUARDED_BY(engine_);
  // The batch's own jobs pass the window, and so could keep it full for ever. One waiting pusher
  // passes it too each time that as many jobs have ended as it held.
  Turnover turnover_ GUARDED_BY(engine_);
  bool one_may_pass_window_ GUARDED_BY(engine_) = false;
  // A reader is not woken while more jobs than this are queued. Only a stream lowers it.
  std::size_t reader_threshold_ GUARDED_BY(engine_) = SIZE_MAX;
  const os::Flag* news_ GUARDED_BY(engine_) = nullptr;

  // What the last wait found out about the jobs' inputs, so that a thread which waits for each
  // result in turn need not look at them all each time.
  DependenciesPtr dependencies_ GUARDED_BY(engine_);

  // Each queued job is on one of these four lists. A delayed one waits for nothing but its time.
  List<BatchTicket, ByStage> delayed_ GUARDED_BY(engine_);
  CursorList<BatchTicket, ByStage> behind_keys_ GUARDED_BY(engine_);
  CursorList<BatchTicket, ByStage> suspended_ GUARDED_BY(engine_);
  // Each job writes to the rest, so it is kept together.
  List<BatchTicket, ByStage> ready_ GUARDED_BY(engine_);
  // The batch is the reader of each. In input order a job joins when it is accepted, and otherwise
  // when it ends.
  Results results_ GUARDED_BY(engine_);
  std::size_t queued_count_ GUARDED_BY(engine_) = 0;
  // Jobs that are accepted, or certain to be, and have not ended.
  std::size_t unfinished_ GUARDED_BY(engine_) = 0;
  // How many times that has fallen to zero.
  std::uint32_t finishes_ GUARDED_BY(engine_) = 0;
  std::uint64_t next_index_ GUARDED_BY(engine_) = 0;
  // The threads that are on any of the lists.
  std::uint32_t sleepers_ GUARDED_BY(engine_) = 0;
  // Each job takes a number from this as it ends, if the results go in that order.
  os::Atomic<std::uint32_t> ends_;
};

inline BatchTicket::BatchTicket(Engine& engine, const JobType& type, BatchState& batch) noexcept
    : ResultTicket(engine, type, &batch), batch_(batch) {}

}  // namespace jobpool::detail
