#include "graph/dot.hpp"

#include <jobpool/detail/utf8.hpp>

#include "graph/step_name.hpp"

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

namespace jobpool::detail {
namespace {

// Graphviz cannot lay out a node that is wider than 65,535 points, so longer lines are broken. Nor
// can it read 16 KiB of a string at once, so each line is a string of its own.
constexpr std::size_t kLongestDotLine = 1000;

void AppendDotLabel(std::string& dot, std::string_view text) {
  dot += '"';
  for (std::size_t column = 0; !text.empty();) {
    const std::string_view character = text.substr(0, Utf8Length(text));
    text.remove_prefix(character.size());
    if (character == "\n" || column == kLongestDotLine) {
      dot += R"(\n" + ")";
      column = 0;
      if (character == "\n") continue;
    }
    ++column;
    if (character == "\"" || character == "\\") dot += '\\';
    // Graphviz reads HTML's entities even in a plain string.
    dot += character == "&" ? "&amp;" : character;
  }
  dot += '"';
}

// The outline tells the outcomes apart too, for those who cannot tell the colours.
std::string_view DotStyleOf(Status outcome) {
  if (outcome == Status::kOk) return "fillcolor=palegreen";
  if (outcome == Status::kFailed) return "fillcolor=lightcoral, penwidth=3";
  return R"(fillcolor=lightgrey, style="filled,dashed")";
}

}  // namespace

std::string ToDot(const GraphState& graph) {
  const StepTable& nodes = graph.nodes();
  std::string dot = "digraph {\n  node [shape=box, style=filled];\n";
  const auto id = [](const StepNode& node) { return 's' + std::to_string(node.index); };
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const StepNode& node = nodes[i];
    dot.append("  ").append(id(node)).append(" [label=");
    AppendDotLabel(dot, NameOfStep(node, Newlines::kKept));
    dot.append(", ").append(DotStyleOf(graph.OutcomeOf(node))).append("];\n");
  }
  std::vector<const StepNode*> last_reached_from(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const StepNode& node = nodes[i];
    for (const StepEdge* edge = node.first_edge; edge != nullptr; edge = edge->next) {
      if (std::exchange(last_reached_from[edge->later->index], &node) == &node) continue;
      dot.append("  ").append(id(node)).append(" -> ").append(id(*edge->later)).append(";\n");
    }
  }
  dot += "}\n";
  return dot;
}

}  // namespace jobpool::detail
