// Writes a graph in the language of Graphviz.
#pragma once

#include "graph/step_node.hpp"

#include <string>

namespace jobpool::detail {

std::string ToDot(const StepNodes& nodes);

}  // namespace jobpool::detail
