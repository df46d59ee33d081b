// InclusiveScan and ExclusiveScan. What they share with the loops is in algorithm_rules_test.cpp.
#include <array>
#include <atomic>
#include <cstdint>
#include <iterator>
#include <numeric>

#include "api/fixtures.hpp"
#include "stress/dice.hpp"

namespace jobpool::test {
namespace {

// A word is the map x -> high * x + low. Composing those is associative, and does not commute.
std::uint64_t ComposeMaps(std::uint64_t f, std::uint64_t g) {
  const std::uint64_t slope = (f >> 32U | 1U) * (g >> 32U | 1U);
  return slope << 32U | static_cast<std::uint32_t>((g >> 32U | 1U) * f + g);
}

// Compares both scans with the standard library's, in place or not.
template <class T, class Combine>
void CheckScans(Pool& pool, Dice& dice, const std::vector<T>& terms, T init, Combine combine) {
  const LoopOptions options{.grain = dice.Pick<std::size_t>({0, 0, 1, 3, 64, SIZE_MAX})};
  const bool in_place = dice.OneIn(2);
  std::vector<T> expected(terms.size());
  std::vector<T> sums = terms;
  const std::vector<T>& input = in_place ? sums : terms;

  std::partial_sum(terms.begin(), terms.end(), expected.begin(), combine);
  CHECK((InclusiveScan(pool, input, sums.begin(), combine, options) == sums.end()));
  CHECK(sums == expected);

  sums = terms;
  std::exclusive_scan(terms.begin(), terms.end(), expected.begin(), init, combine);
  CHECK((ExclusiveScan(pool, input, sums.begin(), init, combine, options) == sums.end()));
  CHECK(sums == expected);
}

TEST_CASE("Scans agree with the standard library's, for random lengths, grains and pools") {
  for (std::size_t seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Pool pool({.workers = 1 + seed % 4, .callers_help = seed % 3 == 0});
    for (std::size_t round = 0; round < 16; ++round) {
      const std::size_t count = round < 3 ? round : dice.Below(dice.Pick<std::size_t>({40, 5000}));
      std::vector<std::uint64_t> maps(count);
      std::vector<double> wholes(count);
      Strings letters(count % 300);
      for (std::uint64_t& map : maps) map = dice.NewSeed();
      for (double& whole : wholes) whole = static_cast<double>(dice.Below(1000));
      for (std::string& letter : letters) letter = std::to_string(dice.Below(10));
      CheckScans(pool, dice, maps, dice.NewSeed(), ComposeMaps);
      CheckScans(pool, dice, wholes, 7.0, std::plus());
      CheckScans(pool, dice, letters, std::string(">"), std::plus());
    }
  }
}

// An addition in which the first worker to come waits for a second, so that both passes are run.
template <class T>
struct AddOnTwoWorkers {
  T operator()(T a, T b) {
    if (WorkerIndex() && !has_come.at(*WorkerIndex()).exchange(true)) both.ArriveAndWait();
    return a + b;
  }

  std::array<std::atomic<bool>, 2> has_come{};
  Latch both{2};
};

TEST_CASE("A scan has the same bits on one worker as on two") {
  Dice dice(1);
  Pool one(1);
  Pool two(2);
  std::vector<double> terms(5000);
  for (double& term : terms) term = 1.0 / static_cast<double>(1 + dice.Below(1000));
  for (const std::size_t grain : {0U, 2U, 7U, 1000U}) {
    std::vector<double> alone = terms;
    std::vector<double> shared = terms;
    InclusiveScan(one, std::as_const(terms), alone.begin(), std::plus(), {.grain = grain});
    InclusiveScan(two, shared, shared.begin(), AddOnTwoWorkers<double>(), {.grain = grain});
    CHECK(alone == shared);
  }
}

TEST_CASE("A scan of integers is right when one worker finishes blocks that another need not sum") {
  Pool pool(2);
  Ints ones(5000, 1);
  ExclusiveScan(pool, ones, ones.begin(), 0, AddOnTwoWorkers<int>());
  CHECK(ones == Iota(5000));
}

TEST_CASE("A scan reads bits, writes bits in place, and appends") {
  Dice dice(1);
  Pool pool(3);
  std::vector<bool> bits;
  while (bits.size() < 3000) bits.push_back(dice.OneIn(3));

  Ints expected_ranks;
  Ints ranks;
  std::exclusive_scan(bits.begin(), bits.end(), std::back_inserter(expected_ranks), 0);
  ExclusiveScan(pool, bits, std::back_inserter(ranks), 0);
  CHECK(ranks == expected_ranks);

  std::vector<bool> parities;
  std::partial_sum(bits.begin(), bits.end(), std::back_inserter(parities), std::not_equal_to());
  CHECK((InclusiveScan(pool, bits, bits.begin(), std::not_equal_to(), {.grain = 3}) == bits.end()));
  CHECK(bits == parities);
}

TEST_CASE("A scan does not take an element for the size of a vector") {
  struct Extend {
    Ints operator()(Ints list, int item) const { return list.push_back(item), list; }
    Ints operator()(Ints /*a*/, const Ints& /*b*/) const { return {-1}; }
  };
  Pool pool(2);
  std::vector<Ints> lists(50);
  ExclusiveScan(pool, Iota(50), lists.begin(), Ints(), Extend());
  for (int i = 0; i < 50; ++i) CHECK(lists[static_cast<std::size_t>(i)] == Iota(i));
}

TEST_CASE("A scan whose value is 256 KiB needs little more stack than a serial one") {
  using Counts = std::array<std::uint8_t, 256 * 1024>;
  const auto add = [](Counts a, const Counts& b) {
    a[0] = static_cast<std::uint8_t>(a[0] + b[0]);
    return a;
  };
  std::vector<Counts> counts(32);
  for (Counts& one : counts) one[0] = 1;
  Pool pool({.workers = 2, .stack_size = std::size_t{2} << 20});
  InclusiveScan(pool, counts, counts.begin(), add, {.grain = 2});
  for (std::size_t i = 0; i < counts.size(); ++i) CHECK(counts[i][0] == i + 1);
}

}  // namespace
}  // namespace jobpool::test
