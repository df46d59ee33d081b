#include "gzip.hpp"

#include <cstddef>
#include <stdexcept>
#include <string>

namespace pgzip {
namespace {

constexpr int kRawDeflate = -MAX_WBITS;  // negative: zlib adds no header or trailer of its own
constexpr int kMemoryLevel = 8;          // zlib's default

void Expect(int expected, int result) {
  if (result != expected) throw std::runtime_error("zlib failed: " + std::string(zError(result)));
}

}  // namespace

Compressor::Compressor(int level) {
  Expect(Z_OK,
         deflateInit2(&stream_, level, Z_DEFLATED, kRawDeflate, kMemoryLevel, Z_DEFAULT_STRATEGY));
}

Compressor::~Compressor() { deflateEnd(&stream_); }

void Compressor::Compress(Block& block) {
  Expect(Z_OK, deflateReset(&stream_));
  if (block.has_history) {
    Expect(Z_OK, deflateSetDictionary(&stream_, block.history.data(), kHistorySize));
  }
  stream_.next_in = block.input.data();
  stream_.avail_in = static_cast<uInt>(block.input_size);
  stream_.next_out = block.output.data();
  stream_.avail_out = static_cast<uInt>(block.output.size());
  if (block.IsLast()) {
    Expect(Z_STREAM_END, deflate(&stream_, Z_FINISH));
  } else {
    // Ends on a byte boundary with the stream still open, so that the next block can follow.
    Expect(Z_OK, deflate(&stream_, Z_SYNC_FLUSH));
  }
  if (stream_.avail_out == 0) throw std::length_error("a compressed block outgrew its buffer");
  block.output_size = block.output.size() - stream_.avail_out;
  block.crc = static_cast<std::uint32_t>(crc32_z(0, block.input.data(), block.input_size));
}

void Trailer::Add(const Block& block) {
  crc_ = static_cast<std::uint32_t>(
      crc32_combine(crc_, block.crc, static_cast<z_off_t>(block.input_size)));
  length_ += static_cast<std::uint32_t>(block.input_size);
}

std::array<unsigned char, 8> Trailer::Bytes() const {
  std::array<unsigned char, 8> bytes{};
  for (std::size_t i = 0; i < 4; ++i) {
    bytes[i] = static_cast<unsigned char>(crc_ >> (8 * i));
    bytes[4 + i] = static_cast<unsigned char>(length_ >> (8 * i));
  }
  return bytes;
}

}  // namespace pgzip
