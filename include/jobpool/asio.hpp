// A pool as an executor for standalone Asio.
#pragma once

#include <asio/execution/blocking.hpp>
#include <asio/execution/context.hpp>
#include <asio/execution_context.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/job.hpp>
#include <jobpool/pool.hpp>
#include <utility>

namespace jobpool {

// Runs each handler as a job. Works with asio::post, strands, any_io_executor and co_spawn. It
// may outlive the pool, which then counts as closed.
//
// Asio cannot be told "full": to block would stall an event loop, and to refuse would wedge a
// strand. So handlers pass the queue's bound, and are counted in `overflowed`.
//
// A handler that a closed pool refuses, or that a pool drops, is destroyed without being run, as by
// a destroyed io_context. A strand that loses one never runs another, even after a Reboot. Release
// waits for the handlers that are posted and those that they post, but not for pending I/O.
class AsioExecutor {
 public:
  // Strands, timers and sockets made on this executor belong to one context for the whole process,
  // which is never destroyed. Asio starts one thread for it when I/O first needs one.
  explicit AsioExecutor(Pool& pool) : AsioExecutor(pool, SharedContext()) {}

  // They belong to `context` instead, which must outlive them and the handlers in the pool.
  // Destroying it destroys the handlers that are still held by its strands and its pending I/O.
  AsioExecutor(Pool& pool, asio::execution_context& context) noexcept
      : pool_(pool), context_(&context) {}

  // A closed pool is no exception, because a strand calls this from a destructor.
  template <Job F>
  void execute(F&& handler) const {
    pool_.PushPastBound(std::forward<F>(handler));
  }

  asio::execution_context& query(asio::execution::context_t) const noexcept { return *context_; }

  static constexpr asio::execution::blocking_t query(asio::execution::blocking_t) noexcept {
    return asio::execution::blocking_t::never_t();
  }

  bool operator==(const AsioExecutor&) const noexcept = default;

 private:
  // Not destroyed at exit, when a global pool may still be running its strands.
  static asio::execution_context& SharedContext() {
    static auto* const context = new asio::execution_context;
    return *context;
  }

  detail::PoolHandle pool_;
  asio::execution_context* context_;
};

}  // namespace jobpool
