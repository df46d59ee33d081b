#include "graph/graph_state.hpp"

#include <os/clock.hpp>
#include <os/compiler.hpp>

#include "graph/find_cycle.hpp"
#include "graph/ready_steps.hpp"

#include <algorithm>
#include <limits>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace jobpool::detail {
namespace {

[[noreturn]] JOBPOOL_NOINLINE void ThrowGraphInUse(GraphState::Use wanted, GraphState::Use found) {
  using Use = GraphState::Use;
  throw std::logic_error(std::string("jobpool: a graph cannot be ") +
                         (wanted == Use::kRun ? "run" : "changed") + " while it " +
                         (found == Use::kRun ? "runs" : "is being changed"));
}

[[noreturn]] JOBPOOL_NOINLINE void ThrowStrayStep(bool is_empty) {
  throw std::invalid_argument(is_empty ? "jobpool: the Step is empty, as no Graph::Add returned it"
                                       : "jobpool: the step belongs to another graph");
}

}  // namespace

GraphState::Claim::Claim(GraphState& graph, Use use) : graph_(graph) {
  Use found = Use::kNone;
  if (!graph.use_.CompareExchange<os::kAcquire>(found, use)) ThrowGraphInUse(use, found);
}

// A counter would not do for the stamp, as each copy of the library in a program would have its
// own.
GraphState::GraphState()
    : stamp_(static_cast<std::uint32_t>(os::Now().time_since_epoch().count())) {}

GraphState::~GraphState() {
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const StepNode& node = nodes_[i];
    if (node.type->destroy != nullptr) node.type->destroy(node.job);
  }
}

// The job is moved last, so it stays with the caller if there is no memory.
JOBPOOL_FLATTEN Step GraphState::Add(const StepType& type, StepMaker maker,
                                     std::string_view label) {
  const Claim claim(*this, Use::kChange);
  const std::size_t index = nodes_.size();
  if (index == ReadySteps::kMost) throw std::length_error("jobpool: the graph has too many steps");
  StepNode& node = nodes_.Next();
  node.type = &type;
  node.job = arena_.Allocate(type.size, type.alignment);
  node.label = label.empty() ? nullptr : Keep(label);
  node.index = static_cast<std::uint32_t>(index);
  maker(node.job);
  nodes_.KeepNext();
  ++roots_;
  any_takes_token_ |= type.takes_token;
  return {this, stamp_, node.index};
}

const std::string_view* GraphState::Keep(std::string_view label) {
  using View = std::string_view;
  void* const view = arena_.Allocate(sizeof(View) + label.size(), alignof(View));
  char* const bytes = static_cast<char*>(view) + sizeof(View);
  std::ranges::copy(label, bytes);
  return ::new (view) View(bytes, label.size());
}

void GraphState::RequireOwn(Step step) const {
  if (step.graph_ != this || step.stamp_ != stamp_) ThrowStrayStep(step.graph_ == nullptr);
}

template <std::size_t kCount>
void GraphState::ConnectEach(Step later, std::span<const Step, kCount> earlier) {
  if (later.graph_ == nullptr) ThrowStrayStep(true);
  GraphState& graph = *later.graph_;
  const Claim claim(graph, Use::kChange);
  graph.RequireOwn(later);
  for (const Step step : earlier) graph.RequireOwn(step);
  StepNode& node = graph.nodes_[later.index_];
  if (graph.may_have_repeats_ && graph.edges_ > 2 * graph.swept_edges_ + graph.nodes_.size()) {
    graph.RemoveRepeats();
  }
  if (earlier.size() > std::numeric_limits<std::uint32_t>::max() - node.dependencies) {
    throw std::length_error("jobpool: the step has too many dependencies");
  }
  if (earlier.size() > 1) graph.ReserveEdges(earlier.size());
  for (const Step step : earlier) graph.AddEdge(graph.nodes_[step.index_], node);
}

JOBPOOL_FLATTEN void GraphState::Connect(Step later, Step earlier) {
  ConnectEach(later, std::span<const Step, 1>(&earlier, 1));
}

void GraphState::Connect(Step later, std::initializer_list<Step> earlier) {
  ConnectEach(later, std::span(earlier.begin(), earlier.size()));
}

void GraphState::ReserveEdges(std::size_t count) {
  for (const StepEdge* edge = free_edges_; edge != nullptr && count != 0; edge = edge->next)
    --count;
  for (; count != 0; --count) FreeEdge(NewEdge());
}

StepEdge& GraphState::NewEdge() {
  return *::new (arena_.Allocate(sizeof(StepEdge), alignof(StepEdge))) StepEdge;
}

void GraphState::FreeEdge(StepEdge& edge) { edge.next = std::exchange(free_edges_, &edge); }

// To search the list for a repeat would be quadratic, and while the list is sorted only its last
// edge can be one. Any other does no harm until it is swept up: it is both counted and met twice.
void GraphState::AddEdge(StepNode& earlier, StepNode& later) {
  StepEdge* const last = earlier.last_edge;
  if (last != nullptr && last->later->index >= later.index) {
    if (last->later == &later) return;
    may_have_repeats_ = true;
  }
  StepEdge* const edge =
      free_edges_ != nullptr ? std::exchange(free_edges_, free_edges_->next) : &NewEdge();
  ++edges_;
  if (earlier.index >= later.index) has_backward_edge_ = true;
  may_have_cycle_ = has_backward_edge_;
  *edge = {&later, nullptr};
  (last != nullptr ? last->next : earlier.first_edge) = edge;
  earlier.last_edge = edge;
  if (later.dependencies == 0) --roots_;
  later.SetDependencies(later.dependencies + 1);
}

// It is called when the edges have doubled, so it costs a constant for each.
JOBPOOL_NOINLINE void GraphState::RemoveRepeats() {
  std::vector<const StepNode*> last_reached_from(nodes_.size());
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    StepNode& node = nodes_[i];
    for (StepEdge** link = &node.first_edge; *link != nullptr;) {
      StepEdge& edge = **link;
      if (std::exchange(last_reached_from[edge.later->index], &node) != &node) {
        node.last_edge = &edge;
        link = &edge.next;
      } else {
        *link = edge.next;
        edge.later->SetDependencies(edge.later->dependencies - 1);
        --edges_;
        FreeEdge(edge);
      }
    }
  }
  swept_edges_ = edges_;
}

void GraphState::CheckForCycle() {
  if (may_have_cycle_) ThrowIfCyclic(nodes_);
  may_have_cycle_ = false;
}

// A pass over the steps is work that no other thread shares, so a whole run leaves no need for one.
// Every step then has that run's number, and two numbers are enough.
int GraphState::BeginRun() {
  if (!std::exchange(is_rewound_, false)) {
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      nodes_[i].Rewind();
      nodes_[i].ended_in.Store<os::kRelaxed>(0);
    }
  }
  const int run = last_run_.LoadRelaxed() == 1 ? 2 : 1;
  last_run_.Store<os::kRelaxed>(run);
  return run;
}

Status GraphState::OutcomeOf(const GraphState* graph, Step step) {
  if (graph == nullptr) ThrowStrayStep(step.graph_ == nullptr);
  graph->RequireOwn(step);
  return graph->OutcomeOf(graph->nodes_[step.index_]);
}

Status GraphState::OutcomeOf(const StepNode& node) const {
  const int run = last_run_.LoadRelaxed();
  const int ended_in = node.ended_in.LoadRelaxed();
  return ended_in == run ? Status::kOk : ended_in == -run ? Status::kFailed : Status::kCancelled;
}

}  // namespace jobpool::detail
