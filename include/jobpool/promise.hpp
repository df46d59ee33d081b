// A future that you complete yourself.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/detail/receipt.hpp>
#include <jobpool/future.hpp>
#include <jobpool/where.hpp>

#include <exception>
#include <new>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace jobpool {
namespace detail {

class UsersPromise;

// The untyped part of Promise.
class JOBPOOL_API PromiseHandle {
 public:
  using Construct = void (*)(void* to, void* from);

  PromiseHandle(Target target, const JobType& type);
  PromiseHandle(PromiseHandle&& other) noexcept
      : ticket_(std::exchange(other.ticket_, nullptr)), future_(std::move(other.future_)) {}
  PromiseHandle& operator=(PromiseHandle other) noexcept {
    std::swap(ticket_, other.ticket_);
    std::swap(future_, other.future_);
    return *this;
  }
  ~PromiseHandle();

  Receipt TakeFuture();
  bool Set(Construct construct, void* from) const;
  bool Fail(std::exception_ptr error) const;
  std::stop_token Token() const;

 private:
  UsersPromise& Ticket() const;

  UsersPromise* ticket_ = nullptr;
  Receipt future_;
};

}  // namespace detail

// Completes a Future from any thread, such as in the callback of an I/O library. T may be void or
// move-only. A promise can be moved, after which every call on it throws std::logic_error.
//
//   Promise<int> promise(pool);
//   Future<int> doubled = promise.GetFuture().Then(double_it);
//   promise.Set(21);
//
// Destroying it unset ends the future as kCancelled. It is no job, so WaitIdle ignores it, and a
// worker that blocks on its future has nothing to run: prefer Then or co_await there.
//
// Closing the pool or lane ends the future as kClosed, and cancelling either as kCancelled. But
// Pool::Release with a deadline waits until then for a promise that something waits for. A promise
// may outlive its pool.
//
// Set, Fail and the destructor may be called under a mutex of yours. They run no continuation,
// coroutine or stop callback. They may move and destroy values, and give `on_error` an exception
// that nobody is left to read.
template <class T = void>
class Promise {
 public:
  // The future's continuations go to `where` by default. If that is closed, so is the future.
  explicit Promise(Where where) : handle_(where.target(), detail::kResultType<T>) {}

  // Returns the future, before or after it is set. A second call throws std::logic_error.
  Future<T> GetFuture() { return detail::PoolAccess::MakeFuture<T>(handle_.TakeFuture()); }

  // Gives the future its value. Returns false if it had ended, or was being ended by another
  // thread. If moving the value throws, the future has that exception.
  bool Set(std::conditional_t<std::is_void_v<T>, std::nullptr_t, T> value) requires(
      !std::is_void_v<T>) {
    const auto move = [](void* to, void* from) { ::new (to) T(std::move(*static_cast<T*>(from))); };
    return handle_.Set(move, detail::Erase(value));
  }
  // The same, for a Promise<void>.
  bool Set() requires std::is_void_v<T> {
    return handle_.Set([](void* /*to*/, void* /*from*/) {}, nullptr);
  }

  // Like Set, but gives the future an exception. A null one is a std::invalid_argument.
  bool Fail(std::exception_ptr error) { return handle_.Fail(std::move(error)); }

  // Fires when the future is cancelled or closed, just before it says so.
  std::stop_token Token() const { return handle_.Token(); }

 private:
  detail::PromiseHandle handle_;
};

}  // namespace jobpool
