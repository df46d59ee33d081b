// Finds steps that depend on themselves.
#pragma once

#include "graph/step_node.hpp"

namespace jobpool::detail {

// Throws a std::invalid_argument that names the steps of one cycle, if there is any.
void ThrowIfCyclic(StepNodes& nodes);

}  // namespace jobpool::detail
