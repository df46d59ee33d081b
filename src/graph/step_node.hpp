// What a graph keeps for each step and each dependency.
#pragma once

#include <jobpool/detail/step_type.hpp>
#include <os/atomic.hpp>

#include <cstdint>
#include <string_view>

namespace jobpool::detail {

struct StepNode;

// It is in the list of the earlier step.
struct StepEdge {
  StepNode* later;
  StepEdge* next;
};

// A run writes only the two atomics.
struct StepNode {
  void SetDependencies(std::uint32_t count) {
    dependencies = count;
    Rewind();
  }
  void Rewind() { unmet.Store<os::kRelaxed>(dependencies); }

  const StepType* type = nullptr;
  void* job = nullptr;
  // Null if it has none.
  const std::string_view* label = nullptr;
  // The steps that depend on this one, in the order in which they said so.
  StepEdge* first_edge = nullptr;
  StepEdge* last_edge = nullptr;
  std::uint32_t index = 0;
  // The edges that lead here, and how many of their steps have yet to succeed in this run.
  std::uint32_t dependencies = 0;
  os::Atomic<std::uint32_t> unmet;
  // The number of the run in which it succeeded, the negative of that if it failed, or 0. It is
  // atomic so that a run can be watched, and orders nothing.
  os::Atomic<int> ended_in;
};

}  // namespace jobpool::detail
