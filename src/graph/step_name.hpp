// What a step is called in messages and pictures.
#pragma once

#include "graph/step_node.hpp"

#include <string>

namespace jobpool::detail {

enum class Newlines { kKept, kInHex };

// The step's label as printable UTF-8, with any other byte in the form "\xFF". A step with no label
// is "#0", "#1" and so on, in the order in which all the steps were added.
std::string NameOfStep(const StepNode& node, Newlines newlines);

}  // namespace jobpool::detail
