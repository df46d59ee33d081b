// The unit of work: a slice of the input, and what it compresses to.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace pgzip {

// Each block costs about 18 bytes of framing, and deflate at best shrinks 1 MiB to 1,018 bytes. So
// this is the smallest power of two that stays within 2% of gzip on a run of zeros.
inline constexpr std::size_t kBlockSize = std::size_t{1024} * 1024;

// How far back deflate can refer.
inline constexpr std::size_t kHistorySize = std::size_t{32} * 1024;

// The arrays are left uninitialised, so that only the pages in use take memory.
struct Block {
  // Only the last block is short; it may be empty.
  bool IsLast() const { return input_size < kBlockSize; }

  bool has_history = false;
  std::size_t input_size = 0;
  std::size_t output_size = 0;
  std::uint32_t crc = 0;                            // of the input
  std::array<unsigned char, kHistorySize> history;  // the end of the block before
  std::array<unsigned char, kBlockSize> input;
  std::array<unsigned char, kBlockSize + kBlockSize / 4> output;  // past deflate's worst case
};

}  // namespace pgzip
