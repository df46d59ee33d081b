// How a template describes a job to the compiled library, without moving it.
#pragma once

#include <jobpool/detail/stop_calls.hpp>
#include <jobpool/job.hpp>
#include <jobpool/status.hpp>

#include <cstddef>
#include <functional>
#include <new>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace jobpool {
struct RetryOptions;
}  // namespace jobpool

namespace jobpool::detail {

inline constexpr std::size_t kInlineJobSize = 48;
inline constexpr std::size_t kInlineJobAlignment = 16;

struct TaskType;
// Its `kType` has the operations on a job that returns a Task. It is defined in task_promise.hpp.
template <class F, class R>
struct TaskJob;

// The operations on one type of job. A null operation is trivial.
struct JobType {
  void (*run)(void* job, void* result, const std::stop_token& token) = nullptr;
  void (*destroy)(void* job) noexcept = nullptr;
  void (*relocate)(void* to, void* from) noexcept = nullptr;  // Moves, then destroys `from`.
  void (*on_dropped)(void* job, Status reason) noexcept = nullptr;
  void (*destroy_result)(void* result) noexcept = nullptr;
  const RetryOptions& (*retry_options)(const void* job) = nullptr;  // Null unless it is retried.
  const TaskType* task = nullptr;                                   // If it is set, `run` is not.
  bool fits_inline = false;
  bool takes_token = false;
  // The job and then its result are stored together, with this alignment. The first is 0 for no
  // job.
  std::size_t result_offset = 0;
  std::size_t size = 0;
  std::size_t alignment = 1;

