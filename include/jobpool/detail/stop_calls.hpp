// The library's calls into std::stop_token's shared state, as a table.
//
// That state is synchronised by inline atomics, which ThreadSanitizer sees only where it compiled
// them. So a program built with it defines the table below, and a library built without it then
// calls through the program's copy (src/os/stop.cpp). Other programs get nothing from this header.
#pragma once

#include <jobpool/version.hpp>

#include <new>
#include <stop_token>

#if defined(__SANITIZE_THREAD__)
#define JOBPOOL_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define JOBPOOL_THREAD_SANITIZER
#endif
#endif

namespace jobpool::detail {

struct StopHandler {
  void (*function)(void* context);
  void* context;

  void operator()() const { function(context); }
};

struct StopCalls {
  void (*request)(const std::stop_source& source);
  bool (*requested)(const std::stop_token& token);
  void (*reset_source)(std::stop_source& source);
  void (*reset_token)(std::stop_token& token);
  void (*link)(void* callback, const std::stop_token& token, StopHandler handler);
  void (*unlink)(void* callback);
};

// A template, so that only its two users pay to compile it, each under its own `Tag`.
template <class Tag, class Callback = std::stop_callback<StopHandler>>
constexpr StopCalls MakeStopCalls() {
  return {
      // Through a copy: a callback may destroy `source`.
      [](const std::stop_source& source) { std::stop_source(source).request_stop(); },
      [](const std::stop_token& token) { return token.stop_requested(); },
      [](std::stop_source& source) { source = std::stop_source(std::nostopstate); },
      [](std::stop_token& token) { token = {}; },
      [](void* at, const std::stop_token& token, StopHandler handler) {
        ::new (at) Callback(token, handler);
      },
      [](void* at) { static_cast<Callback*>(at)->~Callback(); },
  };
}

#ifdef JOBPOOL_THREAD_SANITIZER
[[gnu::used, gnu::visibility("default")]] inline constexpr StopCalls kSanitizedStopCalls =
    MakeStopCalls<struct Sanitized>();
#endif

}  // namespace jobpool::detail
