// Finds steps that depend on themselves.
#pragma once

#include "graph/step_table.hpp"

namespace jobpool::detail {

// Throws a std::invalid_argument that names the steps of one cycle, if there is any.
void ThrowIfCyclic(const StepTable& nodes);

}  // namespace jobpool::detail
