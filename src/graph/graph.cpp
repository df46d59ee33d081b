// The methods of Graph and Step.
#include <jobpool/graph.hpp>

#include "fork/call_in_pool.hpp"
#include "fork/long_call.hpp"
#include "graph/dot.hpp"
#include "graph/graph_run.hpp"
#include "graph/graph_state.hpp"

namespace jobpool {

void Step::DependOnOne(Step later, Step earlier) { detail::GraphState::Connect(later, earlier); }

void Step::DependOnEach(Step later, std::initializer_list<Step> earlier) {
  detail::GraphState::Connect(later, earlier);
}

// The state has the claim, which is what tells two threads that add the first steps apart.
Graph::Graph() : state_(new detail::GraphState) {}

Graph::~Graph() { delete state_; }

Step Graph::AddStep(const detail::StepType& type, detail::StepMaker maker, std::string_view label) {
  if (state_ == nullptr) state_ = new detail::GraphState;
  return state_->Add(type, maker, label);
}

Status Graph::Run(Where where, const GraphOptions& options) {
  using detail::GraphState;
  if (state_ == nullptr) return Status::kOk;
  GraphState& graph = *state_;
  const GraphState::Claim claim(graph, GraphState::Use::kRun);
  if (graph.nodes().size() == 0) return Status::kOk;
  graph.CheckForCycle();
  detail::GraphRun run(*where.target().engine, graph, options);
  const auto work = [&run] { return run.Run(); };
  const Status status = detail::RunStoppably(where.target(), options.stop, work);
  if (status == Status::kOk) graph.EndWholeRun();
  return status;
}

Status Graph::Outcome(Step step) const { return detail::GraphState::OutcomeOf(state_, step); }

std::string Graph::Dot() const {
  return state_ != nullptr ? detail::ToDot(*state_) : detail::ToDot(detail::GraphState());
}

}  // namespace jobpool
