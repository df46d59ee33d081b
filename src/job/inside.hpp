// Tells whether a thread is inside a pool: it is one of the pool's threads, or it is running one of
// the pool's jobs, destructors, hooks or stop callbacks. Such a thread must never block until the
// pool makes progress, because it may be what the pool is waiting for (P7).
#pragma once

#include "base/list.hpp"
#include "job/thread_state.hpp"
#include "job/ticket.hpp"

namespace jobpool::detail {

// A scope in which the calling thread runs user code for a pool. Scopes nest, because a job may
// cancel another or run one that it waits for. They can be a million deep, so no question here
// walks through them all.
class Inside : public Link<> {
 public:
  // With a `ticket`, the scope runs or drops that job, and must begin and end under the lock.
  // That is not needed for a job that is the only one on its thread's stack.
  explicit Inside(const PoolIdentity& pool, const Ticket* ticket = nullptr)
      : Inside(pool, pool.CallingThread(), ticket) {}
  // Nor is it for one that is kUnlisted, of which the group must be told in another way.
  enum Listing { kListed, kUnlisted };
  Inside(const PoolIdentity& pool, ThreadState& thread, const Ticket* ticket,
         Listing listing = kListed);
  ~Inside();
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

  ThreadState& thread() const { return thread_; }
  // For a scope that began with no ticket, and runs one job after another at the bottom of the
  // stack.
  void SwitchTo(const Ticket* ticket) { thread_.outermost_job = ticket_ = ticket; }

  // The ticket of the nearest scope of `pool`, from `scope` outwards. Either may be null.
  static const Ticket* TicketIn(const PoolIdentity& pool, const Inside* scope);

  static bool Of(const PoolIdentity& pool) { return Of(pool, pool.CallingThread()); }
  // These three take the calling thread's state, as that pool knows it.
  static bool Of(const PoolIdentity& pool, const ThreadState& thread) {
    return thread.pool == &pool || Nearest(pool, thread.innermost) != nullptr;
  }
  // The pool for which the thread is running code, or null.
  static const PoolIdentity* InnermostPool(const ThreadState& thread) {
    return thread.innermost != nullptr ? &thread.innermost->pool_ : thread.pool;
  }
  static bool OfAnyPool(const ThreadState& thread) {
    return thread.pool != nullptr || thread.innermost != nullptr || ThisThread().pool != nullptr;
  }

  // Whether one of the group's jobs is on the calling thread's stack. It needs the lock.
  static bool OfGroup(const PoolIdentity& pool, const TicketGroup& group);

 private:
  static const Inside* Nearest(const PoolIdentity& pool, const Inside* scope) {
    while (scope != nullptr && &scope->pool_ != &pool) scope = scope->other_pool_;
    return scope;
  }

  const PoolIdentity& pool_;
  const Ticket* ticket_;
  ThreadState& thread_;
  Inside* const outer_;
  // The nearest enclosing scope that is of another pool.
  const Inside* const other_pool_;
  bool is_outermost_job_ = false;
  bool is_listed_ = false;
};

// Most jobs are the only one on their thread's stack, and the thread alone records those. A job
// that runs on top of another is listed in its group, which has few such at a time.
inline Inside::Inside(const PoolIdentity& pool, ThreadState& thread, const Ticket* ticket,
                      Listing listing)
    : pool_(pool),
      ticket_(ticket),
      thread_(thread),
      outer_(thread_.innermost),
      other_pool_(outer_ != nullptr && &outer_->pool_ == &pool ? outer_->other_pool_ : outer_) {
  thread_.innermost = this;
  ++thread_.depth;
  if (ticket == nullptr) return;
  if (thread_.outermost_job == nullptr) {
    thread_.outermost_job = ticket;
    is_outermost_job_ = true;
  } else if (listing == kListed && ticket->group() != nullptr) {
    is_listed_ = true;
    ticket->group()->nested.PushBack(*this);
  }
}

inline Inside::~Inside() {
  thread_.innermost = outer_;
  --thread_.depth;
  if (is_outermost_job_) thread_.outermost_job = nullptr;
  if (is_listed_) ticket_->group()->nested.Remove(*this);
}

inline const Ticket* Inside::TicketIn(const PoolIdentity& pool, const Inside* scope) {
  scope = Nearest(pool, scope);
  return scope != nullptr ? scope->ticket_ : nullptr;
}

inline bool Inside::OfGroup(const PoolIdentity& pool, const TicketGroup& group) {
  const ThreadState& thread = pool.CallingThread();
  if (thread.outermost_job == nullptr) return false;
  if (thread.outermost_job->group() == &group) return true;
  if (group.poster == &thread && group.taken_back != 0) return true;
  const Inside* scope = group.nested.Front();
  while (scope != nullptr && &scope->thread_ != &thread) scope = List<Inside>::After(*scope);
  return scope != nullptr;
}

}  // namespace jobpool::detail
