// The examples of the algorithms, in docs/forks.md and in their headers, and what those say of
// their results.
#include <doctest/doctest.h>
#include <jobpool/jobpool.hpp>

#include <cmath>
#include <cstddef>
#include <vector>

namespace {

TEST_CASE("Scans") {
  jobpool::Pool pool;
  std::vector<std::size_t> sizes = {3, 1, 4};
  std::vector<std::size_t> offsets(sizes.size());
  jobpool::ExclusiveScan(pool, sizes, offsets.begin(), std::size_t{0});  // 0, 3, 4
  jobpool::InclusiveScan(pool, sizes, sizes.begin());                    // 3, 4, 8
  CHECK(offsets == std::vector<std::size_t>{0, 3, 4});
  CHECK(sizes == std::vector<std::size_t>{3, 4, 8});
}

// The headers' examples leave out `jobpool::`.
TEST_CASE("scan.hpp, select.hpp and StableSort") {
  using Prices = std::vector<double>;
  jobpool::Pool pool;
  Prices prices = {200, 2.5, 2};

  StableSort(pool, prices, [](double a, double b) { return std::floor(a) < std::floor(b); });
  CHECK(prices == Prices{2.5, 2, 200});

  const auto dear = FindIf(pool, prices, [](double price) { return price > 100; });
  CHECK(*dear == 200);

  std::vector<double> cheap(prices.size());
  const auto is_cheap = [](double price) { return price < 10; };
  cheap.erase(CopyIf(pool, prices, cheap.begin(), is_cheap), cheap.end());
  CHECK(cheap == Prices{2.5, 2});

  InclusiveScan(pool, prices, prices.begin());
  CHECK(prices == Prices{2.5, 4.5, 204.5});
  ExclusiveScan(pool, prices, prices.begin(), 0.0);
  CHECK(prices == Prices{0, 2.5, 7});
}

}  // namespace
