// A range whose elements may share memory is written by one thread.
#include <algorithm>
#include <atomic>
#include <compare>
#include <tuple>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

struct Row {
  int key;
  bool flag;
};

// What a zip of keys and bits yields.
struct RowProxy {
  operator Row() const { return {*key, *flag}; }
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): a proxy is assigned through.
  const RowProxy& operator=(Row row) const { return *key = row.key, *flag = row.flag, *this; }
  friend void swap(RowProxy a, RowProxy b) {
    const Row first = a;
    const Row second = b;
    a = second;
    b = first;
  }

  int* key;
  std::vector<bool>::iterator flag;
};

template <class Value, class Reference>
struct ZipIterator {
  using value_type = Value;
  using difference_type = std::ptrdiff_t;

  Reference operator*() const {
    if constexpr (std::is_same_v<Reference, RowProxy>) {
      return {key, flag};
    } else {
      return {*key, *flag};
    }
  }
  Reference operator[](difference_type n) const { return *(*this + n); }
  ZipIterator& operator+=(difference_type n) { return key += n, flag += n, *this; }
  ZipIterator& operator-=(difference_type n) { return *this += -n; }
  ZipIterator& operator++() { return *this += 1; }
  ZipIterator& operator--() { return *this -= 1; }
  ZipIterator operator++(int) { return ++*this - 1; }
  ZipIterator operator--(int) { return --*this + 1; }
  friend ZipIterator operator+(ZipIterator at, difference_type n) { return at += n; }
  friend ZipIterator operator+(difference_type n, ZipIterator at) { return at += n; }
  friend ZipIterator operator-(ZipIterator at, difference_type n) { return at -= n; }
  difference_type operator-(const ZipIterator& other) const { return key - other.key; }
  bool operator==(const ZipIterator& other) const { return key == other.key; }
  auto operator<=>(const ZipIterator& other) const { return key <=> other.key; }

  int* key = nullptr;
  std::vector<bool>::iterator flag;
};

template <class Value, class Reference = Value>
struct Zip {
  explicit Zip(int count) : keys(Iota(count)), flags(keys.size()) {}
  ZipIterator<Value, Reference> begin() { return {keys.data(), flags.begin()}; }
  ZipIterator<Value, Reference> end() { return begin() + std::ssize(keys); }

  Ints keys;
  std::vector<bool> flags;
};

// Notes whether two workers call it. The first gives the other time to come.
class WorkerWatch {
 public:
  void operator()() {
    seen_ |= 1U << WorkerIndex().value();
    if (!SawTwo() && ++calls_ % 2000 == 1) SleepFor(100us);
  }
  bool SawTwo() const { return seen_ == 3; }

 private:
  std::atomic<unsigned> seen_{0};
  std::atomic<unsigned> calls_{0};
};

TEST_CASE("Sort keeps a zip of keys and bits on one worker") {
  Pool pool(2);
  Zip<Row, RowProxy> rows(10'000);
  for (const RowProxy row : rows) {
    const int key = *row.key * 7919 % 10'000;
    row = Row{key, key % 3 == 0};
  }
  WorkerWatch watch;
  Sort(pool, rows, [&](Row a, Row b) { return watch(), a.key < b.key; });
  CHECK_FALSE(watch.SawTwo());
  CHECK(rows.keys == Iota(10'000));
  CHECK(std::ranges::all_of(rows, [](Row row) { return row.flag == (row.key % 3 == 0); }));
}

TEST_CASE("StableSort keeps a zip of keys and bits on one worker") {
  Pool pool(2);
  Zip<Row, RowProxy> rows(5000);
  for (const RowProxy row : rows) *row.flag = *row.key % 2 == 0;
  WorkerWatch watch;
  StableSort(pool, rows, [&](Row a, Row b) { return watch(), a.flag && !b.flag; });
  CHECK_FALSE(watch.SawTwo());
  Ints evens_first = Iota(5000);
  for (int& key : evens_first) key = key < 2500 ? 2 * key : 2 * key - 4999;
  CHECK(rows.keys == evens_first);
}

TEST_CASE("A scan and CopyIf write a zip of keys and bits on one worker") {
  Pool pool(2);
  Zip<Row, RowProxy> rows(10'000);
  WorkerWatch watch;
  // It is converted only as it is written.
  struct Watched {
    operator Row() const { return (*watch)(), Row{-1, true}; }
    WorkerWatch* watch;
  };
  const std::vector<Watched> input(10'000, {&watch});
  const auto earlier = [](Watched a, Watched) { return a; };
  const auto all = [](Watched) { return true; };
  SUBCASE("a scan") { InclusiveScan(pool, input, rows.begin(), earlier); }
  SUBCASE("CopyIf") { CopyIf(pool, input, rows.begin(), all); }
  CHECK_FALSE(watch.SawTwo());
  CHECK(rows.keys == Ints(10'000, -1));
  CHECK(rows.flags == std::vector<bool>(10'000, true));
}

TEST_CASE("ForEach keeps a zip of keys and bits on one worker") {
  Pool pool(2);
  WorkerWatch watch;
  const auto visit = [&](const auto&) { watch(); };
  SUBCASE("a proxy class") { ForEach(pool, Zip<Row, RowProxy>(100'000), visit); }
  SUBCASE("a pair") {
    ForEach(pool, Zip<std::pair<int&, std::vector<bool>::reference>>(100'000), visit);
  }
  CHECK_FALSE(watch.SawTwo());
}

TEST_CASE("ForEach shares out plain values, and tuples of real references") {
  Pool pool(2);
  Latch both(2);
  const auto meet = [&](const auto&) { both.ArriveAndWait(); };
  SUBCASE("values") { CHECK(ForEach(pool, Zip<Row>(2), meet) == Status::kOk); }
  SUBCASE("tuples") { CHECK(ForEach(pool, Zip<std::tuple<int&, bool>>(2), meet) == Status::kOk); }
}

}  // namespace
}  // namespace jobpool::test
