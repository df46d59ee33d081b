// ForRange and its slots, LoopOptions::workers, and small loops deep in a recursion.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <set>
#include <stdexcept>

#include "api/fixtures.hpp"
#include "stress/dice.hpp"

namespace jobpool::test {
namespace {

using Ranged = std::function<void(std::size_t, std::size_t)>;
using Slotted = std::function<void(std::size_t, std::size_t, std::size_t)>;
using Indexed = std::function<void(std::size_t)>;
using Spans = std::vector<std::pair<std::size_t, std::size_t>>;

// Whether the ranges cover [0, count) once, and none is shorter than it may be.
bool Tiles(Spans ranges, std::size_t count, std::size_t grain) {
  std::ranges::sort(ranges);
  std::size_t next = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != next || end <= begin || end - begin < std::min(grain, count)) return false;
    next = end;
  }
  return next == count;
}

TEST_CASE("ForRange covers its bounds, in slots that nobody shares, for random loops and pools") {
  for (std::size_t seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Pool pool({.workers = 6, .callers_help = seed % 3 == 0});
    for (int round = 0; round < 20; ++round) {
      pool.Tune(1 + dice.Below(6));
      const std::size_t count = dice.Below(dice.Pick<std::size_t>({4, 100, 10'000}));
      const LoopOptions options{.grain = dice.Pick<std::size_t>({0, 0, 1, 7, 1000, SIZE_MAX}),
                                .workers = dice.Pick<std::size_t>({1, 2, 3, 100, kUnlimited})};
      // It has no lock, so ThreadSanitizer checks that a slot is handed over properly.
      std::vector<Spans> by_slot(std::min(options.workers, pool.Cap()));
      const Slotted note = [&](std::size_t begin, std::size_t end, std::size_t slot) {
        by_slot.at(slot).emplace_back(begin, end);
      };
      ForRange(pool, 0, count, note, options);
      Spans all;
      for (const Spans& own : by_slot) all.insert(all.end(), own.begin(), own.end());
      CHECK(Tiles(all, count, options.grain));

      Log<Spans::value_type> ranges;
      const Ranged add = [&](std::size_t begin, std::size_t end) { ranges.Add({begin, end}); };
      ForRange(pool, 0, count, add, options);
      CHECK(Tiles(ranges.Items(), count, options.grain));
    }
  }
}

TEST_CASE("Slots are dense after Tune has lowered the limit, and while it raises it") {
  Pool pool(8);
  pool.Tune(3);
  Latch all(3);
  Log<std::size_t> slots;
  const Slotted meet = [&](std::size_t begin, std::size_t /*end*/, std::size_t slot) {
    if (begin == 0) pool.Tune(8);
    if (begin < 3) all.ArriveAndWait();
    slots.Add(slot);
  };
  ForRange(pool, 0, std::size_t{20}, meet);
  const std::vector<std::size_t> seen = slots.Items();
  CHECK(std::set(seen.begin(), seen.end()) == std::set<std::size_t>{0, 1, 2});
}

TEST_CASE("ForRange neither overflows nor wraps at the ends of its type") {
  Pool pool(1);
  std::int64_t covered = 0;
  const auto add = [&](std::int8_t begin, std::int8_t end) { covered += end - begin; };
  ForRange(pool, std::int8_t{-128}, std::int8_t{127}, add);
  ForRange(pool, std::int8_t{1}, std::int8_t{0}, add);
  CHECK(covered == 255);

  Spans ranges;
  const Slotted note = [&](std::size_t begin, std::size_t end, std::size_t /*slot*/) {
    ranges.emplace_back(begin, end);
  };
  ForRange(pool, 0, SIZE_MAX, note, {.grain = SIZE_MAX / 3});
  CHECK(Tiles(ranges, SIZE_MAX, SIZE_MAX / 3));
  CHECK_THROWS_AS(ForRange(pool, -1, SIZE_MAX, note), std::invalid_argument);
  CHECK_THROWS_AS(ForRange(pool, 0, SIZE_MAX, Slotted()), std::invalid_argument);
}

TEST_CASE("No workers is a bad option, even for an empty loop") {
  Pool pool(1);
  const LoopOptions none{.workers = 0};
  for (const std::size_t count : {0U, 3U}) {
    const Ints numbers(count);
    const Indexed each = [](std::size_t) {};
    const Ranged ranged = [](std::size_t, std::size_t) {};
    CHECK(RejectsField("workers", [&] { For(pool, 0, count, each, none); }));
    CHECK(RejectsField("workers", [&] { ForRange(pool, 0, count, ranged, none); }));
    CHECK(RejectsField("workers", [&] {
      ForEach(
          pool, numbers, [](int) {}, none);
    }));
    CHECK(RejectsField("workers", [&] { Reduce(pool, numbers, 0, std::plus(), none); }));
  }
}

TEST_CASE("A loop or a reduction gets exactly `workers` threads, if the pool has more") {
  Pool pool(6);
  const Ints numbers = Iota(300);
  for (const std::size_t workers : {1U, 2U, 3U}) {
    for (const bool reduces : {false, true}) {
      Latch all(workers);
      std::vector<std::atomic<bool>> took_part(6);
      const auto visit = [&](int number) {
        if (!took_part[WorkerIndex().value()].exchange(true)) all.ArriveAndWait();
        std::this_thread::yield();
        return number;
      };
      const LoopOptions options{.workers = workers};
      CHECK((reduces ? TransformReduce(pool, numbers, 0, std::plus(), visit, options) == 44'850
                     : ForEach(pool, numbers, visit, options) == Status::kOk));
      CHECK(std::count(took_part.begin(), took_part.end(), true) == workers);
    }
  }
}

TEST_CASE("`workers` changes neither a reduction's grouping nor where bits may be cut") {
  Pool pool(4);
  Dice dice(1);
  const auto bracket = [](const std::string& a, const std::string& b) { return "(" + a + b + ")"; };
  for (int round = 0; round < 30; ++round) {
    const Strings words(dice.Below(300), "x");
    const LoopOptions any{.grain = dice.Below(4)};
    const LoopOptions few{.grain = any.grain, .workers = 1 + dice.Below(3)};
    CHECK(Reduce(pool, words, std::string("i"), bracket, few) ==
          Reduce(pool, words, std::string("i"), bracket, any));

    std::vector<bool> bits(dice.Below(2000));
    const auto flip = [&](auto bit) { bit.flip(); };
    CHECK(ForEach(pool, bits, flip, few) == Status::kOk);
    CHECK(std::ranges::count(bits, false) == 0);
  }
}

TEST_CASE("A sum that adds two pieces side by side has the bits of one that does not") {
  Pool pool(3);
  Dice dice(2);
  const auto add = [](double a, double b) { return a + b; };
  for (int round = 0; round < 40; ++round) {
    std::vector<double> terms(dice.Below(dice.Pick<std::size_t>({6, 100, 40'000})));
    for (double& term : terms) term = 1 / static_cast<double>(1 + dice.Below(1000));
    const LoopOptions options{.grain = dice.Pick<std::size_t>({0, 0, 3}),
                              .workers = dice.Pick<std::size_t>({2, kUnlimited})};
    CHECK(Reduce(pool, terms, 0.1, std::plus(), options) ==
          Reduce(pool, terms, 0.1, add, {.grain = options.grain}));
  }
}

TEST_CASE("P8: a loop with few workers stops and throws as any other does") {
  Pool pool(3);
  std::stop_source source;
  const LoopOptions options{.stop = source.get_token(), .workers = 2};
  const Indexed fail = [](std::size_t i) { i == 5 ? void(Throw{"five"}()) : void(); };
  CHECK_THROWS_WITH(For(pool, 0, SIZE_MAX, fail, options), "five");
  const auto add = [](int a, int b) { return a + b == 4950 ? Throw{"the last sum"}() : a + b; };
  CHECK_THROWS_WITH(Reduce(pool, Iota(100), 0, add, options), "the last sum");
  const Indexed stop = [&](std::size_t /*index*/) { source.request_stop(); };
  CHECK(ErrorFrom([&] { For(pool, 0, SIZE_MAX, stop, options); }) == Status::kCancelled);
}

// Calls `body` where forks are plain calls: many were not stolen, and several are waiting.
void WhereForksAreUnwanted(Pool& pool, const VoidJob& body, int depth = 8) {
  if (depth != 0)
    return ForkJoin(
        pool, [&] { WhereForksAreUnwanted(pool, body, depth - 1); }, Nothing());
  for (int i = 0; i < 2000; ++i) ForkJoin(pool, Nothing(), Nothing());
  body();
}

TEST_CASE("A small loop whose forks nobody wants still runs in order, stops and throws") {
  Pool pool(1);
  WhereForksAreUnwanted(pool, [&] {
    Ints seen;
    std::stop_source source;
    const Indexed visit = [&](std::size_t i) {
      seen.push_back(static_cast<int>(i));
      if (i == 4) source.request_stop();
      if (i == 6) Throw{"six"}();
    };
    const LoopOptions stops{.stop = source.get_token()};
    CHECK(ErrorFrom([&] { For(pool, 0, std::size_t{10}, visit, stops); }) == Status::kCancelled);
    CHECK(std::exchange(seen, {}) == Iota(5));
    CHECK_THROWS_WITH(For(pool, 0, std::size_t{10}, visit), "six");
    CHECK(std::exchange(seen, {}) == Iota(7));
    ForkJoin(pool, Append{&seen, 0}, Append{&seen, 1}, Append{&seen, 2});
    CHECK(std::exchange(seen, {}) == Iota(3));
    const Indexed cancel = [&](std::size_t i) { visit(i), pool.Cancel(); };
    CHECK(ErrorFrom([&] { For(pool, 0, std::size_t{10}, cancel); }) == Status::kCancelled);
    CHECK(seen == Iota(1));
  });
}

TEST_CASE("P4: a small loop that began as plain calls is shared once a worker is free") {
  for (const bool is_loop : {false, true}) {
    Pool pool(2);
    Blocker other(pool);
    WhereForksAreUnwanted(pool, [&] {
      Latch both(2);
      const Indexed visit = [&](std::size_t i) {
        if (i != 0) return both.ArriveAndWait();
        other.Open();
        CHECK(PollUntil([&] { return pool.Running() == 1; }));
      };
      if (is_loop) return For(pool, 0, std::size_t{3}, visit);
      ForkJoin(
          pool, [&] { visit(0); }, [&] { visit(1); }, [&] { visit(2); });
    });
  }
}

TEST_CASE("A helping caller's call counts as one job, however it ends") {
  Pool pool({.workers = 2, .callers_help = true});
  const Indexed look = [&](std::size_t /*index*/) { CHECK(pool.RunningJobs().size() == 1); };
  For(pool, 0, std::size_t{1}, look);
  CHECK_THROWS_WITH(ForkJoin(pool, Throw{"mine"}, Nothing()), "mine");
  const PoolStats stats = pool.Stats();
  CHECK((stats.accepted == 2 && stats.succeeded == 1 && stats.failed == 1 && stats.running == 0));

  pool.Pause();
  Background paused([&] { return ErrorFrom([&] { For(pool, 0, std::size_t{1}, look); }); });
  REQUIRE(PollUntil([&] { return pool.JobQueue().Size() == 1; }));
  pool.Cancel();
  CHECK(paused.Join() == Status::kCancelled);
  CHECK(ErrorFrom([&] { For(pool, 0, std::size_t{1}, look); }) == Status::kClosed);
}

}  // namespace
}  // namespace jobpool::test