  // Whether it may leave its worker before it has ended, and come back.
  constexpr bool ComesBack() const { return retry_options != nullptr || task != nullptr; }
};

// A job that is still with its caller. The library calls `construct` only once it is accepted.
struct Offer {
  const JobType* type;
  void (*construct)(void* to, void* source);
  void* source;
  bool constructs_under_lock;  // `construct` is a noexcept move or a copy of bytes.
};

template <class F, class... Args>
decltype(auto) CallWithToken(F&& function, const std::stop_token& token, Args&&... args) {
  if constexpr (kTakesStopToken<F, Args...>) {
    return std::invoke(std::forward<F>(function), std::forward<Args>(args)..., token);
  } else {
    return std::invoke(std::forward<F>(function), std::forward<Args>(args)...);
  }
}

template <class T>
void Destroy(void* object) noexcept {
  static_cast<T*>(object)->~T();
}

template <class F>
concept IsRetried = requires(const F& job) {
  job.JobpoolRetryOptions();
};

// How the pool calls a job. For a retried one, that is a single attempt.
template <class F>
decltype(auto) CallOnce(F& job, const std::stop_token& token) {
  if constexpr (IsRetried<F>) {
    return job.JobpoolAttempt(token);
  } else {
    return CallWithToken(std::move(job), token);
  }
}

template <class F, class R>
void Run(void* job, [[maybe_unused]] void* result, const std::stop_token& token) {
  F& function = *static_cast<F*>(job);
  if constexpr (std::is_void_v<R>) {
    static_cast<void>(CallOnce(function, token));
  } else {
    ::new (result) R(CallOnce(function, token));
  }
}

// A type with no job, which only keeps an R.
template <class R>
constexpr JobType DescribeResult() {
  JobType type;
  if constexpr (!std::is_void_v<R>) {
    type.size = sizeof(R);  // NOLINT(bugprone-sizeof-expression): R may be a pointer.
    type.alignment = alignof(R);
    if constexpr (!std::is_trivially_destructible_v<R>) type.destroy_result = &Destroy<R>;
  }
  return type;
}

template <class R>
JOBPOOL_HIDDEN inline constexpr JobType kResultType = DescribeResult<R>();

template <class F, class R>
constexpr JobType Describe() {
  constexpr bool kReturnsTask = kIsTask<ReturnOf<F>>;
  constexpr bool kSmall = sizeof(F) <= kInlineJobSize && !IsRetried<F> && !kReturnsTask;
  constexpr bool kFitsInline =
      kSmall && alignof(F) <= kInlineJobAlignment && std::is_nothrow_move_constructible_v<F>;
  JobType type = DescribeResult<R>();
  if constexpr (kReturnsTask) {
    type.task = &TaskJob<F, R>::kType;
  } else {
    type.run = &Run<F, R>;
  }
  type.fits_inline = kFitsInline;
  // A task's token is also how cancelling reaches what it awaits.
  type.takes_token = kTakesStopToken<F> || kReturnsTask;
  type.result_offset = (sizeof(F) + type.alignment - 1) / type.alignment * type.alignment;
  type.size += type.result_offset;
  if (alignof(F) > type.alignment) type.alignment = alignof(F);
  if constexpr (!std::is_trivially_destructible_v<F>) type.destroy = &Destroy<F>;
  if constexpr (kFitsInline && !std::is_trivially_copyable_v<F>) {
    type.relocate = [](void* to, void* from) noexcept {
      ::new (to) F(std::move(*static_cast<F*>(from)));
      Destroy<F>(from);
    };
  }
  if constexpr (HearsOfDrops<F>) {
    type.on_dropped = [](void* job, Status why) noexcept { static_cast<F*>(job)->OnDropped(why); };
  }
  if constexpr (IsRetried<F>) {
    type.retry_options = [](const void* job) -> const RetryOptions& {
      return static_cast<const F*>(job)->JobpoolRetryOptions();
    };
  }
  return type;
}

template <class F, class R>
JOBPOOL_HIDDEN inline constexpr JobType kJobType = Describe<F, R>();

// Whether a T may be made from a `Source&&` under the lock, where no user code runs but a noexcept
// move (P9).
template <class T, class Source>
inline constexpr bool kConstructsUnderLock = std::is_trivially_constructible_v<T, Source> ||
                                             (std::is_same_v<Source&&, T&&> &&
                                              std::is_nothrow_move_constructible_v<T>);

template <class T>
void* Erase(T& object) {
  return const_cast<void*>(static_cast<const void*>(std::addressof(object)));
}

// Offers the `Source&&` at `source` as a job whose result is kept as an R.
template <class R, class Source>
constexpr Offer OfferAt(void* source) {
  using F = std::decay_t<Source>;
  const auto construct = [](void* to, void* from) {
    ::new (to) F(static_cast<Source&&>(*static_cast<std::remove_reference_t<Source>*>(from)));
  };
  return {&kJobType<F, R>, construct, source, kConstructsUnderLock<F, Source>};
}

[[noreturn]] JOBPOOL_API void ThrowEmptyJob();

// Rejects a null function pointer, an empty std::function and their like.
template <class F>
void RequireTarget([[maybe_unused]] const F& function) {
  if constexpr (std::conjunction_v<std::is_object<F>, std::is_constructible<bool, const F&>,
                                   std::is_constructible<F, std::nullptr_t>>) {
    if (!static_cast<bool>(function)) ThrowEmptyJob();
  }
}

// Calls `push` with an offer of `job`.
template <class R, class Source, std::invocable<const Offer&> Push>
auto WithOffer(Source&& job, Push push) {
  if constexpr (std::is_function_v<std::remove_reference_t<Source>>) {
    return WithOffer<R>(&job, push);
  } else {
    RequireTarget(job);
    return push(OfferAt<R, Source>(Erase(job)));
  }
}

// A job that calls a function, which lives elsewhere, with an argument of its own.
template <class Function, class Argument>
struct BoundCall {
  Function* function;
  Argument argument;

  decltype(auto) operator()() && requires(!kTakesStopToken<Function&, Argument>) {
    return std::invoke(*function, std::move(argument));
  }
  decltype(auto) operator()(const std::stop_token& token) &&
      requires(kTakesStopToken<Function&, Argument>) {
    return std::invoke(*function, std::move(argument), token);
  }
  void OnDropped(Status reason) noexcept requires HearsOfDrops<Argument> {
    argument.OnDropped(reason);
  }
};

// Calls `push` with an offer of `function(argument)`. A refusal leaves `argument` untouched.
template <class R, class Function, class Source, std::invocable<const Offer&> Push>
auto WithBoundOffer(Function& function, Source&& argument, Push push) {
  using Argument = std::decay_t<Source>;
  using Call = BoundCall<Function, Argument>;
  using Parts = BoundCall<Function, std::remove_reference_t<Source>*>;
  Parts parts{std::addressof(function), std::addressof(argument)};
  const auto construct = [](void* to, void* from) {
    const Parts& given = *static_cast<Parts*>(from);
    ::new (to) Call{given.function, static_cast<Source&&>(*given.argument)};
  };
  return push(Offer{&kJobType<Call, R>, construct, &parts, kConstructsUnderLock<Argument, Source>});
}

}  // namespace jobpool::detail
