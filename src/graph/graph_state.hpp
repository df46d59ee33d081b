// A graph's steps and dependencies, and the rule that one thread at a time changes or runs them.
#pragma once

#include <jobpool/graph.hpp>
#include <os/atomic.hpp>

#include "graph/step_arena.hpp"
#include "graph/step_table.hpp"

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

namespace jobpool::detail {

class GraphState {
 public:
  enum class Use : std::uint32_t { kNone, kChange, kRun };

  // The sole right to change or run the graph. Nobody waits for it: whoever comes second gets a
  // std::logic_error.
  class Claim {
   public:
    Claim(GraphState& graph, Use use);
    ~Claim() { graph_.use_.Store(Use::kNone); }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

   private:
    GraphState& graph_;
  };

  GraphState();
  ~GraphState();
  GraphState(const GraphState&) = delete;
  GraphState& operator=(const GraphState&) = delete;

  // These take the claim, and change nothing if they throw.
  Step Add(const StepType& type, StepMaker maker, std::string_view label);
  static void Connect(Step later, Step earlier);
  static void Connect(Step later, std::initializer_list<Step> earlier);

  // Throws std::invalid_argument unless `step` is one of `graph`, which may be null.
  static Status OutcomeOf(const GraphState* graph, Step step);
  Status OutcomeOf(const StepNode& node) const;

  // These three are for a run, which has the claim. The first throws std::invalid_argument.
  void CheckForCycle();
  // Forgets the last run's outcomes, and returns the number of this one.
  int BeginRun();
  // Says that every step has succeeded, and has been rewound.
  void EndWholeRun() { is_rewound_ = true; }

  const StepTable& nodes() const { return nodes_; }
  // How many steps depend on none.
  std::size_t roots() const { return roots_; }
  bool any_takes_token() const { return any_takes_token_; }

 private:
  template <std::size_t kCount>
  static void ConnectEach(Step later, std::span<const Step, kCount> earlier);
  void RequireOwn(Step step) const;
  const std::string_view* Keep(std::string_view label);
  void ReserveEdges(std::size_t count);
  StepEdge& NewEdge();
  void FreeEdge(StepEdge& edge);
  void AddEdge(StepNode& earlier, StepNode& later);
  void RemoveRepeats();

  const std::uint32_t stamp_;
  os::Atomic<Use> use_;
  StepArena arena_;
  StepTable nodes_;
  StepEdge* free_edges_ = nullptr;
  std::size_t roots_ = 0;
  os::Atomic<int> last_run_{1};
  bool is_rewound_ = true;
  // How many edges there are, and how many the last RemoveRepeats left.
  std::size_t edges_ = 0;
  std::size_t swept_edges_ = 0;
  bool any_takes_token_ = false;
  // Most graphs are built in an order that rules out repeats and cycles, and are never searched.
  bool may_have_repeats_ = false;
  bool has_backward_edge_ = false;
  bool may_have_cycle_ = false;
};

}  // namespace jobpool::detail
