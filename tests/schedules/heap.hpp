// This program's operator new and delete, which catch leaks and use after free.
#pragma once

namespace schedules {

// From here on, freed memory is overwritten and not reused.
void BeginHeapCheck();
// What went wrong since, or null.
const char* EndHeapCheck();

}  // namespace schedules
