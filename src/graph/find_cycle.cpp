#include "graph/find_cycle.hpp"

#include "graph/step_name.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <stdexcept>
#include <string>
#include <vector>

namespace jobpool::detail {
namespace {

// Each edge leaves the step to which the one before it leads.
using StepPath = std::deque<const StepEdge*>;

// The last edge of `path` leads to a step that is on it already.
[[noreturn]] void ThrowStepCycle(const StepPath& path) {
  constexpr std::ptrdiff_t kMostNamed = 100;
  const StepNode* const start = path.back()->later;
  const auto first = std::ranges::find(path, start, &StepEdge::later);
  const std::ptrdiff_t length = path.end() - first - 1;
  const auto quoted = [](const StepNode& node) {
    return node.label != nullptr ? '"' + NameOfStep(node, Newlines::kInHex) + '"'
                                 : NameOfStep(node, Newlines::kInHex);
  };
  std::string message = "jobpool: the graph has a cycle: ";
  for (std::ptrdiff_t i = 0; i < std::min(length, kMostNamed); ++i) {
    message += quoted(*first[i]->later) + " -> ";
  }
  if (length > kMostNamed) message += std::to_string(length - kMostNamed) + " more -> ";
  throw std::invalid_argument(message + quoted(*start));
}

}  // namespace

// A depth-first search, whose path is on the heap.
void ThrowIfCyclic(const StepTable& nodes) {
  enum class Mark : std::uint8_t { kUnseen, kOnPath, kCleared };
  std::vector<Mark> marks(nodes.size(), Mark::kUnseen);
  StepPath path;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const StepEdge entry{&nodes[i], nullptr};
    const StepEdge* edge = &entry;
    while (edge != nullptr || !path.empty()) {
      if (edge == nullptr) {
        marks[path.back()->later->index] = Mark::kCleared;
        edge = path.back()->next;
        path.pop_back();
      } else if (Mark& mark = marks[edge->later->index]; mark == Mark::kCleared) {
        edge = edge->next;
      } else {
        path.push_back(edge);
        if (mark == Mark::kOnPath) ThrowStepCycle(path);
        mark = Mark::kOnPath;
        edge = edge->later->first_edge;
      }
    }
  }
}

}  // namespace jobpool::detail
