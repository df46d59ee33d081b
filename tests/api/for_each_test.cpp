// ForEach gives what the serial loop would, also where that takes special care.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <ranges>

#include "api/fixtures.hpp"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace jobpool::test {
namespace {

TEST_CASE("ForEach sets every bit of a vector<bool>, because no two workers share a word") {
  Pool pool(2);
  for (std::size_t words = 2; words < 40; ++words) {
    std::vector<bool> bits(64 * words);
    std::array<std::size_t, 2> visits{};
    Latch both(2);
    CHECK(ForEach(pool, bits, [&](std::vector<bool>::reference bit) {
            if (visits.at(WorkerIndex().value())++ == 0) both.ArriveAndWait();
            bit = true;
          }) == Status::kOk);
    CHECK(bits == std::vector<bool>(bits.size(), true));
    CHECK(visits[0] % 64 == 0);
  }
}

// Before version 16, clang cannot compile the views of libstdc++.
#if !defined(__clang__) || __clang_major__ >= 16
TEST_CASE("ForEach runs a view of bits, which may begin within a word, on one worker") {
  Pool pool(2);
  std::vector<bool> bits(100'000);
  std::array<std::size_t, 2> visits{};
  ForEach(pool, std::ranges::subrange(bits.begin() + 3, bits.end()),
          [&](std::vector<bool>::reference bit) {
            ++visits.at(WorkerIndex().value());
            bit = true;
          });
  CHECK(std::ranges::max(visits) == bits.size() - 3);
}

TEST_CASE("A ForEach over 2^32 elements ends soon after one throws") {
  constexpr std::int64_t kWarmedUp = 100'000;
  Pool pool(2);
  Gate warmed_up;
  std::atomic<std::int64_t> visited_later{0};
  // One worker runs the first elements. The other throws, and has left before the first goes on.
  const auto visit = [&](std::int64_t i) {
    if (i == kWarmedUp) {
      CHECK(PollUntil([&] { return pool.Running() == 2; }));
      warmed_up.Open();
      CHECK(PollUntil([&] { return pool.Running() == 1; }));
    } else if (i >= std::int64_t{1} << 24) {
      warmed_up.Wait();
      Throw{"failed"}();
    } else if (i > kWarmedUp) {
      ++visited_later;
    }
  };
  CHECK_THROWS_WITH(ForEach(pool, std::views::iota(std::int64_t{0}, std::int64_t{1} << 32), visit),
                    "failed");
  CHECK(visited_later < 10'000);
}
#endif

using VisitFloat = std::function<void(float&)>;

#ifdef __SSE__
TEST_CASE("ForEach flushes tiny numbers to zero if its caller does") {
  Pool pool(2);
  std::vector<float> numbers(2, std::numeric_limits<float>::min());
  Latch both(2);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  ForEach(pool, numbers, VisitFloat([&](float& number) {
            both.ArriveAndWait();
            number /= 4;
          }));
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF);
  CHECK(numbers == std::vector<float>(2, 0));
}
#endif

TEST_CASE("A ForEach that succeeds counts as one job, and drops none") {
  Pool pool(4);
  std::vector<float> numbers(10);
  for (int i = 0; i < 100; ++i) ForEach(pool, numbers, VisitFloat([](float& sum) { ++sum; }));
  CHECK(numbers == std::vector<float>(10, 100));
  CHECK(pool.Stats().dropped == 0);
  CHECK(pool.Stats().succeeded == 100);
}

}  // namespace
}  // namespace jobpool::test
