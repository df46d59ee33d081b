// The inputs of the scans, the search and the filter, and the checks of their results. Each is a
// workload, as workloads.hpp describes them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <random>
#include <vector>

#include "harness/load.hpp"
#include "harness/measure.hpp"

namespace bench {

// A pass writes the inclusive prefix sums of `terms` to `sums`. The terms are whole numbers, so
// every grouping gives the sums exactly.
template <class T>
struct Prefixes {
  explicit Prefixes(const Load& load) : terms(load.jobs), sums(load.jobs) {
    for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = static_cast<T>(i % 1024);
  }

  void Reset() { std::ranges::fill(sums, T{-1}); }
  void Check() const {
    T sum = 0;
    const auto is_next = [&sum](T term, T written) { return (sum += term) == written; };
    Require(std::ranges::equal(terms, sums, is_next), "a prefix sum");
  }
  static std::size_t Units() { return 1; }

  std::vector<T> terms;
  std::vector<T> sums;
};

// A pass sets `found` to the index of the only match, which is a tenth of the way in.
struct Haystack {
  static constexpr auto kMatches = [](int value) { return value < 0; };

  explicit Haystack(const Load& load) : values(load.jobs, 1) { values[load.jobs / 10] = -1; }

  void Reset() { found = -1; }
  void Check() const { Require(found == std::ssize(values) / 10, "the match"); }
  static std::size_t Units() { return 1; }

  std::vector<int> values;
  std::ptrdiff_t found = -1;
};

// A pass copies a random half of `values` to `copies`, and sets `kept` to their number.
struct Mixture {
  static constexpr auto kKeeps = [](int value) { return value % 2 == 0; };

  explicit Mixture(const Load& load) : values(load.jobs), copies(load.jobs) {
    std::minstd_rand random;
    for (int& value : values) value = static_cast<int>(random());
  }

  void Reset() { std::ranges::fill(copies, -1); }
  void Check() const {
    std::size_t next = 0;
    std::size_t wrong = 0;
    for (const int value : values) {
      const auto is_kept = static_cast<std::size_t>(kKeeps(value));
      wrong += is_kept & static_cast<std::size_t>(copies[next] != value);
      next += is_kept;
    }
    Require(wrong == 0 && static_cast<std::ptrdiff_t>(next) == kept, "the copies");
  }
  static std::size_t Units() { return 1; }

  std::vector<int> values;
  std::vector<int> copies;
  std::ptrdiff_t kept = 0;
};

}  // namespace bench
