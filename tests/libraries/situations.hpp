// What each recipe of docs/integrations.md must come through.
#pragma once

#include <doctest/doctest.h>
#include <jobpool/jobpool.hpp>

#include <cstddef>
#include <functional>
#include <thread>
#include <vector>

#include "support/sync.hpp"

namespace jobpool::test {

using Bytes = std::vector<unsigned char>;
inline constexpr std::size_t kLibraryThreads = 4;

template <class T>
Bytes BytesOf(const T* values, std::size_t count) {
  const auto* const first = reinterpret_cast<const unsigned char*>(values);
  return {first, first + count * sizeof(T)};
}

// `compute` has the library work on a pool. `expected` is what it gave on its own threads.
inline void CheckEverySituation(const Bytes& expected, const std::function<Bytes(Pool&)>& compute) {
  Pool pool(8);
  const auto is_same = [&] { return compute(pool) == expected; };
  REQUIRE(!expected.empty());
  CHECK(is_same());
  CHECK(pool.Stats().accepted != 0);

  pool.Tune(2);
  CHECK(is_same());
  CHECK(pool.Submit(is_same).Get());

  // Cancel finds the library's work queued, and what follows is refused.
  pool.Pause();
  {
    const std::jthread caller([&] { CHECK(is_same()); });
    CHECK(PollUntil([&] { return pool.JobQueue().Size() != 0; }));
    pool.Cancel();
  }

  // Cancel comes while the work is running, at whatever point that is.
  pool.Reboot();
  const auto accepted = pool.Stats().accepted;
  const std::jthread caller([&] { CHECK(is_same()); });
  CHECK(PollUntil([&] { return pool.Stats().accepted != accepted; }));
  pool.Cancel();
}

}  // namespace jobpool::test
