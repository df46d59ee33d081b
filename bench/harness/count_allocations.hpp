#pragma once

#include <cstddef>

namespace bench {

// Heap allocations by all threads so far. Linking this replaces malloc and its relatives, which
// operator new and moodycamel's queue both end in, with counting versions. It needs glibc.
std::size_t AllocationCount();

}  // namespace bench
