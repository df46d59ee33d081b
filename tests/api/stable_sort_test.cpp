// StableSort. It merges small elements in one way and all others in another, so each test has both.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "api/fixtures.hpp"
#include "stress/dice.hpp"

namespace jobpool::test {
namespace {

// The elements are the numbers from 0, which an order may use to look up keys.
using OrderOfIds = std::function<bool(int, int)>;

constexpr int kNoId = -1;

struct CopiedId {
  int id;
};

struct MovedId {
  explicit MovedId(int given) : id(given) {}
  MovedId(MovedId&& other) noexcept : id(std::exchange(other.id, kNoId)) {}
  MovedId& operator=(MovedId&& other) noexcept {
    id = std::exchange(other.id, kNoId);
    return *this;
  }
  int id;
};

// Sorts the ids as Elements, between two that must not be touched. Even if it throws, `ids` is left
// as the range was.
template <class Element>
void StableSortAs(Pool& pool, Ints& ids, const OrderOfIds& less) {
  std::vector<Element> elements;
  elements.push_back(Element{kNoId});
  for (const int id : ids) elements.push_back(Element{id});
  elements.push_back(Element{kNoId});
  const auto copy_back = OnDestruction([&] {
    CHECK(elements.front().id == kNoId);
    CHECK(elements.back().id == kNoId);
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = elements[i + 1].id;
  });
  StableSort(pool, std::span(&elements[1], ids.size()), [&](const Element& a, const Element& b) {
    if (a.id == kNoId || b.id == kNoId) FAIL_CHECK("it compared something that is no element");
    return less(a.id, b.id);
  });
}

constexpr std::array kStableSorts{&StableSortAs<CopiedId>, &StableSortAs<MovedId>};

// The keys are random below `bound`, on top of a line with that slope.
OrderOfIds ByKeys(Dice& dice, int count, std::size_t bound, int slope = 0) {
  Ints keys = Iota(count);
  for (int& key : keys) key = key * slope + static_cast<int>(dice.Below(bound));
  return [keys](int a, int b) { return keys.data()[a] < keys.data()[b]; };
}

bool HasEveryId(const Ints& ids) {
  Ints times(ids.size());
  for (const int id : ids) {
    if (id == kNoId || ++times.data()[id] > 1) return false;
  }
  return true;
}

TEST_CASE("StableSort agrees with std::stable_sort, for random lengths, keys and pools") {
  for (std::size_t seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Pool pool({.workers = 1 + seed % 4, .callers_help = seed % 3 == 0});
    for (int round = 0; round < 16; ++round) {
      const auto random = static_cast<int>(dice.Below(dice.Pick<std::size_t>({10, 40, 600})));
      const int count = round < 3 ? round : round == 3 ? 8200 + random : random;
      const auto bound = dice.Pick<std::size_t>({1, 2, 20, 1'000'000});
      const OrderOfIds less = ByKeys(dice, count, bound, dice.Pick({0, 0, 1, -1}));
      Ints expected = Iota(count);
      std::stable_sort(expected.data(), expected.data() + count,
                       [&](int a, int b) { return less(a, b); });
      for (const auto sort : kStableSorts) {
        Ints ids = Iota(count);
        sort(pool, ids, less);
        CHECK(ids == expected);
      }
    }
  }
}

TEST_CASE("P8: whichever comparison throws, StableSort rethrows and has lost no element") {
  Dice dice(1);
  Pool pool(3);
  for (const auto sort : kStableSorts) {
    // The keys rise, so that the last merge takes strides, and the first ones do not.
    const OrderOfIds less = ByKeys(dice, 70, 12, 1);
    for (int nth = 0, calls = 1; nth < calls; ++nth) {
      Ints ids = Iota(70);
      calls = 0;
      try {
        sort(pool, ids, [&](int a, int b) { return calls++ == nth ? Throw{"no"}() : less(a, b); });
        CHECK(calls == nth);
      } catch (const std::runtime_error&) {
        ++calls;
      }
      CHECK(HasEveryId(ids));
    }
  }
}

TEST_CASE("P8: StableSort loses no element to an exception in a merge that is shared out") {
  constexpr int kCount = 8200;
  Dice dice(1);
  Pool pool(3);
  const OrderOfIds less = ByKeys(dice, kCount, 1'000'000);
  for (const auto sort : kStableSorts) {
    // Only the merge that joins the two sides of `cut` compares across it, once the check for a
    // sorted range is over. It begins with a search for where to split.
    for (const int cut : {kCount / 4 * 3, kCount / 2}) {
      for (const int nth : {2, 500, 3000}) {
        Ints ids = Iota(kCount);
        std::atomic<int> calls{0};
        const OrderOfIds throws = [&](int a, int b) {
          if ((a < cut) != (b < cut) && calls++ == nth) Throw{"no"}();
          return less(a, b);
        };
        CHECK_THROWS_WITH(sort(pool, ids, throws), "no");
        CHECK(HasEveryId(ids));
      }
    }
  }
}

TEST_CASE("P8: StableSort brings back a half that was sorted while the other threw") {
  Pool pool(2);
  for (const auto sort : kStableSorts) {
    Ints ids = Iota(400);
    Gate right_begun;
    // Neither of these two is among the first few, which show that the range is not sorted.
    const OrderOfIds throws = [&](int a, int b) {
      if (a == 399 || b == 399) right_begun.Open();
      if (a == 100 || b == 100) right_begun.Wait(), Throw{"no"}();
      return a > b;
    };
    CHECK_THROWS_WITH(sort(pool, ids, throws), "no");
    CHECK(HasEveryId(ids));
  }
}

TEST_CASE("StableSort leaks nothing, whichever move throws") {
  struct Fragile {
    Fragile(int given, std::shared_ptr<int> shared) : id(given), moves_left(std::move(shared)) {}
    Fragile(const Fragile& other) : id(other.id), moves_left(other.moves_left) {
      if (--*moves_left == 0) Throw{"no"}();
    }
    Fragile& operator=(const Fragile& other) = default;
    int id;
    std::shared_ptr<int> moves_left;
  };
  Pool pool(1);
  for (int nth = 1; nth <= 20; ++nth) {
    const auto moves_left = std::make_shared<int>(-1);
    std::vector<Fragile> elements;
    for (int id = 0; id < 16; ++id) elements.emplace_back(id, moves_left);
    *moves_left = nth;
    const auto later = [](const Fragile& a, const Fragile& b) { return a.id > b.id; };
    CHECK_THROWS_WITH(StableSort(pool, elements, later), "no");
    CHECK(moves_left.use_count() == 17);
  }
}

TEST_CASE("With no strict weak order, StableSort stays within the range and loses no element") {
  std::atomic<std::uint32_t> calls{0};
  const std::vector<OrderOfIds> orders{
      [](int, int) { return true; },
      [](int a, int b) { return (a + 1) % 3 == b % 3; },
      [&](int, int) { return (++calls * 2654435761U >> 20U) % 2 == 0; },
  };
  Pool pool(3);
  for (const OrderOfIds& order : orders) {
    for (const int count : {2, 7, 100, 4200}) {
      for (const auto sort : kStableSorts) {
        Ints ids = Iota(count);
        sort(pool, ids, order);
        CHECK(HasEveryId(ids));
      }
    }
  }
}

TEST_CASE("StableSort is one job that other workers join, and once begun it ignores Cancel") {
  Pool pool(2);
  Ints ids = Iota(2000);
  std::array<int, 2> calls{};
  Latch both(2);
  StableSortAs<CopiedId>(pool, ids, [&](int a, int b) {
    if (++calls.at(WorkerIndex().value()) == 100) pool.Cancel(), both.ArriveAndWait();
    return a > b;
  });
  CHECK(std::ranges::is_sorted(ids, std::greater()));
  CHECK(pool.Stats().accepted == 1);
  CHECK(ErrorFrom([&] { StableSortAs<CopiedId>(pool, ids, std::less()); }) == Status::kClosed);
}

}  // namespace
}  // namespace jobpool::test
