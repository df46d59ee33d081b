// FindIf and CopyIf. What they share with the loops is in algorithm_rules_test.cpp.
#include <algorithm>
#include <cstdint>
#include <iterator>
#include <new>
#include <ranges>

#include "api/fixtures.hpp"
#include "stress/dice.hpp"

namespace jobpool::test {
namespace {

using IntTest = std::function<bool(const int&)>;

TEST_CASE(
    "FindIf and CopyIf agree with the standard library, for random lengths, grains and pools") {
  for (std::size_t seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Pool pool({.workers = 1 + seed % 4, .callers_help = seed % 3 == 0});
    for (std::size_t round = 0; round < 24; ++round) {
      const LoopOptions options{.grain = dice.Pick<std::size_t>({0, 0, 1, 3, 64, 65, SIZE_MAX})};
      const auto odds = dice.Pick<std::size_t>({1, 2, 30, 2000});
      Ints numbers(round < 3 ? round : dice.Below(dice.Pick<std::size_t>({40, 5000})));
      for (int& number : numbers) number = static_cast<int>(dice.Below(1'000'000));
      const auto matches = [odds](int n) { return static_cast<std::size_t>(n) % odds == 0; };
      Ints asked(numbers.size());
      const IntTest counted = [&](const int& number) {
        ++asked[static_cast<std::size_t>(&number - numbers.data())];
        return matches(number);
      };

      Ints expected;
      std::ranges::copy_if(numbers, std::back_inserter(expected), matches);
      Ints copies(expected.size());
      CHECK((CopyIf(pool, numbers, copies.begin(), counted, options) == copies.end()));
      CHECK(copies == expected);
      CHECK(asked == Ints(numbers.size(), 1));

      Ints appended;
      CopyIf(pool, numbers, std::back_inserter(appended), counted, options);
      CHECK(appended == expected);

      CHECK((FindIf(pool, numbers, counted, options) == std::ranges::find_if(numbers, matches)));
    }
  }
}

TEST_CASE("FindIf gives the first match, whether that is seen before or after a later one") {
  Pool pool(2);
  const Ints numbers = Iota(2);
  for (int round = 0; round < 40; ++round) {
    Latch both(2);
    Gate returned;
    const IntTest both_match = [&](int number) {
      both.ArriveAndWait();
      number == round % 2 ? returned.Open() : returned.Wait();
      return true;
    };
    CHECK((FindIf(pool, numbers, both_match) == numbers.begin()));
  }
}

// Before version 16, clang cannot compile the views of libstdc++.
#if !defined(__clang__) || __clang_major__ >= 16
TEST_CASE("FindIf searches from the front and stops early, in a range as long as its type allows") {
  Pool pool(3);
  const auto all = std::views::iota(INT64_MIN, INT64_MAX);
  for (const std::size_t grain : {0U, 1000U}) {
    // Nearly all that is not at the front matches, and a thread that went there would stop the
    // rest.
    const auto matches = [](std::int64_t number) { return number >= INT64_MIN + 100'000; };
    CHECK(*FindIf(pool, all, matches, {.grain = grain}) == INT64_MIN + 100'000);
  }
}

TEST_CASE("CopyIf throws for a range whose bits no memory could hold") {
  Pool pool(1);
  const auto all = std::views::iota(INT64_MIN, INT64_MAX);
  const auto never = [](std::int64_t) { return false; };
  std::int64_t copy = 0;
  CHECK_THROWS_AS(CopyIf(pool, all, &copy, never, {.grain = 1}), std::bad_alloc);
}
#endif

TEST_CASE("FindIf keeps a match that it had when it was stopped") {
  Pool pool(1);
  std::stop_source stop;
  const Ints numbers = Iota(100);
  const IntTest stops = [&](int number) { return number == 7 && stop.request_stop(); };
  CHECK(*FindIf(pool, numbers, stops, {.stop = stop.get_token()}) == 7);
}

TEST_CASE("FindIf and CopyIf read and write bits") {
  Pool pool(3);
  std::vector<bool> bits(3000);
  for (std::size_t i = 1000; i < bits.size(); i += 2) bits[i] = true;
  CHECK(FindIf(pool, bits, std::identity()) - bits.begin() == 1000);
  std::vector<bool> ones(1000);
  CHECK((CopyIf(pool, bits, ones.begin(), std::identity()) == ones.end()));
  CHECK(ones == std::vector<bool>(1000, true));
}

TEST_CASE("CopyIf asks on several workers, but appends on one") {
  Pool pool(2);
  Latch both(2);
  const IntTest meets = [&](int number) {
    if (number == 0 || number == 999) both.ArriveAndWait();
    return true;
  };
  const Ints numbers = Iota(1000);
  Ints appended;
  CopyIf(pool, numbers, std::back_inserter(appended), meets);
  CHECK(appended == numbers);
}

}  // namespace
}  // namespace jobpool::test
