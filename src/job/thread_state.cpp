#include "job/thread_state.hpp"

#include <os/per_thread.hpp>

namespace jobpool::detail {

ThreadState& ThisThread() { return os::PerThread<ThreadState>(); }

}  // namespace jobpool::detail
