#include "results/batch_state.hpp"

#include <os/compiler.hpp>

#include "engine/cancel.hpp"
#include "engine/engine_lock.hpp"
#include "engine/quick_push.hpp"
#include "job/inside.hpp"
#include "policy/tuning.hpp"
#include "results/batch_goal.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace jobpool::detail {

BatchState::Keeper::Keeper(Target target, std::size_t shard) : target_(target), shard_(shard) {
  target_.engine->sharded_refs().Add(shard_);
  if (target_.lane != nullptr) target_.lane->AddRef();
}

BatchState::Keeper::~Keeper() {
  if (target_.lane != nullptr) target_.lane->DropRef();
  target_.engine->sharded_refs().Drop(shard_);
}

BatchState* BatchState::Make(Target target, const BatchOptions& options, bool keeps_results) {
  ThreadState& thread = target.engine->identity().CallingThread();
  const bool posts = options.window == kUnlimited && !os::CanStop(options.stop);
  const bool takes_back = posts && thread.pool == &target.engine->identity() &&
                          thread.worker != nullptr && target.lane == nullptr && !keeps_results;
  auto* batch =
      takes_back ? static_cast<BatchState*>(thread.worker->spare_batches.Take()) : nullptr;
  if (batch == nullptr) batch = new BatchState(target, options, keeps_results, thread);
  batch->cancel_on_error_ = options.cancel_on_error;
  batch->report_incomplete_ = options.report_incomplete;
  if (posts) batch->posts_.Allow(thread, takes_back);
  return batch;
}

JOBPOOL_NOINLINE BatchState::BatchState(Target target, const BatchOptions& options,
                                        bool keeps_results, ThreadState& thread)
    : target_(target, target.engine->ShardOf(thread)),
      engine_(*target.engine),
      order_(options.order),
      window_(options.window),
      keeps_results_(keeps_results),
      is_of_pools_copy_(&thread == &ThisThread()) {
  CheckAtLeastOne("window", window_);
  if (os::CanStop(options.stop)) {
    const auto cancel = [](void* batch) { static_cast<BatchState*>(batch)->Cancel(); };
    on_stop.emplace(options.stop, cancel, this);
  }
}

void BatchState::NoteCollected() {
  engine_.AssertHeld();
  posts_.MarkKnown();
  ++unfinished_;
}

JOBPOOL_FLATTEN bool BatchState::QueueQuickly(const Offer& offer, const PushOptions* options) {
  const auto push = [](Acceptance acceptance, BatchState* batch, const Offer* job,
                       const PushOptions* given) {
    return batch->TryQueue(*job, given, acceptance);
  };
  return TryPush(target_.target(), push, this, &offer, options);
}

bool BatchState::TryQueue(const Offer& offer, const PushOptions* options,
                          Acceptance acceptance) NO_THREAD_SAFETY_ANALYSIS {
  const bool would_wait_for_ever = options == nullptr || options->wait.IsNever();
  QuickPush<BatchTicket> push(target_.target(), offer, options, acceptance, *this);
  const auto may_post = [this](std::uint64_t number) { return posts_.TryAdd(number); };
  const auto accepts = [this]() NO_THREAD_SAFETY_ANALYSIS {
    if (complete_ || cancelled || unfinished_ >= window_) return false;
    posts_.MarkKnown();
    ++unfinished_;
    return true;
  };
  return (poster == &push.thread() && push.TryPost(would_wait_for_ever, this, may_post)) ||
         push.TryAccept(would_wait_for_ever, accepts);
}

void BatchState::WakeThoseWhoCanGoOn() {
  if (unfinished_ == 0) finish_waiters_.WakeAll(engine_.effects());
  if (!readers_.Empty() && ReaderCanGoOn()) readers_.WakeFirst(engine_.effects());
  if (!ready_.Empty()) job_runners_.WakeFirst(engine_.effects());
  if (unfinished_ < window_ || one_may_pass_window_) {
    window_waiters_.WakeFirst(engine_.effects());
    inside_window_waiters_.WakeFirst(engine_.effects());
  }
}

