// Destroying a stop callback, with a standard library whose destructor can miss its wake-up.
#include <doctest/doctest.h>

#include <os/stop.hpp>

#ifdef JOBPOOL_NEEDS_STOP_GUARD
#include <os/stop_guard.hpp>
#endif

#include "support/sync.hpp"

#include <atomic>
#include <optional>
#include <thread>
#include <utility>

namespace jobpool::test {
namespace {

// The call lasts a while, so that a destructor which did not wait would be seen.
TEST_CASE("A stop callback's destructor waits for a call on another thread") {
  struct Call {
    Gate began;
    std::atomic<bool> ended = false;
  } call;
  const auto function = [](void* context) {
    Call& self = *static_cast<Call*>(context);
    self.began.Open();
    SleepUntil(std::chrono::steady_clock::now() + std::chrono::milliseconds(20));
    self.ended = true;
  };
  std::stop_source source;
  std::optional<os::StopCallback> callback(std::in_place, source.get_token(), function, &call);
  const std::jthread stopper([&] { source.request_stop(); });
  call.began.Wait();
  callback.reset();
  CHECK(call.ended);
}

#ifdef JOBPOOL_NEEDS_STOP_GUARD
// Nobody else releases the semaphore, so a destructor that could not take it would have slept.
TEST_CASE("The standard destructor finds its semaphore released, though the call goes on") {
  Gate began;
  Gate may_end;
  std::pair gates(&began, &may_end);
  const auto function = [](void* context) {
    const auto [first, second] = *static_cast<decltype(gates)*>(context);
    first->Open();
    second->Wait();
  };
  using Callback = std::stop_callback<detail::StopHandler>;
  std::stop_source source;
  std::optional<Callback> callback(std::in_place, source.get_token(),
                                   detail::StopHandler{function, &gates});
  const std::jthread stopper([&] { source.request_stop(); });
  began.Wait();
  os::DestroyWithoutSleeping(os::SemaphoreOf(*callback), [&] {
    callback.reset();
    CHECK_FALSE(may_end.IsOpen());
    may_end.Open();
  });
}
#endif

}  // namespace
}  // namespace jobpool::test
