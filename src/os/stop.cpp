#include <os/sanitizer.hpp>
#include <os/stop.hpp>

#ifdef JOBPOOL_NEEDS_STOP_GUARD
#include <os/stop_guard.hpp>
#endif

#ifdef JOBPOOL_FINDS_THREAD_SANITIZER
namespace jobpool::detail {
// Defined only by a program that is built with ThreadSanitizer.
[[gnu::weak, gnu::visibility("default")]] extern const StopCalls kSanitizedStopCalls;
}  // namespace jobpool::detail
#endif

namespace jobpool::os {
namespace {

const detail::StopCalls& Calls() {
#ifdef JOBPOOL_FINDS_THREAD_SANITIZER
  if (&detail::kSanitizedStopCalls != nullptr) return detail::kSanitizedStopCalls;
#endif
  static constexpr detail::StopCalls kOwn = detail::MakeStopCalls<struct Own>();
  return kOwn;
}

}  // namespace

bool StopRequested(const std::stop_token& token) { return Calls().requested(token); }

StopSource StopSource::Make() {
  StopSource made;
  made.source_ = std::stop_source();
  made.token_ = made.source_.get_token();
  return made;
}

void StopSource::Request() const { Calls().request(source_); }

void StopSource::Reset() noexcept {
  Calls().reset_token(token_);
  Calls().reset_source(source_);
}

StopCallback::StopCallback(const std::stop_token& token, void (*function)(void*), void* context)
    : token_(token) {
  Calls().link(callback_.data(), token, {function, context});
}

StopCallback::~StopCallback() {
#ifdef JOBPOOL_NEEDS_STOP_GUARD
  Callback& callback = *std::launder(reinterpret_cast<Callback*>(callback_.data()));
  DestroyWithoutSleeping(SemaphoreOf(callback), [&] { Calls().unlink(&callback); });
#else
  Calls().unlink(callback_.data());
#endif
  Calls().reset_token(token_);
}

}  // namespace jobpool::os
