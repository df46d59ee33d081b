// The real-work loads that divide and conquer, written once for every library.
//
// A library's adapter is made from the Load, and has one or both of these:
//   Fork(a, b)   calls both, perhaps in parallel, and waits.
//   Group(fill)  calls fill(run), in which run(job) starts a job, and waits for those jobs.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>

#include "harness/job_loads.hpp"
#include "harness/load.hpp"
#include "harness/workloads.hpp"

namespace bench {

template <class Library>
std::uint64_t ForkFibonacci(Library& library, unsigned n) {
  if (n < 2) return n;
  std::uint64_t first = 0;
  std::uint64_t second = 0;
  library.Fork([&] { first = ForkFibonacci(library, n - 1); },
               [&] { second = ForkFibonacci(library, n - 2); });
  return first + second;
}

// Counts the solutions whose next queen is in columns [first, last). It halves that range until
// each square, attacked or not, is a branch of its own.
template <class Library>
std::uint64_t ForkQueens(Library& library, const Board& board, unsigned first, unsigned last) {
  if (last - first == 1) {
    if (!board.Safe(first)) return 0;
    const Board next = board.With(first);
    return next.Full() ? 1 : ForkQueens(library, next, 0, next.width);
  }
  const unsigned middle = (first + last) / 2;
  std::uint64_t left = 0;
  std::uint64_t right = 0;
  library.Fork([&] { left = ForkQueens(library, board, first, middle); },
               [&] { right = ForkQueens(library, board, middle, last); });
  return left + right;
}

template <class Library>
void ForkQuicksort(Library& library, std::span<int> values) {
  constexpr std::size_t kLongestSerial = 32;
  if (values.size() <= kLongestSerial) return SerialSort(values);
  const std::size_t pivot = Partition(values);
  library.Fork([&] { ForkQuicksort(library, values.first(pivot)); },
               [&] { ForkQuicksort(library, values.subspan(pivot + 1)); });
}

// Each board has a group, with a job for each safe square of its next row.
template <class Library>
std::uint64_t GroupQueens(Library& library, const Board& board) {
  if (board.Full()) return 1;
  std::array<std::uint64_t, Board::kMostColumns> solutions{};
  library.Group([&](const auto& run) {
    for (unsigned column = 0; column < board.width; ++column) {
      if (!board.Safe(column)) continue;
      run([&, column] { solutions[column] = GroupQueens(library, board.With(column)); });
    }
  });
  return std::accumulate(solutions.begin(), solutions.end(), std::uint64_t{0});
}

// Times `pass(library, workload)`, inside the library if it has an Enter.
template <class Library, class Workload>
Figures TimeInside(const Load& load, auto pass) {
  Library library(load);
  return TimePasses<Workload>(
      load, [&](Workload& workload) { Enter(library, [&] { pass(library, workload); }); });
}

template <class Library>
Figures NestedGroups(const Load& load) {
  return TimeInside<Library, Queens>(load, [](Library& library, Queens& queens) {
    queens.Give(GroupQueens(library, queens.board));
  });
}

template <class Library>
Figures FibonacciByForks(const Load& load) {
  return TimeInside<Library, Fibonacci>(load, [](Library& library, Fibonacci& fibonacci) {
    fibonacci.Give(ForkFibonacci(library, fibonacci.n));
  });
}

template <class Library>
Figures QueensByForks(const Load& load) {
  return TimeInside<Library, Queens>(load, [](Library& library, Queens& queens) {
    queens.Give(ForkQueens(library, queens.board, 0, queens.board.width));
  });
}

template <class Library>
Figures QuicksortByForks(const Load& load) {
  return TimeInside<Library, Unsorted>(
      load, [](Library& library, Unsorted& input) { ForkQuicksort(library, input.values()); });
}

template <class Library>
Runners ForkRunners() {
  return {{Method::kFibonacci, FibonacciByForks<Library>},
          {Method::kQueens, QueensByForks<Library>},
          {Method::kQuicksort, QuicksortByForks<Library>}};
}

}  // namespace bench
