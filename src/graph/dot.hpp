// Writes a graph in the language of Graphviz.
#pragma once

#include "graph/graph_state.hpp"

#include <string>

namespace jobpool::detail {

std::string ToDot(const GraphState& graph);

}  // namespace jobpool::detail
