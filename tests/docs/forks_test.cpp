// The examples of docs/forks.md, and what that page says of their results.
#include <doctest/doctest.h>
#include <jobpool/jobpool.hpp>

#include <cmath>
#include <cstddef>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

TEST_CASE("For and ForEach") {
  jobpool::Pool pool;
  std::vector<double> roots(1000);
  jobpool::For(pool, 0, roots.size(), [&](std::size_t i) { roots[i] = std::sqrt(i); });
  const jobpool::Status status = jobpool::ForEach(pool, roots, [](double& root) { root *= 2; });
  CHECK(status == jobpool::Status::kOk);
  CHECK(roots[900] == 60);
  CHECK_THROWS_AS(jobpool::For(pool, -1, roots.size(), [](std::size_t) {}), std::invalid_argument);
}

TEST_CASE("ForRange") {
  using jobpool::ForRange;
  jobpool::Pool pool;
  const std::vector<double> prices(1000, 0.5);
  std::vector<double> sums(4);
  const auto add = [&](std::size_t begin, std::size_t end, std::size_t slot) {
    for (std::size_t i = begin; i < end; ++i) sums[slot] += prices[i];
  };
  ForRange(pool, 0, prices.size(), add, {.workers = sums.size()});
  CHECK(std::accumulate(sums.begin(), sums.end(), 0.0) == 500);
}

TEST_CASE("Reduce and TransformReduce") {
  jobpool::Pool pool;
  const std::vector<std::string> words = {"fork", "and", "join"};
  const std::string joined = jobpool::Reduce(pool, words, std::string(">"), std::plus());
  const std::size_t letters = jobpool::TransformReduce(
      pool, words, std::size_t{0}, std::plus(), [](const std::string& s) { return s.size(); });
  CHECK(joined == ">forkandjoin");
  CHECK(letters == 11);
}

}  // namespace