Status BatchState::Queue(const Offer& offer) {
  if (SuitsQuickPush(offer) && QueueQuickly(offer, nullptr)) return Status::kOk;
  return QueueSlowly(offer, kNoOptions.options, kRateAndPause);
}

Status BatchState::Queue(const Offer& offer, const PushOptions& options, Gate gate) {
  const bool suits = gate == kRateAndPause && SuitsQuickPush(offer) && SuitsQuickPush(options);
  return suits && QueueQuickly(offer, &options) ? Status::kOk : QueueSlowly(offer, options, gate);
}

JOBPOOL_NOINLINE Status BatchState::QueueSlowly(const Offer& offer, const PushOptions& options,
                                                Gate gate) {
  Ref<BatchState> keep;
  PendingPush push(target_.target(), options, WhenFull::kWait);
  if (gate != kRateAndPause) push.ExemptFromRate();
  BatchTicket& ticket = push.MakeTicket<BatchTicket>(*offer.type, *this);
  push.ListenForStop();

  const EngineLock lock(engine_);
  if (lock.InForkedChild()) return Status::kClosed;
  posts_.MarkKnown();
  if (offer.type->takes_token && !os::CanStop(stop.token())) stop = os::StopSource::Make();
  ticket.from_own_job_ = Inside::OfGroup(engine_.identity(), *this);
  Status status = Status::kOk;
  if ((unfinished_ < window_ || ticket.from_own_job_) && !push.MustWaitForRoom()) {
    status = push.Refusal();
    if (status == Status::kOk && unfinished_++ >= window_) NoteOwnJobPastWindow();
  } else {
    keep = Ref<BatchState>(*this);  // Cancel ends the wait, and the Batch may then be destroyed.
    status = AwaitWindow(push, ticket);
  }
  if (status != Status::kOk) {
    if (report_incomplete_) NoteMissedJob(status);
    return push.Refuse(status);
  }
  try {
    push.Accept(offer);
  } catch (...) {
    CountFinished();
    // The Batch may have been destroyed while the job was being copied, and left this to its last
    // job.
    if (orphaned_ && unfinished_ == 0) {
      if (keep.get() == nullptr) keep = Ref<BatchState>(*this);
      const EngineUnlock unlocked(engine_);
      Dispose();
    }
    throw;
  }
  return Status::kOk;
}

// Takes a place in the window and room in the pool, both at once. Neither is held while waiting for
// the other, because the wait could be for a worker that needs it.
Status BatchState::AwaitWindow(PendingPush& push, const BatchTicket& ticket) {
  const bool unbounded = push.Unbounded();
  Sleeper& sleeper = push.BeginWaiting();
  const WaitList::Entry until_batch_closes(sleeper, pushers_);
  const WaitList::Entry until_pool_closes(sleeper, engine_.lifecycle().close_waiters());

  if (window_waiters_.Empty() && inside_window_waiters_.Empty()) {
    turnover_.Begin(next_index_ - std::min<std::uint64_t>(next_index_, unfinished_), unfinished_);
    one_may_pass_window_ = false;
  }
  const auto decided = [&]() REQUIRES(engine_) {
    return WindowIsOpen(ticket) || push.Refusal() != Status::kOk;
  };
  Until goal(*this, unbounded ? inside_window_waiters_ : window_waiters_, sleeper, decided);
  // The jobs in the window may depend on this thread's own pool, even if that is another one.
  const bool may_help = push.WaitUntil() == os::kNever
                            ? Inside::OfAnyPool(engine_.identity().CallingThread())
                            : unbounded;
  while (goal.Wait(push.WaitUntil(), may_help).OrThrow()) {
    if (const Status status = push.FindRoom(); status != Status::kOk) return status;
    if (WindowIsOpen(ticket)) {
      if (!ticket.from_own_job_) one_may_pass_window_ = false;
      if (unfinished_++ >= window_ && ticket.from_own_job_) NoteOwnJobPastWindow();
      return Status::kOk;
    }
  }
  return push.TimedOut();
}

bool BatchState::WindowIsOpen(const BatchTicket& ticket) const {
  return unfinished_ < window_ || ticket.from_own_job_ || one_may_pass_window_;
}

