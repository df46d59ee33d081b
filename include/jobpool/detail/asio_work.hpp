// Makes what is in a pool count as outstanding work of an Asio context. Without this, an
// io_context's `run` would return as soon as it had passed its last completion to the pool.
#pragma once

#include <asio/execution_context.hpp>
#include <asio/io_context.hpp>
#include <jobpool/detail/adapter_sync.hpp>
#include <jobpool/job.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

namespace jobpool::detail {

// The ledger of one context's handlers and guards. While it has any, it holds one unit of the
// context's work. It may outlive the context, because a handler may let its owner destroy that.
//
// It uses the scheduler inside the context, since Asio's public calls cannot reach the work count
// through an execution_context&. It is also an operation of that scheduler, which does nothing.
class AsioWork : asio::detail::operation {
 public:
  using Scheduler = asio::detail::io_context_impl;

  // The context's ledger, or null if the context has no loop to keep running.
  static std::shared_ptr<AsioWork> Of(asio::execution_context& context) {
    if (!asio::has_service<Scheduler>(context)) return nullptr;
    return asio::use_service<Service>(context).work;
  }

  explicit AsioWork(Scheduler& scheduler)
      : asio::detail::operation(&Complete), scheduler_(&scheduler) {}

  void AddGuard() noexcept {
    Update([this] { ++guards_; });
  }
  void RemoveGuard() noexcept {
    Update([this] { --guards_; });
  }
  void AddHandler() noexcept {
    Update([this] { ++handlers_; });
  }
  void RemoveHandler(bool ran) noexcept {
    Update([this, ran] {
      --handlers_;
      lost_a_handler_ = lost_a_handler_ || !ran;
    });
  }

 private:
  // Keeps the ledger in its context. Being younger than the scheduler, it is shut down first.
  struct Service : asio::detail::execution_context_service_base<Service> {
    explicit Service(asio::execution_context& context)
        : execution_context_service_base(context),
          work(std::make_shared<AsioWork>(asio::use_service<Scheduler>(context))) {}

    void shutdown() override {
      const std::lock_guard lock(work->lock_);
      work->scheduler_ = nullptr;
    }

    std::shared_ptr<AsioWork> work;
  };

  void Update(std::invocable auto change) noexcept {
    const std::lock_guard lock(lock_);
    change();
    if (scheduler_ == nullptr) return;
    // A lost handler can wedge a strand, whose coroutines then keep their guards for ever.
    const bool busy = handlers_ != 0 || (guards_ != 0 && !lost_a_handler_);
    seen_running_ = seen_running_ || scheduler_->can_dispatch();
    if (busy && !holding_) scheduler_->work_started();
    if (!busy && holding_) LetGo();
    holding_ = busy;
    seen_running_ = seen_running_ && busy;
  }

  // A context stops when its work reaches zero, and then a `run` that has yet to be called would do
  // nothing. So unless `run` is under way, the empty operation stands in for the work until it is.
  void LetGo() {
    if (!seen_running_ && !std::exchange(posted_, true)) {
      scheduler_->post_immediate_completion(this, false);
    }
    scheduler_->work_finished();
  }

  static void Complete(void* /*scheduler*/, asio::detail::operation* self,
                       const asio::error_code& /*error*/, std::size_t /*bytes*/) {
    auto& work = *static_cast<AsioWork*>(self);
    const std::lock_guard lock(work.lock_);
    work.posted_ = false;
  }

  AdapterLock lock_;      // Guards all that follows.
  Scheduler* scheduler_;  // Null once the context is being destroyed.
  std::size_t handlers_ = 0;
  std::size_t guards_ = 0;
  bool lost_a_handler_ = false;
  bool holding_ = false;
  bool seen_running_ = false;  // The context's own loop has called since the work was taken.
  bool posted_ = false;        // The empty operation is in the scheduler's queue.
};

// An executor's reference to a ledger, which may be null. A tracked one counts as a guard.
class AsioWorkGuard {
 public:
  AsioWorkGuard() = default;
  explicit AsioWorkGuard(std::shared_ptr<AsioWork> ledger, bool tracked = false) noexcept
      : ledger_(std::move(ledger)), tracked_(tracked) {
    if (tracked_ && ledger_ != nullptr) ledger_->AddGuard();
  }
  AsioWorkGuard(const AsioWorkGuard& other) noexcept
      : AsioWorkGuard(other.ledger_, other.tracked_) {}
  // The source keeps the ledger, so that an executor that was moved from still works.
  AsioWorkGuard(AsioWorkGuard&& other) noexcept
      : ledger_(other.ledger_),  // NOLINT(performance-move-constructor-init)
        tracked_(std::exchange(other.tracked_, false)) {}
  AsioWorkGuard& operator=(AsioWorkGuard other) noexcept {
    std::swap(ledger_, other.ledger_);
    std::swap(tracked_, other.tracked_);
    return *this;
  }
  ~AsioWorkGuard() {
    if (tracked_ && ledger_ != nullptr) ledger_->RemoveGuard();
  }

  const std::shared_ptr<AsioWork>& ledger() const { return ledger_; }
  bool tracked() const { return tracked_; }

 private:
  std::shared_ptr<AsioWork> ledger_;
  bool tracked_ = false;
};

// A job that behaves as `F` does, and is in a ledger until `F` has been destroyed.
template <Job F>
class CountedHandler {
 public:
  template <class Source>
  CountedHandler(std::shared_ptr<AsioWork> ledger, Source&& handler)
      : entry_(std::move(ledger)), handler_(std::forward<Source>(handler)) {}

  template <class... Token>
  requires std::invocable<F, Token...>
  void operator()(Token&&... token) {
    entry_.ran = true;
    static_cast<void>(std::invoke(std::move(handler_), std::forward<Token>(token)...));
  }

  void OnDropped(Status why) noexcept requires HearsOfDrops<F> { handler_.OnDropped(why); }

 private:
  struct Entry {
    explicit Entry(std::shared_ptr<AsioWork> work) : ledger(std::move(work)) {
      ledger->AddHandler();
    }
    Entry(Entry&&) noexcept = default;
    ~Entry() {
      if (ledger != nullptr) ledger->RemoveHandler(ran);
    }

    std::shared_ptr<AsioWork> ledger;
    bool ran = false;
  };

  Entry entry_;  // It comes first so that it is destroyed last.
  F handler_;
};

}  // namespace jobpool::detail
