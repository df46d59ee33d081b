// What has passed through this program's operator new, on every thread.
#pragma once

#include <cstddef>

namespace jobpool::test {

struct HeapCounts {
  std::size_t allocations;  // ever made
  std::size_t live_blocks;
  std::size_t live_bytes;
};

HeapCounts CountHeap();

}  // namespace jobpool::test
