// What code on the simulated machine may ask of it. The build includes this at the top of every
// instrumented file.
#pragma once

namespace cores {

// Computes for that long, and touches no shared memory.
void Compute(long nanoseconds);

// Starts to fetch a cache line for writing, and does not wait for it.
void Prefetch(const void* address);

}  // namespace cores

// The compiler does not report a pause, so every pool's spin loops get this one.
// NOLINTNEXTLINE(readability-identifier-naming)
#define __builtin_ia32_pause() ::cores::Compute(30)
