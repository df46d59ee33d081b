// What the threads of one run of a graph share.
#pragma once

#include <jobpool/graph.hpp>
#include <os/atomic.hpp>
#include <os/stop.hpp>

#include "engine/engine.hpp"
#include "fork/long_call.hpp"
#include "graph/crew.hpp"
#include "graph/graph_state.hpp"

#include <exception>
#include <stop_token>

namespace jobpool::detail {

// It is on the stack of the thread that called Graph::Run, which has the graph's claim.
class GraphRun {
 public:
  // Forgets the outcomes of the last run.
  GraphRun(Engine& engine, GraphState& graph, const GraphOptions& options);

  // The calling thread works for the pool. Returns whether every step was run, or throws the first
  // exception.
  bool Run();

  // The rest is for the runners.

  Engine& engine() const { return engine_; }
  int number() const { return number_; }
  Crew& crew() { return crew_; }
  const std::stop_token& token() const { return source_.token(); }

  // For a step that is ready. If it returns true, the step must be skipped.
  bool Skips() {
    if (is_halted_.LoadRelaxed()) return true;
    if (!WasCancelled(engine_, lane_) && !(stop_ != nullptr && os::StopRequested(*stop_))) {
      return false;
    }
    is_halted_.Store<os::kRelaxed>(true);
    return true;
  }
  // These two run user code: the callbacks of the steps' token, and on_error.
  void Halt();
  void Fail(std::exception_ptr error);

 private:
  void RunFirstRunner();

  Engine& engine_;
  const bool keep_going_;
  // Null if it can never fire.
  const std::stop_token* const stop_;
  // It has no state unless a step takes a token.
  const os::StopSource source_;
  int number_ = 0;
  const LaneState* lane_ = nullptr;
  os::Atomic<bool> is_halted_;
  os::Atomic<bool> has_failed_;
  // Whoever sets `has_failed_` writes it.
  std::exception_ptr error_;
  Crew crew_;
};

}  // namespace jobpool::detail
