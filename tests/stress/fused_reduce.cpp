// A reduction has the same bits on any pool, even where the compiler fuses multiplications with
// additions. It is built for this machine's own processor, so that the compiler may.
#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <jobpool/pool.hpp>
#include <jobpool/reduce.hpp>
#include <set>
#include <vector>

namespace jobpool::test {
namespace {

struct Complex {
  double real;
  double imaginary;
};

TEST_CASE("P17: fused arithmetic does not make a reduction's bits depend on the pool") {
  Pool one(1);
  Pool four(4);
  for (std::size_t seed = 0; seed < 30; ++seed) {
    std::vector<Complex> turns;
    for (std::size_t i = 0; i < 100; ++i) {
      const auto angle = static_cast<double>(100 * seed + i);
      turns.push_back({std::cos(angle), std::sin(angle)});
    }
    const auto times = [](Complex a, Complex b) {
      return Complex{a.real * b.real - a.imaginary * b.imaginary,
                     a.real * b.imaginary + a.imaginary * b.real};
    };
    const auto area = [](Complex a) { return a.real * a.imaginary; };
    std::set<std::uint64_t> products;
    std::set<std::uint64_t> sums;
    for (Pool* pool : {&one, &four}) {
      products.insert(
          std::bit_cast<std::uint64_t>(Reduce(*pool, turns, Complex{1, 0}, times).real));
      sums.insert(std::bit_cast<std::uint64_t>(
          TransformReduce(*pool, turns, 0.0, std::plus(), area, {.grain = 50})));
    }
    CHECK(products.size() == 1);
    CHECK(sums.size() == 1);
  }
}

}  // namespace
}  // namespace jobpool::test
