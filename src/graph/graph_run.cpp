#include "graph/graph_run.hpp"

#include "graph/runner.hpp"
#include "graph/step_bundle.hpp"

#include <cstddef>
#include <optional>
#include <utility>

namespace jobpool::detail {

GraphRun::GraphRun(Engine& engine, GraphState& graph, const GraphOptions& options)
    : engine_(engine),
      keep_going_(options.keep_going),
      stop_(os::CanStop(options.stop) ? &options.stop : nullptr),
      source_(graph.any_takes_token() ? os::StopSource::Make() : os::StopSource()),
      crew_(graph.nodes().size()) {
  number_ = graph.BeginRun();
  StepBundle roots;
  for (std::size_t i = 0, left = graph.roots(); left != 0; ++i) {
    StepNode& node = graph.nodes()[i];
    if (node.dependencies != 0) continue;
    --left;
    if (roots.Add(node)) crew_.ready().Push(roots.Drain());
  }
  crew_.ready().Push(roots.Drain());
}

bool GraphRun::Run() {
  lane_ = LaneOfCaller(engine_);
  try {
    RunFirstRunner();
  } catch (...) {
    // This thread is being ended, so nobody is left to rethrow to.
    if (error_ != nullptr) engine_.Report(std::exchange(error_, nullptr));
    throw;
  }
  if (error_ != nullptr) std::rethrow_exception(std::exchange(error_, nullptr));
  return !is_halted_.LoadRelaxed();
}

// Meanwhile the steps' token follows those of the pool, the lane and the caller.
void GraphRun::RunFirstRunner() {
  std::optional<os::StopCallback> from_pool;
  std::optional<os::StopCallback> from_lane;
  std::optional<os::StopCallback> from_caller;
  if (os::CanStop(token())) {
    const auto fire = [](void* run) { static_cast<GraphRun*>(run)->source_.Request(); };
    from_pool.emplace(engine_.stop().token(), fire, this);
    if (lane_ != nullptr) from_lane.emplace(lane_->stop.token(), fire, this);
    if (stop_ != nullptr) from_caller.emplace(*stop_, fire, this);
  }
  Runner(*this, nullptr).Work();
}

void GraphRun::Halt() {
  is_halted_.Store<os::kRelaxed>(true);
  if (os::CanStop(token())) source_.Request();
}

// A step that throws because its token has fired must not be taken for the first.
void GraphRun::Fail(std::exception_ptr error) {
  const bool is_first = !has_failed_.Exchange<os::kRelaxed>(true);
  if (is_first) std::swap(error_, error);
  if (!keep_going_) Halt();
  if (!is_first) engine_.Report(std::move(error));
}

}  // namespace jobpool::detail
