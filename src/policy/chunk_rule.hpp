// How many elements of a loop one thread runs at a time.
#pragma once

#include "policy/tuning.hpp"

#include <algorithm>
#include <bit>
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

  // A thread may skip those first steps if another has found the loop `is_quick`.
  ChunkRule(std::uint64_t longest, bool is_quick)
      : longest_(longest),
        per_reading_(is_quick ? std::min(longest, kQuickElements) : 1),
        per_chunk_time_(is_quick ? longest : 0),
        is_growing_(!is_quick) {}

  // The first chunk begins.
  void Start(tuning::Time now) { read_at_ = now; }

  std::uint64_t Size() const { return std::min(per_reading_, longest_); }

  // Whether the elements have been so quick, if there were any, that chunks will grow a lot more.
  bool IsGrowing() const { return is_growing_; }

  // Whether even the longest chunk is short in time, so that the whole loop will soon be over.
  bool IsQuick() const {
    return longest_ > 1 && longest_ <= std::min(per_chunk_time_, kMostElements) &&
           per_reading_ >= std::min(longest_, kQuickElements);
  }

  // For a quick loop, the most elements that are not worth a third thread; and otherwise 0.
  std::uint64_t ShortPiece() const {
    if (!IsQuick()) return 0;
    const std::uint64_t by_time = per_chunk_time_ / (tuning::kChunkTime / tuning::kShortPiece);
    return std::max(std::bit_floor(by_time), (tuning::kChunksPerWorker + 1) * longest_);
  }

  // Returns whether the caller must call Read.
  bool CountElements(std::uint64_t count) { return (unread_ += count) >= per_reading_; }

  void Read(tuning::Time now) {
    const auto took = static_cast<std::uint64_t>((now - read_at_).count());
    const auto wanted = static_cast<std::uint64_t>(tuning::kChunkTime.count());
    const std::uint64_t most = std::min(per_reading_ * kMostGrowth, kMostElements);
    per_chunk_time_ = unread_ * wanted / (took + 1);
    per_reading_ = std::clamp<std::uint64_t>(per_chunk_time_, 1, most);
    is_growing_ = per_reading_ == most && most < longest_ && most != kMostElements;
    unread_ = 0;
    read_at_ = now;
  }

  // A loop's elements may turn slow at any point. These bound how many slow ones one chunk can
  // hold, however quick the ones before were.
  static constexpr std::uint64_t kMostGrowth = 16;
  static constexpr std::uint64_t kMostElements = 2048;

 private:
  // Two readings are enough to call a loop quick, and come before any thief does.
  static constexpr std::uint64_t kQuickElements = kMostGrowth * kMostGrowth;

  const std::uint64_t longest_;
  std::uint64_t per_reading_;
  // How many elements would take kChunkTime, by the last reading.
  std::uint64_t per_chunk_time_;
  std::uint64_t unread_ = 0;
  tuning::Time read_at_;
  bool is_growing_;
};

}  // namespace jobpool::detail
