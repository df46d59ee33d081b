// skynet: a ten-way recursion that sums the numbers of its leaves.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "harness/load.hpp"
#include "harness/recursive_loads.hpp"
#include "harness/workloads.hpp"

namespace bench {

inline constexpr std::size_t kSkynetWays = 10;

// It has the most leaves that are a power of ten, and no more than the load's jobs.
struct Skynet : Answer {
  explicit Skynet(const Load& load) : Skynet(PowerOfTen(load.jobs)) {}

  std::uint64_t leaves;

 private:
  explicit Skynet(std::uint64_t count) : Answer(count * (count - 1) / 2), leaves(count) {}
  static std::uint64_t PowerOfTen(std::size_t most) {
    return most < kSkynetWays ? 1 : kSkynetWays * PowerOfTen(most / kSkynetWays);
  }
};

// `each(library, child)` calls `child` with every number below kSkynetWays, and waits.
template <class Library>
std::uint64_t SumOfLeaves(Library& library, auto each, std::uint64_t first, std::uint64_t count) {
  if (count == 1) return first;
  std::array<std::uint64_t, kSkynetWays> sums{};
  const std::uint64_t part = count / kSkynetWays;
  each(library,
       [&](std::size_t way) { sums[way] = SumOfLeaves(library, each, first + way * part, part); });
  return std::accumulate(sums.begin(), sums.end(), std::uint64_t{0});
}

template <class Library>
Figures TimeSkynet(const Load& load, auto each) {
  return TimeInside<Library, Skynet>(load, [each](Library& library, Skynet& skynet) {
    skynet.Give(SumOfLeaves(library, each, 0, skynet.leaves));
  });
}

template <class Library>
Figures SkynetByGroups(const Load& load) {
  return TimeSkynet<Library>(load, [](Library& library, const auto& child) {
    library.Group([&](const auto& run) {
      for (std::size_t way = 0; way < kSkynetWays; ++way) run([&child, way] { child(way); });
    });
  });
}

template <class Library>
Runners SkynetRunners() {
  return {{Method::kSkynet, SkynetByGroups<Library>},
          {Method::kSkynetByForkJoin, SkynetByGroups<Library>}};
}

}  // namespace bench
