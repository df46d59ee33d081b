// The scans, FindIf and CopyIf keep the rules of the loops.
#include <array>
#include <atomic>
#include <cfenv>
#include <iterator>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

// Each runs over `count` elements, and calls `visit` at least once for nearly every one.
using Algorithm = void (*)(Where where, int count, const VoidJob& visit, const LoopOptions&);

constexpr std::array<Algorithm, 3> kLoopAlgorithms{
    [](Where where, int count, const VoidJob& visit, const LoopOptions& options) {
      Ints numbers = Iota(count);
      const auto later = [&](int /*a*/, int b) { return visit(), b; };
      ExclusiveScan(where, numbers, numbers.begin(), 0, later, options);
    },
    [](Where where, int count, const VoidJob& visit, const LoopOptions& options) {
      const auto never = [&](int) { return visit(), false; };
      FindIf(where, Iota(count), never, options);
    },
    [](Where where, int count, const VoidJob& visit, const LoopOptions& options) {
      const auto never = [&](int) { return visit(), false; };
      CopyIf(where, Iota(count), static_cast<int*>(nullptr), never, options);
    }};

TEST_CASE("An algorithm is one job of its lane, or none if it is empty, and can be refused") {
  for (const Algorithm run : kLoopAlgorithms) {
    Pool pool(3);
    Lane lane(pool);
    run(lane, 0, Nothing(), {});
    run(lane, 1000, Nothing(), {});
    CHECK(lane.Stats().accepted == 1);
    CHECK(pool.Stats().accepted == 1);
    pool.Release();
    CHECK(ErrorFrom([&] { run(pool, 1000, Nothing(), {}); }) == Status::kClosed);
    CHECK(ErrorFrom([&] { run(pool, 0, Nothing(), {}); }) == Status::kOk);
  }
}

TEST_CASE("A token, Cancel or an exception ends an algorithm early") {
  constexpr int kCount = 20'000;
  for (const Algorithm run : kLoopAlgorithms) {
    Pool pool(1);
    std::stop_source stop;
    int visits = 0;
    const auto run_until = [&](const VoidJob& end, const LoopOptions& options) {
      visits = 0;
      const auto visit = [&] { ++visits == 1 ? end() : void(); };
      run(pool, kCount, visit, options);
    };
    CHECK_THROWS_WITH(run_until(Throw{"no"}, {}), "no");
    CHECK(visits == 1);
    CHECK(ErrorFrom([&] { run_until([&] { stop.request_stop(); }, {.stop = stop.get_token()}); }) ==
          Status::kCancelled);
    CHECK(visits < kCount / 10);
    CHECK(ErrorFrom([&] { run_until([&] { pool.Cancel(); }, {}); }) == Status::kCancelled);
    CHECK(visits < kCount / 10);
  }
}

TEST_CASE("A scan that is stopped in its second pass says so") {
  Pool pool(1);
  std::stop_source stop;
  // An output that is written in order is left alone until the second pass.
  Ints sums;
  const auto add = [&](int a, int b) { return (sums.empty() || stop.request_stop()), a + b; };
  CHECK(ErrorFrom([&] {
          InclusiveScan(pool, Iota(1000), std::back_inserter(sums), add,
                        {.stop = stop.get_token()});
        }) == Status::kCancelled);
  CHECK(sums.size() < 1000);
}

TEST_CASE("Workers join an algorithm, in the caller's rounding mode") {
  Pool pool(2);
  for (const Algorithm run : kLoopAlgorithms) {
    std::array<int, 2> visits{};
    std::atomic<int> in_another_mode{0};
    Latch both(2);
    const auto visit = [&] {
      if (++visits.at(WorkerIndex().value()) == 1) both.ArriveAndWait();
      if (std::fegetround() != FE_UPWARD) ++in_another_mode;
    };
    std::fesetround(FE_UPWARD);
    run(pool, 1000, visit, {});
    std::fesetround(FE_TONEAREST);
    CHECK(in_another_mode == 0);
  }
}

TEST_CASE("A worker that helps with an algorithm gives way to an urgent job") {
  for (const Algorithm run : kLoopAlgorithms) {
    Pool pool(2);
    std::array<int, 2> visits{};
    std::atomic<bool> urgent_ran{false};
    std::atomic<int> visits_after{0};
    Latch both(2);
    const auto visit = [&] {
      const std::size_t worker = WorkerIndex().value();
      if (++visits.at(worker) == 1) {
        both.ArriveAndWait();
        if (worker == 0) pool.Push(VoidJob([&] { urgent_ran = true; }), {.priority = 1});
      }
      // The elements are slow until then, or the call would be over before a helper looked.
      urgent_ran ? void(++visits_after) : SleepFor(100us);
    };
    run(pool, 20'000, visit, {.grain = 4});
    pool.WaitIdle();
    CHECK(visits_after > 10'000);
  }
}

TEST_CASE("An algorithm keeps to `workers`, and checks that before it pushes its job") {
  for (const Algorithm run : kLoopAlgorithms) {
    Pool pool(4);
    Log<std::size_t> visitors;
    run(pool, 20'000, [&] { visitors.Add(WorkerIndex().value()); }, {.workers = 1});
    const std::vector<std::size_t> indexes = visitors.Items();
    CHECK(indexes == std::vector(indexes.size(), indexes.front()));
    pool.Close();
    CHECK_THROWS_AS(run(pool, 0, Nothing(), {.workers = 0}), std::invalid_argument);
    CHECK_THROWS_AS(run(pool, 1000, Nothing(), {.workers = 0}), std::invalid_argument);
  }
}

}  // namespace
}  // namespace jobpool::test
