// What Finally and Flatten need of the compiled library. Each makes a future that passes on the
// outcome of another.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/receipt.hpp>
#include <jobpool/job.hpp>
#include <jobpool/status.hpp>

#include <functional>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace jobpool::detail {

using MoveValue = void (*)(void* to, void* from);

template <class T>
void MoveValueOf([[maybe_unused]] void* to, [[maybe_unused]] void* from) {
  if constexpr (!std::is_void_v<T>) ::new (to) T(std::move(*static_cast<T*>(from)));
}

template <class F>
inline constexpr bool kIsCallableWithAStatus = requires {
  requires kIsNotATaskThatWouldNeverRun<std::invoke_result_t<F, Status>>;
};

// The function that was given to Finally.
class Cleanup {
 public:
  virtual ~Cleanup() = default;
  virtual void Call(Status status) = 0;
};

template <class F>
class CleanupBy final : public Cleanup {
 public:
  explicit CleanupBy(F function) : function_(std::move(function)) {}

  void Call(Status status) override {
    static_cast<void>(std::invoke(std::move(function_), status));
  }

 private:
  F function_;
};

// These two take `input` over unless they throw. `inner_of` is given the value of `input`.
JOBPOOL_API Receipt AddCleanup(Receipt& input, const JobType& type, MoveValue move,
                               std::unique_ptr<Cleanup> cleanup);
JOBPOOL_API Receipt FollowInner(Receipt& input, const JobType& type, MoveValue move,
                                Receipt& (*inner_of)(void* value));

}  // namespace jobpool::detail
