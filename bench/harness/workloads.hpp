// The inputs of the real-work loads, and the checks of their results. No pool appears here.
//
// Each is made once and used for many passes. Reset() comes before a pass and Check() after it,
// both off the clock. A figure is the time of a pass divided by Units().
#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "harness/load.hpp"
#include "harness/measure.hpp"

namespace bench {

// Warms up on a tenth of the load, then gives the mean time of `pass(workload)` on the whole.
template <class Workload>
Figures TimePasses(const Load& load, std::invocable<Workload&> auto pass) {
  Figures figures;
  for (const Load& stage : {Scaled(load, 0.1), load}) {
    Workload workload(stage);
    const Clock::duration mean = MeanOfPasses(stage, [&] {
      workload.Reset();
      const Clock::duration time = Time([&] { pass(workload); });
      workload.Check();
      return time;
    });
    figures = PerJob(mean, workload.Units());
  }
  return figures;
}

// Spins, then adds a hash of its number to a sum that only its thread writes. Slots would make
// neighbouring jobs share a cache line, which on many cores costs as much as the pool does.
struct NumberedJob {
  std::size_t spin;
  std::size_t number;
  void operator()() const;
};

// Jobs numbered from 0, each of which must run once in a pass. A unit is a job, or a round of them.
class Jobs {
 public:
  explicit Jobs(const Load& load);

  NumberedJob operator[](std::size_t number) const { return {spin_, number}; }
  std::size_t size() const { return size_; }

  static void Reset();
  void Check() const;
  std::size_t Units() const { return units_; }

 private:
  std::size_t spin_;
  std::size_t units_;
  std::size_t size_;
  std::uint64_t expected_ = 0;
};

// A pass is Units() loops, each of which calls Body() for every index below size().
class SquareRoots {
 public:
  explicit SquareRoots(const Load& load);

  auto Body() {
    return [in = inputs_.data(), out = sums_.data()](std::size_t i) { out[i] += std::sqrt(in[i]); };
  }
  std::size_t size() const { return inputs_.size(); }

  void Reset();
  void Check() const;
  std::size_t Units() const { return loops_; }

 private:
  std::size_t loops_;
  std::vector<double> inputs_;
  std::vector<double> sums_;
  std::vector<double> expected_;
};

// A pass gives one number, which must equal what a plain serial method gave.
class Answer {
 public:
  void Give(std::uint64_t answer) { given_ = answer; }

  void Reset() { given_ = ~expected_; }
  void Check() const { Require(given_ == expected_, "the answer"); }
  static std::size_t Units() { return 1; }

 protected:
  explicit Answer(std::uint64_t expected) : expected_(expected) {}

 private:
  std::uint64_t expected_;
  std::uint64_t given_ = 0;
};

struct Fibonacci : Answer {
  explicit Fibonacci(const Load& load);

  unsigned n;
};

// A board with a queen on each of its first rows. The masks are of squares in the next row.
struct Board {
  static constexpr unsigned kMostColumns = 16;

  bool Full() const { return columns == (1U << width) - 1; }
  bool Safe(unsigned column) const { return ((columns | rising | falling) >> column & 1U) == 0; }
  Board With(unsigned column) const {
    const unsigned queen = 1U << column;
    return {width, columns | queen, (rising | queen) << 1U, (falling | queen) >> 1U};
  }

  unsigned width = 0;
  unsigned columns = 0;
  unsigned rising = 0;
  unsigned falling = 0;
};

// The answer is the number of ways to fill the empty board.
struct Queens : Answer {
  explicit Queens(const Load& load);

  Board board;
};

// The answer is the sum. The terms are whole numbers, so every grouping gives it exactly.
class Terms : public Answer {
 public:
  explicit Terms(const Load& load);

  std::span<const double> values() const { return values_; }
  void GiveSum(double sum) { Give(static_cast<std::uint64_t>(sum)); }

 private:
  std::vector<double> values_;
};

// A pass sorts values(), which are the same for every pool and every pass.
class Unsorted {
 public:
  explicit Unsorted(const Load& load) : input_(load.input), values_(load.jobs) {}

  std::span<int> values() { return values_; }

  void Reset();
  void Check() const;
  static std::size_t Units() { return 1; }

 private:
  Input input_;
  std::vector<int> values_;
  std::uint64_t fingerprint_ = 0;
};

// The serial steps of quicksort. They are compiled once, so that every pool runs the same
// instructions. Partition returns the index at which it left the pivot.
std::size_t Partition(std::span<int> values);
void SerialSort(std::span<int> values);

}  // namespace bench