void BatchState::NoteOwnJobPastWindow() {
  const std::uint64_t ended =
      next_index_ + 1 - std::min<std::uint64_t>(next_index_ + 1, unfinished_);
  if ((window_waiters_.Empty() && inside_window_waiters_.Empty()) || !turnover_.IsOver(ended))
    return;
  turnover_.Begin(ended, unfinished_);
  one_may_pass_window_ = true;
}

void BatchState::CountFinished() {
  if (--unfinished_ == 0) ++finishes_;
  WakeWaiters();
}

void BatchState::QueueComplete() {
  const EngineLock lock(engine_);
  if (lock.InForkedChild()) return;
  posts_.Share(engine_);
  complete_ = true;
  pushers_.WakeAll(engine_.effects());
  WakeWaiters();
}

void BatchState::Cancel() {
  const Ref<BatchState> keep(*this);  // Ending the last job lets the owner destroy the Batch.
  const EngineLock lock(engine_);
  if (lock.InForkedChild()) return;
  posts_.Share(engine_);
  complete_ = true;
  if (report_incomplete_) NoteMissedJob(Status::kCancelled);
  pushers_.WakeAll(engine_.effects());
  WakeWaiters();
  CancelGroup(engine_, *this);
}

Ticket* BatchState::FirstQueued() const {
  engine_.AssertHeld();
  if (!behind_keys_.Empty()) return behind_keys_.Front();
  return delayed_.Empty() ? ready_.Front() : delayed_.Front();
}

void BatchState::NoteMissedJob(Status reason) {
  if (first_miss_ == Status::kOk) first_miss_ = reason;
}

void BatchState::RejectOwnJob() const {
  if (Inside::OfGroup(engine_.identity(), *this)) {
    throw std::logic_error("jobpool: a job waits for its own batch");
  }
}

// Another thread may queue more before this one has woken, so the moment itself is noted too.
WaitResult BatchState::AwaitFinish(os::Time deadline) {
  if (unfinished_ == 0) return {true};
  Sleeper sleeper;
  const auto finished = [this, before = finishes_]()
                            REQUIRES(engine_) { return finishes_ != before; };
  return Until(*this, finish_waiters_, sleeper, finished).Wait(deadline, deadline == os::kNever);
}

Status BatchState::WaitAll(os::Time deadline) {
  const bool is_done =
      deadline == os::kNever && posts_.RunOwn(engine_, engine_.identity().CallingThread());
  return is_done && !engine_.InForkedChild() ? Status::kOk : WaitUnderLock(deadline);
}

JOBPOOL_NOINLINE Status BatchState::WaitUnderLock(os::Time deadline) {
  const EngineLock lock(engine_);
  if (lock.InForkedChild()) return Status::kClosed;
  posts_.Share(engine_);
  RejectOwnJob();
  if (!AwaitFinish(deadline).OrThrow()) return Status::kTimeout;
  dependencies_ = nullptr;
  if (std::exception_ptr error = ReadFirstError()) std::rethrow_exception(std::move(error));
  return first_miss_;
}

std::exception_ptr BatchState::ReadFirstError() {
  BatchTicket* first = unread_failures_.PopFront();
  if (first == nullptr) return std::exchange(first_error_, nullptr);
  first->among_failures_ = false;
  return first->ReadError();
}

bool BatchState::HasFailed() const {
  const EngineLock lock(engine_);
  return !lock.InForkedChild() && has_failed_;
}

bool BatchState::ResultIsReady() const {
  return !results_.Empty() && results_.Front()->stage() == Ticket::Stage::kEnded;
}

bool BatchState::ReaderCanGoOn() const {
  if (news_ != nullptr)
    return news_->LoadRelaxed() ? queued_count_ <= reader_threshold_ : unfinished_ == 0;
  return ResultIsReady() || (complete_ && unfinished_ == 0);
}

// The result's exception, if any, is then for its new reader and no longer for WaitAll.
BatchTicket& BatchState::PopResult() {
  BatchTicket& ticket = *results_.PopFront();
  if (std::exchange(ticket.among_failures_, false)) unread_failures_.Remove(ticket);
  return ticket;
}

