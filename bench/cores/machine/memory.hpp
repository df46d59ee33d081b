// Charges the running thread for its accesses to memory. The caller makes the access itself.
#pragma once

namespace cores {

// A load waits for its cache line.
void Read(const void* address);

// A store does not wait for its line: it goes into the store buffer.
void Write(const void* address);

// Waits until the thread's stores have landed.
void Drain();

// A locked instruction drains the stores, and then waits until it owns the line.
void Update(const void* address);

}  // namespace cores
