// Steps that depend on each other.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/step_type.hpp>
#include <jobpool/job.hpp>
#include <jobpool/status.hpp>
#include <jobpool/where.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <new>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace jobpool {
namespace detail {

class GraphState;

}  // namespace detail

// The options of Graph::Run.
struct GraphOptions {
  // After a step has thrown, only the steps that depend on it are skipped.
  bool keep_going = false;
  // When this fires, the steps that have not started are skipped.
  std::stop_token stop{};
};

// Names one step of a Graph. It owns nothing, and stays valid when the graph is moved.
class JOBPOOL_API Step {
 public:
  // Names no step.
  Step() = default;

  // Has this step start only once each of `earlier` has succeeded, and returns this step. A
  // dependency that is given twice counts once. This step's graph must still exist.
  //
  // Throws std::invalid_argument unless all are steps of one graph, and std::logic_error while that
  // runs. If it throws, it adds no dependency.
  template <std::convertible_to<Step>... Steps>
  Step After(const Steps&... earlier) const {
    if constexpr (sizeof...(earlier) == 1) {
      DependOnOne(*this, earlier...);
    } else {
      DependOnEach(*this, {earlier...});
    }
    return *this;
  }

  bool operator==(const Step&) const = default;

 private:
  friend class detail::GraphState;

  Step(detail::GraphState* graph, std::uint32_t stamp, std::uint32_t index)
      : graph_(graph), stamp_(stamp), index_(index) {}

  // The first is only quicker.
  static void DependOnOne(Step later, Step earlier);
  static void DependOnEach(Step later, std::initializer_list<Step> earlier);

  detail::GraphState* graph_ = nullptr;
  // It tells the graph from an earlier one at the same address.
  std::uint32_t stamp_ = 0;
  std::uint32_t index_ = 0;
};

// Runs each of its steps once those that it depends on have succeeded. Steps that do not depend on
// each other may run in parallel, and must not wait for each other.
//
//   Graph graph;
//   const Step left = graph.Add([&] { a = 20; });
//   const Step right = graph.Add([&] { b = 22; });
//   graph.Add([&] { sum = a + b; }).After(left, right);
//   const Status status = graph.Run(pool);
//
// One thread at a time may change or run a graph; a second gets std::logic_error. Outcome and Dot
// may be called during a run. A graph must not be destroyed or assigned to while it runs.
class JOBPOOL_API Graph {
 public:
  Graph();
  // These leave `other` empty.
  Graph(Graph&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  Graph& operator=(Graph&& other) noexcept {
    Graph taken(std::move(other));
    std::swap(state_, taken.state_);
    return *this;
  }
  // Destroys the jobs.
  ~Graph();

  // Adds a step that calls job() or job(std::stop_token) once in each run, and discards the result.
  // The token fires when the run is stopped or cancelled, or when a failure ends it. The label is
  // copied, and may be any bytes.
  //
  // Throws std::invalid_argument for an empty job, and std::logic_error while the graph runs.
  template <detail::StepJob F>
  Step Add(F&& job, std::string_view label = {}) {
    using Stored = std::decay_t<F>;
    detail::RequireTarget(job);
    const auto construct = [&job](void* at) { ::new (at) Stored(std::forward<F>(job)); };
    return AddStep(detail::kStepType<Stored>, detail::StepMaker::To(construct), label);
  }

  // Runs the steps and waits. Returns kOk if all ran, kCancelled if a stop or a Cancel skipped any,
  // or why the run was refused. From outside the pool it counts as one job.
  //
  // The first exception skips the steps that have not started, unless `keep_going` is set. Either
  // way it is rethrown once no step runs, and others go to `on_error`. A cycle is a
  // std::invalid_argument that names its steps, and then nothing runs.
  Status Run(Where where, const GraphOptions& options = {});

  // How the step ended in the last run: kOk, kFailed, or kCancelled if it was skipped or has yet to
  // end. Throws std::invalid_argument unless it is a step of this graph.
  Status Outcome(Step step) const;

  // The graph in Graphviz's language, with each step coloured by its outcome.
  std::string Dot() const;

 private:
  Step AddStep(const detail::StepType& type, detail::StepMaker maker, std::string_view label);

  // It is null from a move until a step is added.
  detail::GraphState* state_ = nullptr;
};

}  // namespace jobpool
