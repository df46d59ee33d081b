// A pool that runs one function on each argument that it is given.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/job.hpp>
#include <jobpool/pool.hpp>
#include <jobpool/where.hpp>

#include <concepts>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace jobpool {

// A pool that calls one function on each argument that it is given.
//
//   FuncPool<int> adders({.workers = 4}, [&total](int n) { total += n; });
//   for (int n = 1; n <= 100; ++n) adders.Invoke(n);
//   adders.pool().WaitIdle();
//
// If an argument has a member `OnDropped(Status)`, that is called for a drop, as a job's is. An
// argument of up to 40 bytes whose move cannot throw is stored without allocating.
template <std::move_constructible T>
class FuncPool {
 public:
  // Starts the pool, and throws as Pool's constructor does. `function` takes a T, and may take a
  // std::stop_token after it. Workers call the one copy at the same time.
  template <class F>
  requires detail::kIsCallableWithOrWithoutAStopToken<F&, T> &&
      detail::kOnDroppedIsPublicAndTakesAStatus<T> &&
      detail::kIfATaskIsReturnedByValue<detail::ReturnOf<F&, T>>
      FuncPool(Options options, F function)
      : FuncPool(std::make_unique<FunctionOf<F>>(std::move(function)), std::move(options)) {}

  // Pushes a call of the function, and blocks while there is no room. Returns what Pool::Push does.
  // A refused argument is left with the caller.
  Status Invoke(T&& argument, const PushOptions& options = {}) {
    return Send(std::move(argument), options, detail::WhenFull::kWait);
  }
  // Pushes a call of the function on a copy of the argument, and blocks while there is no room.
  Status Invoke(const T& argument,
                const PushOptions& options = {}) requires std::copy_constructible<T> {
    return Send(argument, options, detail::WhenFull::kWait);
  }

  // Like Invoke, but returns kFull at once if there is no room.
  [[nodiscard]] Status TryInvoke(T&& argument, const PushOptions& options = {}) {
    return Send(std::move(argument), options, detail::WhenFull::kRefuse);
  }
  // Like Invoke on a copy of the argument, but returns kFull at once if there is no room.
  [[nodiscard]] Status TryInvoke(
      const T& argument, const PushOptions& options = {}) requires std::copy_constructible<T> {
    return Send(argument, options, detail::WhenFull::kRefuse);
  }

  // The pool itself, for waiting, closing and statistics.
  Pool& pool() { return pool_; }
  const Pool& pool() const { return pool_; }

 private:
  struct Function : detail::Attachment {
    virtual void operator()(T&& argument, const std::stop_token& token) = 0;
    // A Task would be lost in the call above, so a function that returns one sends its own jobs.
    Status (*send_task)(Function&, detail::Target, T&&, const PushOptions&,
                        detail::WhenFull) = nullptr;
  };

  template <class F>
  struct FunctionOf final : Function {
    explicit FunctionOf(F&& given) : function(std::move(given)) {
      detail::RequireTarget(function);
      if constexpr (detail::kIsTask<detail::ResultOf<F&, T>>) {
        this->send_task = [](Function& self, detail::Target target, T&& argument,
                             const PushOptions& options, detail::WhenFull when_full) {
          return SendTo(static_cast<FunctionOf&>(self).function, target, std::move(argument),
                        options, when_full);
        };
      }
    }
    void operator()(T&& argument, const std::stop_token& token) override {
      static_cast<void>(detail::CallWithToken(function, token, std::move(argument)));
    }
    F function;
  };

  // The pool owns the function, which queued jobs still need if this is destroyed from inside.
  FuncPool(std::unique_ptr<Function> function, Options options)
      : function_(*function), pool_(std::move(options)) {
    detail::PoolAccess::Attach(pool_, std::move(function));
  }

  template <class Callee, class Source>
  static Status SendTo(Callee& callee, detail::Target target, Source&& argument,
                       const PushOptions& options, detail::WhenFull when_full) {
    return detail::WithBoundOffer<void>(callee, std::forward<Source>(argument),
                                        [&](const detail::Offer& offer) {
                                          return detail::Admit(target, offer, options, when_full);
                                        });
  }

  template <class Source>
  Status Send(Source&& argument, const PushOptions& options, detail::WhenFull when_full) {
    const detail::Target target = Where{pool_}.target();
    if (function_.send_task != nullptr) {
      using Movable = std::conditional_t<std::is_lvalue_reference_v<Source>, T, T&&>;
      return function_.send_task(function_, target, static_cast<Movable>(argument), options,
                                 when_full);
    }
    return SendTo(function_, target, std::forward<Source>(argument), options, when_full);
  }

  Function& function_;
  Pool pool_;
};

}  // namespace jobpool