Receipt BatchState::Next() {
  const EngineLock lock(engine_);
  if (lock.InForkedChild()) return {};
  posts_.Share(engine_);
  RejectOwnJob();
  engine_.backlog().lineup().CatchUp();
  if (unfinished_ == 0) dependencies_ = nullptr;
  Sleeper sleeper;
  Until goal(*this, readers_, sleeper, [this]() REQUIRES(engine_) { return ReaderCanGoOn(); });
  if (!goal.Reached()) goal.Wait(os::kNever, true).OrThrow();
  return results_.Empty() ? Receipt() : Receipt(&PopResult());
}

// A patient caller is woken once for much news. It must be back with more jobs before the queued
// ones run out.
bool BatchState::AwaitNews(const os::Flag& news, bool patient) {
  const EngineLock lock(engine_);
  if (lock.InForkedChild()) return false;
  posts_.Share(engine_);
  if (news.LoadRelaxed()) return true;
  news_ = &news;
  Sleeper sleeper;
  Until goal(*this, readers_, sleeper, [this]() REQUIRES(engine_) { return ReaderCanGoOn(); });
  if (patient) reader_threshold_ = queued_count_ / 2;
  if (!patient || !goal.Wait(os::Now() + tuning::kResultPatience, true).OrThrow()) {
    reader_threshold_ = SIZE_MAX;
    goal.Wait(os::kNever, true).OrThrow();
  }
  // A job may have lowered the flag again, since that does not take this lock.
  return unfinished_ != 0 || news.LoadRelaxed();
}

void BatchState::Nudge() {
  const EngineLock lock(engine_);
  if (!lock.InForkedChild()) WakeWaiters();
}

void BatchState::Finish() noexcept {
  ThreadState& thread = engine_.identity().CallingThread();
  if (!posts_.RunOwn(engine_, thread)) return FinishUnderLock();
  auto self = Ref<RefCounted>::Adopt(this);
  if (is_of_pools_copy_ && thread.pool == &engine_.identity() && thread.worker != nullptr) {
    thread.worker->spare_batches.Give(std::move(self));
  }
}

// It cannot wait for the job that it is called from, nor for one that needs that job to end. Jobs
// of the second kind are cancelled, since they may use what the caller is about to destroy.
JOBPOOL_NOINLINE void BatchState::FinishUnderLock() noexcept {
  Cycle cycle = Cycle::kNone;
  Ref<Engine> keep;
  bool orphaned = false;
  {
    const EngineLock lock(engine_);
    if (lock.InForkedChild()) return;
    posts_.Share(engine_);
    finishing_ = true;
    dependencies_ = nullptr;
    orphaned = Inside::OfGroup(engine_.identity(), *this);
    while (!orphaned && unfinished_ != 0) {
      const Cycle found = AwaitFinish(os::kNever).cycle;
      if (found == Cycle::kNone) continue;
      orphaned = std::exchange(cycle, found) != Cycle::kNone && unfinished_ != 0;
      keep = Ref<Engine>(engine_);
      if (!orphaned) CancelGroup(engine_, *this);
    }
    // The last job will have user code to run, and so must end under the lock.
    if (orphaned) {
      engine_.backlog().lineup().RecallAll();
      orphaned = unfinished_ != 0;
      end_watch.AwaitAll(engine_.effects());
    }
    orphaned_ = orphaned;
  }
  if (cycle != Cycle::kNone) keep->Report(CycleError(cycle));
  if (!orphaned) Dispose();
}

// No job is left and the Batch is gone, so no other thread can reach the results.
void BatchState::Dispose() noexcept NO_THREAD_SAFETY_ANALYSIS {
  on_stop.reset();
  Results unread = std::exchange(results_, {});
  while (BatchTicket* ticket = unread.PopFront()) ticket->DropReader();
  if (first_error_ != nullptr) engine_.Report(std::exchange(first_error_, nullptr));
  DropRef();
}

}  // namespace jobpool::detail
