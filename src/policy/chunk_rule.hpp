// How many elements of a loop one thread runs at a time.
#pragma once

#include "policy/tuning.hpp"

#include <algorithm>
#include <cstdint>

namespace jobpool::detail {

// Nobody can take over a part of a chunk, and a stop is noticed only between chunks. So chunks must
// be short in time, and a small part of each worker's share. But each costs a fork and a call, so
// they must not be tiny either. Nothing is known about the elements beforehand: a thread begins
// with one, and goes by how long its last ones took.
class ChunkRule {
 public:
  // The longest chunk for a loop of `count` elements that `workers` may share.
  static std::uint64_t Longest(std::uint64_t count, std::uint64_t workers) {
    return std::max<std::uint64_t>(count / workers / tuning::kChunksPerWorker, 1);
  }

  ChunkRule(std::uint64_t longest, tuning::Time now) : longest_(longest), read_at_(now) {}

  std::uint64_t Size() const { return std::min(per_reading_, longest_); }

  // Returns whether the caller must call Read.
  bool CountElements(std::uint64_t count) { return (unread_ += count) >= per_reading_; }

  void Read(tuning::Time now) {
    const auto took = static_cast<std::uint64_t>((now - read_at_).count());
    const auto wanted = static_cast<std::uint64_t>(tuning::kChunkTime.count());
    const std::uint64_t most = std::min(per_reading_ * kMostGrowth, kMostElements);
    per_reading_ = std::clamp<std::uint64_t>(unread_ * wanted / (took + 1), 1, most);
    unread_ = 0;
    read_at_ = now;
  }

  // A loop's elements may turn slow at any point. These bound how many slow ones one chunk can
  // hold, however quick the ones before were.
  static constexpr std::uint64_t kMostGrowth = 16;
  static constexpr std::uint64_t kMostElements = 2048;

 private:
  const std::uint64_t longest_;
  std::uint64_t per_reading_ = 1;
  std::uint64_t unread_ = 0;
  tuning::Time read_at_;
};

}  // namespace jobpool::detail
