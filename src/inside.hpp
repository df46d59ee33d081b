// Tells whether a thread is inside a pool: running one of its jobs, destructors, hooks or stop
// callbacks. Such a thread must never wait for the pool (P7).
#pragma once

#include <os/thread.hpp>

#include "ticket.hpp"

#include <concepts>
#include <cstddef>
#include <optional>

namespace jobpool::detail {

struct Core;

// A frame on the thread's stack of pools. They nest: a job of one pool may cancel another, or run a
// job that it waits for.
class Inside {
 public:
  // For a scope, in which `ticket`, if there is one, is run or dropped.
  explicit Inside(const Core& core, const Ticket* ticket = nullptr)
      : core_(&core), ticket_(ticket), outer_(Innermost()) {
    os::ThreadSlot() = this;
  }
  ~Inside() {
    if (!for_thread_) os::ThreadSlot() = outer_;
  }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

  // The bottom frame of one of the pool's own threads. It is kept off the stack, and stays in force
  // while the thread's thread_local objects are destroyed.
  Inside(const Core& core, std::optional<std::size_t> worker_index)
      : core_(&core), for_thread_(true), worker_index_(worker_index) {}
  void EnterThread() { os::ThreadSlot() = this; }
  static void LeaveThread() { os::ThreadSlot() = nullptr; }

  static bool Of(const Core& core) {
    return Find([&](const Inside& frame) { return frame.core_ == &core; }) != nullptr;
  }
  static bool OnThreadOf(const Core& core) {
    const Inside* bottom = ThreadFrame();
    return bottom != nullptr && bottom->core_ == &core;
  }
  static bool Of(const Ticket& ticket) {
    return Find([&](const Inside& frame) { return frame.ticket_ == &ticket; }) != nullptr;
  }
  static bool Of(const TicketGroup& group) {
    return Find([&](const Inside& frame) {
             return frame.ticket_ != nullptr && frame.ticket_->group == &group;
           }) != nullptr;
  }
  static std::optional<std::size_t> WorkerIndex() {
    const Inside* bottom = ThreadFrame();
    return bottom != nullptr ? bottom->worker_index_ : std::nullopt;
  }

 private:
  static Inside* Innermost() { return static_cast<Inside*>(os::ThreadSlot()); }

  template <std::predicate<const Inside&> Match>
  static const Inside* Find(Match match) {
    const Inside* frame = Innermost();
    while (frame != nullptr && !match(*frame)) frame = frame->outer_;
    return frame;
  }

  static const Inside* ThreadFrame() {
    return Find([](const Inside& frame) { return frame.for_thread_; });
  }

  const Core* core_;
  const Ticket* ticket_ = nullptr;
  Inside* outer_ = nullptr;
  bool for_thread_ = false;
  std::optional<std::size_t> worker_index_;
};

}  // namespace jobpool::detail
