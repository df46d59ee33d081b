// What second_copy_host.cpp and its plug-in share.
#pragma once

#include <concepts>
#include <jobpool/jobpool.hpp>
#include <stdexcept>

#include "stress/expect.hpp"

// The plug-in's entry points. The second lends `use` a pool that the plug-in's copy made.
extern "C" void ActInsideFromPlugin(jobpool::Pool& pool);
extern "C" void WithPluginPool(void (*use)(jobpool::Pool&));

namespace jobpool::test {

template <std::invocable Call>
bool IsLogicError(Call call) {
  try {
    call();
  } catch (const std::logic_error&) {
    return true;
  }
  return false;
}

// For a job of a pool with one worker and no queue. Each step would hang if the caller's copy of
// the library took the thread to be outside the pool (P7).
inline void ActInside(Pool& pool) {
  EXPECT(pool.Submit([] { return 7; }).Get() == 7);

  Batch<> batch(pool, {.window = 1});
  for (int i = 0; i < 2; ++i) {
    EXPECT(batch.Queue([&] { EXPECT(IsLogicError([&] { batch.WaitAll(); })); }) == Status::kOk);
  }
  EXPECT(batch.WaitAll() == Status::kOk);

  EXPECT(pool.JobQueue().Push([] {}) == Status::kOk);
  EXPECT(IsLogicError([&] { pool.WaitIdle(); }));
  EXPECT(pool.Release() == Status::kClosed);
}

}  // namespace jobpool::test
