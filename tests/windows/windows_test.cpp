#include <doctest/doctest.h>

// MinGW's standard library turns off two macros that <windows.h> has under MSVC, and cannot itself
// be read with them. So it comes first, and they are put back for jobpool's headers.
#ifdef __MINGW32__
#include <bits/stdc++.h>
#endif
#include <windows.h>
#ifndef max
#define max(a, b) (((a) > (b)) ? (a) : (b))
#define min(a, b) (((a) < (b)) ? (a) : (b))
#endif

#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>

#include "support/sync.hpp"

#include <atomic>
#include <bit>
#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <thread>

namespace jobpool::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("The headers work after <windows.h> and its macros") {
  Pool pool(2);
  CHECK(pool.Submit([] { return max(6, 7); }, {.wait = 1h}).Get() == 7);
  CHECK(Deadline((std::chrono::hours::max)()).IsNever());
}

TEST_CASE("AvailableCpus follows the process's affinity mask") {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  REQUIRE(GetProcessAffinityMask(GetCurrentProcess(), &own, &all));
  const std::size_t before = AvailableCpus();
  REQUIRE(SetProcessAffinityMask(GetCurrentProcess(), own & (~own + 1)));
  CHECK(AvailableCpus() == 1);
  REQUIRE(SetProcessAffinityMask(GetCurrentProcess(), own));
  CHECK(AvailableCpus() == before);
}

// The job's end then waits for the pool's own stop callback, which MinGW's library can fail to
// wake.
TEST_CASE("A job may end at any moment of the call that stops it") {
  Pool pool(1);
  for (int round = 0; round < 4000; ++round) {
    std::optional<std::stop_callback<std::function<void()>>> prolong_the_call;
    const auto spin = [round] {
      const auto until = std::chrono::steady_clock::now() + round % 200 * 100ns;
      while (std::chrono::steady_clock::now() < until) continue;
    };
    std::atomic<bool> started = false;
    Batch<> batch(pool);
    batch.Queue([&](const std::stop_token& token) {
      prolong_the_call.emplace(token, spin);
      started = true;
      while (!token.stop_requested()) std::this_thread::yield();
    });
    while (!started) std::this_thread::yield();
    batch.Cancel();
    REQUIRE(batch.WaitAll(1min) == Status::kCancelled);
  }
}

TEST_CASE("Waiting leaves the caller's last error as it was") {
  Pool pool(1);
  pool.WaitCount(1);
  SetLastError(ERROR_CRC);
  const Status waited = pool.WaitAll(2ms);
  const DWORD error = GetLastError();
  CHECK(waited == Status::kTimeout);
  CHECK(error == ERROR_CRC);
}

template <class Function>
Function* InNtdll(const char* name) {
  return std::bit_cast<Function*>(GetProcAddress(GetModuleHandleA("ntdll.dll"), name));
}

TEST_CASE("Under the loader lock a pool neither waits for its threads nor loses its jobs") {
  const auto lock = InNtdll<LONG WINAPI(ULONG, ULONG*, ULONG_PTR*)>("LdrLockLoaderLock");
  const auto unlock = InNtdll<LONG WINAPI(ULONG, ULONG_PTR)>("LdrUnlockLoaderLock");
  Gate ran;
  ULONG_PTR cookie = 0;
  REQUIRE(lock(0, nullptr, &cookie) == 0);
  {
    Pool pool(2);
    CHECK(pool.Push([&] { ran.Open(); }) == Status::kOk);
    CHECK(pool.Release() == Status::kClosed);
  }
  REQUIRE(unlock(0, cookie) == 0);
  ran.Wait();
}

}  // namespace
}  // namespace jobpool::test
