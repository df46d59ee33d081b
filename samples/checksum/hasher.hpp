// Reads files and computes their SHA-256.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <stop_token>

#include "descriptors.hpp"
#include "walk.hpp"

namespace checksum {

// Any number of threads may share one.
class Hasher {
 public:
  explicit Hasher(Descriptors& descriptors);

  // Sets the file's digest or its error. Sets neither once `stop` fires, or for a file found in a
  // folder that is this program's own output or is no longer a regular file.
  void Hash(File& file, const std::stop_token& stop);

  std::uint64_t BytesRead() const { return bytes_read_.load(std::memory_order_relaxed); }

 private:
  bool IsLeftOut(int descriptor) const;
  void HashContents(int descriptor, File& file, const std::stop_token& stop);

  Descriptors& descriptors_;
  struct stat output_ {};
  std::atomic<std::uint64_t> bytes_read_ = 0;
};

}  // namespace checksum
