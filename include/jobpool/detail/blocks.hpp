// How a scan, a filter or a search describes itself to the compiled library. Each is a loop over
// blocks of elements.
#pragma once

#include <jobpool/detail/loop.hpp>
#include <jobpool/detail/proxies.hpp>
#include <jobpool/detail/target.hpp>

#include <cstddef>
#include <iterator>
#include <utility>

namespace jobpool::detail {

template <std::random_access_iterator Iterator>
Iterator Advanced(const Iterator& begin, Position count) {
  return begin + static_cast<std::iter_difference_t<Iterator>>(count);
}

// [0, elements) in blocks of `length`, of which the last may be short.
struct Blocks {
  Position Count() const { return elements == 0 ? 0 : (elements - 1) / length + 1; }
  // The first element of a block. One past the last block begins at the end.
  Position Begin(Position block) const { return block < Count() ? block * length : elements; }

  Position elements;
  Position length;
};

struct Block {
  std::size_t index;
  Position first;
  Position last;
};

// What the step from one block to the next costs.
enum class Carries { kCheap, kLikeAnElement };

// The blocks depend on nothing but these arguments. A `grain` of 0 lets the library choose. Throws
// std::bad_alloc if there could be no memory for a word in each block, or a bit for each element.
JOBPOOL_API Blocks BlocksOfAScan(Position elements, std::size_t grain, Carries carries);

// A computation in which a block needs only a summary of those before it, which is its carry.
// Each block gets either a call of Finish, or one each of Summarize, Carry and Write, in that
// order.
class ScanBody {
 public:
  // It is called on several threads at once.
  virtual void Summarize(Block block) = 0;
  // Makes the next block's carry from this block's carry and summary. It is called in order.
  virtual void Carry(std::size_t index) = 0;
  virtual void Write(Block block) = 0;
  // For a block whose carry is known when it is first read.
  virtual void Finish(Block block) {
    Summarize(block);
    Carry(block.index);
    Write(block);
  }

 protected:
  ~ScanBody() = default;
};

enum class Writes { kInParallel, kInOrder };

// Throws as For does.
JOBPOOL_API void RunScan(Target target, Blocks blocks, ScanBody& body, Writes writes,
                         const LoopOptions& options);

// std::output_iterator would refuse a vector<bool> before C++23.
template <class Out, class Written>
inline constexpr bool kOutputTakesTheResults =
    std::input_or_output_iterator<Out>&& requires(Out out, Written&& written) {
  *out = std::forward<Written>(written);
};

template <class Out>
concept TakesParallelWrites = std::random_access_iterator<Out> && HasSeparateElements<Out>;

// Where a ScanBody writes. Unless it takes parallel writes, the blocks must come in order.
template <std::input_or_output_iterator Out>
class Output {
 public:
  static constexpr Writes kWrites =
      TakesParallelWrites<Out> ? Writes::kInParallel : Writes::kInOrder;

  explicit Output(Out out) : out_(std::move(out)) {}

  // Returns an iterator of the caller's own, or a reference to the one that all blocks advance.
  decltype(auto) At([[maybe_unused]] Position position) {
    if constexpr (TakesParallelWrites<Out>) {
      return Advanced(out_, position);
    } else {
      return (out_);
    }
  }

  Out End(Position written) {
    auto&& end = At(written);
    return std::move(end);
  }

 private:
  Out out_;
};

class SearchBody {
 public:
  // Returns the first match in [first, last), or `last`. It is called on several threads at once.
  virtual Position Find(Position first, Position last) = 0;

 protected:
  ~SearchBody() = default;
};

// Returns the first match in [0, count), or `count`. Throws as For does.
JOBPOOL_API Position RunSearch(Target target, Position count, SearchBody& body,
                               const LoopOptions& options);

}  // namespace jobpool::detail
