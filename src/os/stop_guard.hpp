// Keeps the destructor of a std::stop_callback from sleeping.
//
// That destructor waits on a semaphore for a call on another thread. On a system with no futex,
// libstdc++ checks the semaphore and then sleeps in two steps, so it can miss the call's end and
// sleep for ever. Each DLL also has its own sleepers, which a call from another does not wake.
#pragma once

#include <jobpool/detail/stop_calls.hpp>
#include <os/clock.hpp>
#include <os/futex.hpp>

#include <chrono>
#include <concepts>
#include <semaphore>
#include <stop_token>

namespace jobpool::os {

// Returns the semaphore that request_stop releases after the call. No public operation reaches it,
// but an explicit instantiation may name a private member.
inline std::binary_semaphore& SemaphoreOf(std::stop_callback<detail::StopHandler>& callback);

template <auto kRecord>
struct StopCallbackAccess {
  friend std::binary_semaphore& SemaphoreOf(std::stop_callback<detail::StopHandler>& callback) {
    return (callback.*kRecord)._M_done;
  }
};
template struct StopCallbackAccess<&std::stop_callback<detail::StopHandler>::_M_cb>;

// Lends the semaphore a count, calls `destroy`, and waits to get the count back. The destructor
// takes it only if another thread has begun the call, and that thread returns it when the call has
// ended. Until then the callback's memory must stay, and the destructor leaves its bytes alone.
template <std::invocable Destroy>
void DestroyWithoutSleeping(std::binary_semaphore& call_ended, Destroy destroy) {
  call_ended.release();
  destroy();
  const FutexWord never_woken{0};
  while (!call_ended.try_acquire())
    Futex().SleepWhileEqual(never_woken, 0, Now() + std::chrono::milliseconds(1));
}

}  // namespace jobpool::os
