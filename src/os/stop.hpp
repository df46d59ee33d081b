// Stop sources and callbacks. They lock and block, so they are part of the seam.
#pragma once

#include <jobpool/detail/stop_calls.hpp>

#include <array>
#include <cstddef>
#include <stop_token>

// libstdc++ 16 has other semaphores, which the guard was not written for.
#if defined(__GLIBCXX__) && _GLIBCXX_RELEASE < 16 && defined(__cpp_lib_semaphore) && \
    !defined(_GLIBCXX_HAVE_LINUX_FUTEX)
#define JOBPOOL_NEEDS_STOP_GUARD
#endif

namespace jobpool::os {

inline bool CanStop(const std::stop_token& token) { return token.stop_possible(); }

bool StopRequested(const std::stop_token& token);

// Copies share one state.
class StopSource {
 public:
  // One that never fires, and allocates nothing.
  StopSource() = default;
  static StopSource Make();

  StopSource(const StopSource&) = default;
  StopSource& operator=(StopSource other) noexcept {
    source_.swap(other.source_);
    token_.swap(other.token_);
    return *this;
  }
  ~StopSource() {
    if (source_.stop_possible()) Reset();
  }

  const std::stop_token& token() const { return token_; }
  bool Requested() const { return StopRequested(token_); }

  // Runs the callbacks on this thread. They may destroy this object.
  void Request() const;

 private:
  void Reset() noexcept;

  std::stop_source source_{std::nostopstate};
  std::stop_token token_;
};

// Calls `function(context)` when `token` fires, at once if it has. The destructor waits for a call
// in progress on another thread; the call itself may destroy this object.
class StopCallback {
 public:
  StopCallback(const std::stop_token& token, void (*function)(void*), void* context);
  ~StopCallback();
  StopCallback(const StopCallback&) = delete;
  StopCallback& operator=(const StopCallback&) = delete;

  // True from before the call begins: a token's callbacks run one after another.
  bool Requested() const { return StopRequested(token_); }

 private:
  using Callback = std::stop_callback<detail::StopHandler>;

  std::stop_token token_;
  alignas(Callback) std::array<std::byte, sizeof(Callback)> callback_;
};

}  // namespace jobpool::os
