// A pool or a lane as an executor for standalone Asio.
#pragma once

#include <jobpool/detail/needs.hpp>

#include <asio/execution/blocking.hpp>
#include <asio/execution/context.hpp>
#include <asio/execution/outstanding_work.hpp>
#include <asio/execution_context.hpp>
#include <jobpool/detail/adapter_sync.hpp>
#include <jobpool/detail/asio_work.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/job.hpp>
#include <jobpool/pool.hpp>
#include <jobpool/where.hpp>
#include <type_traits>
#include <utility>

// Without this macro Asio takes no locks, and Asio 1.22 does not notice that MinGW has threads. It
// is too late to define it here: every file of the program must agree.
#if !defined(ASIO_HAS_THREADS)
#error "jobpool needs Asio's locks, so compile every file with -DASIO_HAS_THREADS"
#endif

namespace jobpool {

// An Asio executor that runs each handler as a job of a pool or a lane. It works with asio::post,
// strands, any_io_executor and co_spawn. It may outlive the pool, which then counts as closed.
//
//   const auto strand = asio::make_strand(AsioExecutor(pool));
//
// Asio has no way to hear "full": blocking would stall an event loop, and refusing would stop a
// strand for good. So handlers pass the queue's bound, and are counted in `overflowed`.
//
// A handler that a closed pool refuses, or that a pool drops, is destroyed without being run, as by
// a destroyed io_context. A strand that loses one never runs another, even after a Reboot. Release
// waits for the handlers that are posted and those that they post, but not for pending I/O.
class AsioExecutor {
 public:
  // Strands, timers and sockets made on this executor belong to one context for the whole process,
  // which is never destroyed. Asio starts one thread for it when I/O first needs one. After POSIX's
  // fork, the child gets a new context. The child must not use the strands, timers and sockets that
  // it inherits.
  explicit AsioExecutor(Where where) : pool_(where), context_(&SharedContext()) {}

  // Strands, timers and sockets made on this executor belong to `context`, which must outlive them
  // and the handlers in the pool. Destroying it destroys the handlers that are still held by its
  // strands and its pending I/O.
  //
  // An io_context's `run` goes on while a handler is in the pool, since that may start more I/O. So
  // does a thread_pool's `join`, and a handler must not call `run` itself. A work guard on this
  // executor, or a spawned coroutine, keeps `run` going too, unless the pool has refused or dropped
  // one of the context's handlers: a stopped strand would hold its guards for ever. A handler that
  // is bound to an executor with no context does not.
  //
  // Work that ends outside `run` leaves one empty handler in the context, which `run` and `poll`
  // count. Workers call into the context, so do not use ASIO_CONCURRENCY_HINT_UNSAFE.
  AsioExecutor(Where where, asio::execution_context& context)
      : pool_(where), context_(&context), work_(detail::AsioWork::Of(context)) {}

  // Pushes the handler, and never blocks. It does not throw for a closed pool, because a strand
  // calls this from a destructor.
  template <Job F>
  void execute(F&& handler) const {
    if (work_.ledger() == nullptr) {
      pool_.PushPastBound(std::forward<F>(handler));
    } else {
      pool_.PushPastBound(
          detail::CountedHandler<std::decay_t<F>>(work_.ledger(), std::forward<F>(handler)));
    }
  }

  // A tracked executor, such as a work guard's, keeps `run` going for as long as it exists.
  AsioExecutor require(asio::execution::outstanding_work_t::tracked_t) const noexcept {
    return {*this, true};
  }
  // Returns a copy that does not keep `run` going.
  AsioExecutor require(asio::execution::outstanding_work_t::untracked_t) const noexcept {
    return {*this, false};
  }

  // Says whether this executor is tracked.
  asio::execution::outstanding_work_t query(asio::execution::outstanding_work_t) const noexcept {
    if (work_.tracked()) return asio::execution::outstanding_work_t::tracked_t();
    return asio::execution::outstanding_work_t::untracked_t();
  }

  // Returns the context that owns the strands, timers and sockets made on this executor.
  asio::execution_context& query(asio::execution::context_t) const noexcept { return *context_; }

  // Says that `execute` never waits for the handler.
  static constexpr asio::execution::blocking_t query(asio::execution::blocking_t) noexcept {
    return asio::execution::blocking_t::never_t();
  }

  // Executors are equal if they push to the same place and have the same context.
  bool operator==(const AsioExecutor& other) const noexcept {
    return pool_ == other.pool_ && context_ == other.context_;
  }

 private:
  AsioExecutor(const AsioExecutor& other, bool tracked) noexcept
      : pool_(other.pool_), context_(other.context_), work_(other.work_.ledger(), tracked) {}

  // It is not destroyed at exit, when a global pool may still be running its strands. A forked
  // child cannot use its parent's, whose thread it lacks and whose descriptors it shares.
  static asio::execution_context& SharedContext() {
    static constinit detail::PerProcess shared;
    return shared.Get<asio::execution_context>();
  }

  detail::PoolHandle pool_;
  asio::execution_context* context_;
  detail::AsioWorkGuard work_;
};

}  // namespace jobpool
