// This program's operator new and delete, which catch leaks and use after free.
#pragma once

namespace schedules {

// From here on, freed memory is overwritten and not reused.
void BeginHeapCheck();
// What went wrong since, or null.
const char* EndHeapCheck();

// While it lasts, an allocation fails if it is over-aligned or would not throw. Those are the ones
// that the leases and the job queue make, and the scheduler itself makes none.
class MemoryShortage {
 public:
  MemoryShortage();
  ~MemoryShortage();
  MemoryShortage(const MemoryShortage&) = delete;
  MemoryShortage& operator=(const MemoryShortage&) = delete;
};

}  // namespace schedules
