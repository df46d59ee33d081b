// Waits that could never end, because the job that waits is needed for that.
#pragma once

#include "job/ticket.hpp"

#include <exception>

namespace jobpool::detail {

enum class Cycle {
  kNone,
  kOwnFuture,  // What the job waits for needs the job's own end.
  kOwnKey,     // It needs a later job of the job's key.
};

// The std::logic_error that names the cycle.
std::exception_ptr CycleError(Cycle cycle) noexcept;
[[noreturn]] void ThrowCycle(Cycle cycle);

// Whether `input` cannot end before `task` has, in whichever pools the steps between them are. A
// WhenAny counts only if that is so of all the inputs that it has left. It takes the locks, and
// with no memory finds nothing.
Cycle FindCycle(Ticket& task, Ticket& input) noexcept;
// The same for a WhenAny: whether each input that it has left needs the WhenAny's own end.
Cycle FindCycleBelowRace(Ticket& race) noexcept;

}  // namespace jobpool::detail
