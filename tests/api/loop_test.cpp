// For, and what all loops share: the grain, stopping, and exceptions.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <stdexcept>

#include "api/fixtures.hpp"
#include "stress/dice.hpp"

namespace jobpool::test {
namespace {

using Body = std::function<void(std::int64_t)>;
using Visit = std::function<void(int&)>;

// No test would see the end of a loop this long.
constexpr std::int64_t kEndless = std::int64_t{1} << 60;

void Loop(Pool& pool, std::int64_t first, std::int64_t last, const Body& body,
          const LoopOptions& options = {}) {
  For(pool, first, last, body, options);
}

// The indexes that For visits, which must have the type Index.
template <class Index>
std::vector<Index> Indexes(auto first, auto last) {
  Pool pool(1);
  std::vector<Index> visited;
  For(pool, first, last, [&](auto i) {
    static_assert(std::same_as<decltype(i), Index>);
    visited.push_back(i);
  });
  return visited;
}

TEST_CASE("For and ForEach do what the serial loop does, for random bounds, grains and pools") {
  for (std::size_t seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Pool pool({.workers = 1 + seed % 4, .callers_help = seed % 3 == 0});
    for (int round = 0; round < 20; ++round) {
      const std::size_t count = dice.Below(dice.Pick<std::size_t>({4, 100, 10'000}));
      const auto first = static_cast<std::int64_t>(dice.Below(200)) - 100;
      const LoopOptions options{.grain = dice.Pick<std::size_t>({0, 0, 1, 7, 1000, SIZE_MAX})};
      const Visit scramble = [](int& number) { number = 3 * number + 1; };
      std::vector<int> expected = Iota(static_cast<int>(count));
      std::vector<int> by_index = expected;
      std::deque<int> by_element(expected.begin(), expected.end());
      std::ranges::for_each(expected, scramble);

      Loop(
          pool, first, first + std::ssize(by_index),
          [&](std::int64_t i) { scramble(by_index.at(static_cast<std::size_t>(i - first))); },
          options);
      CHECK(by_index == expected);
      CHECK(ForEach(pool, by_element, scramble, options) == Status::kOk);
      CHECK(std::ranges::equal(by_element, expected));
    }
  }
}

TEST_CASE("An empty or reversed range does nothing, even on a closed pool") {
  Pool pool(1);
  pool.Close();
  const Body never = [](std::int64_t) { FAIL_CHECK("an element was run"); };
  Loop(pool, 5, 5, never);
  Loop(pool, 5, 4, never);
  Loop(pool, INT64_MAX, INT64_MIN, never);
  std::deque<int> none;
  const Visit visit = never;
  CHECK(ForEach(pool, none, visit) == Status::kOk);
  CHECK(pool.Stats().refused == 0);
}

TEST_CASE("For neither overflows nor wraps at the ends of its type") {
  CHECK(Indexes<int>(INT32_MAX - 2, INT32_MAX) == std::vector{INT32_MAX - 2, INT32_MAX - 1});
  CHECK(Indexes<int>(INT32_MIN, INT32_MIN + 2) == std::vector{INT32_MIN, INT32_MIN + 1});
  CHECK(Indexes<std::uint64_t>(UINT64_MAX - 1, UINT64_MAX) == std::vector{UINT64_MAX - 1});
  const auto bytes = Indexes<std::int8_t>(std::int8_t{-128}, std::int8_t{127});
  CHECK(bytes.size() == 255);
  CHECK(std::ranges::is_sorted(bytes));

  // The longest loop of all. Its halves meet at -1.
  Pool pool(2);
  Log<std::int64_t> firsts;
  Latch both(2);
  std::stop_source source;
  const Body stop_when_both_have_begun = [&](std::int64_t i) {
    firsts.Add(i);
    both.ArriveAndWait();
    source.request_stop();
  };
  CHECK(ErrorFrom([&] {
          Loop(pool, INT64_MIN, INT64_MAX, stop_when_both_have_begun, {.stop = source.get_token()});
        }) == Status::kCancelled);
  CHECK(std::ranges::is_permutation(firsts.Items(), std::vector<std::int64_t>{INT64_MIN, -1}));
}

TEST_CASE("For counts in its bounds' common type, and never wraps a negative bound") {
  CHECK(Indexes<std::int64_t>(std::int64_t{-1}, 1U) == std::vector<std::int64_t>{-1, 0});
  CHECK(Indexes<std::uint64_t>(1, std::uint64_t{3}) == std::vector<std::uint64_t>{1, 2});
  CHECK_THROWS_AS(Indexes<std::uint64_t>(-1, std::uint64_t{3}), std::invalid_argument);
  CHECK(Indexes<unsigned>(UINT32_MAX - 5, -1).empty());
}

TEST_CASE("At least `grain` elements run together, in order on one worker") {
  Pool pool(2);
  for (const std::int64_t grain : {2, 5, 64}) {
    CAPTURE(grain);
    // While the first element waits, the other worker takes all that it can.
    std::atomic<std::int64_t> visits{0};
    std::vector<std::vector<std::int64_t>> visited(2);
    std::size_t owner = 0;
    const Body visit = [&](std::int64_t i) {
      const std::size_t worker = WorkerIndex().value();
      if (i == 0) {
        owner = worker;
        CHECK(PollUntil([&] { return visits >= 7 * grain && pool.Running() == 1; }));
      }
      visited[worker].push_back(i);
      ++visits;
    };
    Loop(pool, 0, 8 * grain, visit, {.grain = static_cast<std::size_t>(grain)});
    CHECK(std::ranges::equal(visited[owner], Iota(static_cast<int>(grain))));
  }
}

TEST_CASE("P4: a loop with no more elements than workers runs them all at once") {
  for (const std::size_t count : {2U, 7U, 24U}) {
    for (const std::size_t eager : {0U, 2U}) {
      Pool pool({.workers = 2, .min_workers = eager});
      pool.Tune(count);
      Latch barrier(count);
      Loop(pool, 0, static_cast<std::int64_t>(count),
           [&](std::int64_t) { barrier.ArriveAndWait(); });
      CHECK(pool.Stats().accepted == 1);
    }
  }
}

TEST_CASE("P7: loops nest in loops, on a pool of one too, and are one job in all") {
  for (const int workers : {1, 3}) {
    Pool pool(workers);
    std::vector<int> visits(std::size_t{20} * 20 * 20);
    Loop(pool, 0, 20, [&](std::int64_t i) {
      Loop(pool, 20 * i, 20 * i + 20, [&](std::int64_t j) {
        Loop(pool, 20 * j, 20 * j + 20,
             [&](std::int64_t k) { ++visits[static_cast<std::size_t>(k)]; });
      });
    });
    CHECK(visits == std::vector<int>(visits.size(), 1));
    CHECK(pool.Stats().accepted == 1);
  }
}

TEST_CASE("A loop that is refused or already stopped runs nothing, and says why") {
  Pool pool(1);
  std::stop_source source;
  source.request_stop();
  std::deque<int> elements(3);
  const Visit never = [](int&) { FAIL_CHECK("an element was run"); };
  const auto expect = [&](Status status, const LoopOptions& options) {
    CHECK(ForEach(pool, elements, never, options) == status);
    const Body body = [&](std::int64_t) { never(elements[0]); };
    CHECK(ErrorFrom([&] { Loop(pool, 0, 3, body, options); }) == status);
  };
  expect(Status::kCancelled, {.stop = source.get_token()});
  RunInside(pool, [&] {
    expect(Status::kCancelled, {.stop = source.get_token()});
    pool.Cancel();
    expect(Status::kClosed, {});
  });
  expect(Status::kClosed, {});
}

TEST_CASE("A stop ends a loop that is still queued") {
  Pool pool(1);
  const Blocker blocker(pool);
  std::stop_source source;
  const Body never = [](std::int64_t) { FAIL_CHECK("an element was run"); };
  Background loop(
      [&] { return ErrorFrom([&] { Loop(pool, 0, 3, never, {.stop = source.get_token()}); }); });
  REQUIRE(PollUntil([&] { return pool.JobQueue().Size() == 1; }));
  source.request_stop();
  CHECK(loop.Join() == Status::kCancelled);
}

TEST_CASE("A loop notices a stop or Cancel within about a millisecond of work") {
  for (const bool cancels : {false, true}) {
    for (const bool slow : {false, true}) {
      for (const std::size_t grain : {std::size_t{0}, SIZE_MAX}) {
        Pool pool(1);
        std::stop_source source;
        const std::int64_t stop_at = slow ? 3 : 100'000;
        std::int64_t last = 0;
        const Body body = [&](std::int64_t i) {
          last = i;
          if (slow) std::this_thread::sleep_for(1ms);  // This is the element's work.
          if (i == stop_at) cancels ? pool.Cancel() : void(source.request_stop());
        };
        const LoopOptions options{.grain = grain, .stop = source.get_token()};
        CHECK(ErrorFrom([&] { Loop(pool, 0, kEndless, body, options); }) == Status::kCancelled);
        CHECK(last - stop_at <= (slow ? 1 : 10'000));
      }
    }
  }
}

TEST_CASE("A loop that is stopped in its last element has succeeded, and Close stops none") {
  Pool pool(1);
  std::stop_source source;
  const Body body = [&](std::int64_t i) { i == 99 ? void(source.request_stop()) : pool.Close(); };
  CHECK_NOTHROW(Loop(pool, 0, 100, body, {.stop = source.get_token()}));
}

TEST_CASE("P8: a loop rethrows one exception once nothing runs, and on_error gets the others") {
  ErrorLog errors;
  Pool pool({.workers = 4, .on_error = errors.Hook()});
  Latch all(4);
  Log<std::string> thrown;
  try {
    Loop(pool, 0, kEndless, [&](std::int64_t i) {
      all.ArriveAndWait();
      thrown.Add(std::to_string(i));
      throw std::runtime_error(std::to_string(i));
    });
  } catch (const std::runtime_error& error) {
    errors.Add(error.what());
  }
  CHECK(thrown.Items().size() == 4);
  CHECK(std::ranges::is_permutation(errors.Items(), thrown.Items()));
  CheckBooks(pool);
}

}  // namespace
}  // namespace jobpool::test
