#include "harness/workloads.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace bench {
namespace {

// Scatters neighbouring numbers, so that a sum of hashes tells one set of numbers from another.
std::uint64_t Hash(std::uint64_t number) {
  constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  std::uint64_t bits = (number + 1) * kOddMultiplier;
  bits = (bits ^ bits >> 32U) * kOddMultiplier;
  return bits ^ bits >> 29U;
}

// One for each thread that has run a job. Processors fetch cache lines in pairs.
struct alignas(128) Tally {
  std::uint64_t sum = 0;
};

std::mutex tallies_mutex;
std::deque<Tally> tallies;

Tally& OwnTally() {
  thread_local Tally* own = nullptr;
  if (own == nullptr) {
    const std::lock_guard lock(tallies_mutex);
    own = &tallies.emplace_back();
  }
  return *own;
}

std::uint64_t FibonacciByLoop(std::size_t n) {
  std::uint64_t current = 0;
  for (std::uint64_t next = 1; n > 0; --n) current = std::exchange(next, current + next);
  return current;
}

Board EmptyBoard(const Load& load) {
  if (load.size > Board::kMostColumns) throw std::invalid_argument("the board is too wide");
  return {.width = static_cast<unsigned>(load.size)};
}

std::uint64_t Solutions(const Board& board) {
  if (board.Full()) return 1;
  std::uint64_t solutions = 0;
  for (unsigned column = 0; column < board.width; ++column) {
    if (board.Safe(column)) solutions += Solutions(board.With(column));
  }
  return solutions;
}

// The terms count from 0 up to this and start again.
constexpr std::uint64_t kTermPeriod = 1024;

std::uint64_t SumOfTerms(std::uint64_t count) {
  const auto below = [](std::uint64_t limit) { return limit * (limit - 1) / 2; };
  return count / kTermPeriod * below(kTermPeriod) + below(count % kTermPeriod);
}

int ValueAt(Input input, std::size_t index) {
  constexpr std::uint64_t kFewDistinct = 16;
  if (input == Input::kSorted) return static_cast<int>(index);
  const std::uint64_t random = Hash(index) >> 33U;
  return static_cast<int>(input == Input::kFewDistinct ? random % kFewDistinct : random);
}

// It does not depend on the order.
std::uint64_t Fingerprint(std::span<const int> values) {
  std::uint64_t sum = 0;
  for (const int value : values) sum += Hash(static_cast<std::uint64_t>(value));
  return sum;
}

}  // namespace

void NumberedJob::operator()() const {
  Spin(spin);
  OwnTally().sum += Hash(number);
}

Jobs::Jobs(const Load& load)
    : spin_(load.work.spin),
      units_(load.jobs),
      size_(load.method == Method::kRounds ? load.jobs * load.size : load.jobs) {
  for (std::size_t number = 0; number < size_; ++number) expected_ += Hash(number);
}

void Jobs::Reset() {
  const std::lock_guard lock(tallies_mutex);
  for (Tally& tally : tallies) tally.sum = 0;
}

void Jobs::Check() const {
  const std::lock_guard lock(tallies_mutex);
  std::uint64_t sum = 0;
  for (const Tally& tally : tallies) sum += tally.sum;
  Require(sum == expected_, "the set of jobs that ran");
}

SquareRoots::SquareRoots(const Load& load)
    : loops_(load.jobs), inputs_(load.size), sums_(load.size), expected_(load.size) {
  for (std::size_t i = 0; i < load.size; ++i) {
    inputs_[i] = static_cast<double>(i) + 0.5;
    const double root = std::sqrt(inputs_[i]);
    for (std::size_t loop = 0; loop < loops_; ++loop) expected_[i] += root;
  }
}

void SquareRoots::Reset() { std::fill(sums_.begin(), sums_.end(), 0); }

void SquareRoots::Check() const { Require(sums_ == expected_, "a sum of square roots"); }

Fibonacci::Fibonacci(const Load& load)
    : Answer(FibonacciByLoop(load.size)), n(static_cast<unsigned>(load.size)) {}

Queens::Queens(const Load& load) : Answer(Solutions(EmptyBoard(load))), board(EmptyBoard(load)) {}

Terms::Terms(const Load& load) : Answer(SumOfTerms(load.jobs)) {
  values_.reserve(load.jobs);
  for (std::size_t i = 0; i < load.jobs; ++i)
    values_.push_back(static_cast<double>(i % kTermPeriod));
}

void Unsorted::Reset() {
  for (std::size_t i = 0; i < values_.size(); ++i) values_[i] = ValueAt(input_, i);
  fingerprint_ = Fingerprint(values_);
}

void Unsorted::Check() const {
  Require(std::is_sorted(values_.begin(), values_.end()), "the order of the values");
  Require(Fingerprint(values_) == fingerprint_, "the set of values");
}

std::size_t Partition(std::span<int> values) {
  // The pivot is the median of three, and waits at the back.
  int& front = values.front();
  int& middle = values[values.size() / 2];
  int& pivot = values.back();
  if (middle < front) std::swap(middle, front);
  if (pivot < front) std::swap(pivot, front);
  if (middle < pivot) std::swap(middle, pivot);
  const auto split = std::partition(values.begin(), values.end() - 1,
                                    [bound = pivot](int value) { return value < bound; });
  std::swap(*split, pivot);
  return static_cast<std::size_t>(split - values.begin());
}

void SerialSort(std::span<int> values) { std::sort(values.begin(), values.end()); }

}  // namespace bench
