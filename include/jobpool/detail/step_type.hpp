// How a template describes the job of a graph's step to the compiled library.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/job.hpp>

#include <concepts>
#include <cstddef>
#include <stop_token>
#include <type_traits>

namespace jobpool::detail {

// A graph may be run again, so it calls each job as an lvalue.
template <class F>
concept StepJob = kIsCallableWithOrWithoutAStopToken < std::decay_t<F>
& > &&kIsMovedInOrCopyable<F>&& kIsNotATaskThatWouldNeverRun<ReturnOf<std::decay_t<F>&>>;

struct StepType {
  void (*run)(void* job, const std::stop_token& token);
  void (*destroy)(void* job) noexcept;  // Null if that is trivial.
  std::size_t size;
  std::size_t alignment;
  bool takes_token;
};

template <class F>
void RunStep(void* job, const std::stop_token& token) {
  static_cast<void>(CallWithToken(*static_cast<F*>(job), token));
}

template <class F>
JOBPOOL_HIDDEN inline constexpr StepType kStepType{
    &RunStep<F>, std::is_trivially_destructible_v<F> ? nullptr : &Destroy<F>, sizeof(F), alignof(F),
    kTakesStopToken<F&>};

// Refers to something that constructs a job at a given address, and that must outlive it.
struct StepMaker {
  template <std::invocable<void*> F>
  static StepMaker To(F& function) {
    return {[](void* erased, void* at) { (*static_cast<F*>(erased))(at); }, Erase(function)};
  }

  void operator()(void* at) const { function(context, at); }

  void (*function)(void* context, void* at);
  void* context;
};

}  // namespace jobpool::detail
