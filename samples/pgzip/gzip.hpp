// The gzip format (RFC 1952): a header, blocks that join into one deflate stream, and a trailer.
#pragma once

#include <zlib.h>

#include <array>
#include <cstdint>

#include "block.hpp"

namespace pgzip {

// Deflate, no name, no time stamp, made on Unix.
inline constexpr std::array<unsigned char, 10> kHeader = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};

// zlib's state, reused from block to block by one thread.
class Compressor {
 public:
  explicit Compressor(int level);
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  ~Compressor();

  // Sets the block's output and CRC. They depend on that block and the level alone.
  void Compress(Block& block);

 private:
  z_stream stream_{};
};

// The CRC and length of the whole input.
class Trailer {
 public:
  // Takes the compressed blocks in order.
  void Add(const Block& block);
  std::array<unsigned char, 8> Bytes() const;

 private:
  std::uint32_t crc_ = 0;
  std::uint32_t length_ = 0;  // wraps at 4 GiB, as the format says
};

}  // namespace pgzip
