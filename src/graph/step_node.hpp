// What a graph keeps for each step and each dependency.
#pragma once

#include <jobpool/detail/step_type.hpp>
#include <os/atomic.hpp>

#include <cstdint>
#include <deque>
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
  StepNode(const StepType& of_type, void* its_job, const std::string_view* its_label,
           std::uint32_t position)
      : type(of_type), job(its_job), label(its_label), index(position) {}

  void SetDependencies(std::uint32_t count) {
    dependencies = count;
    Rewind();
  }
  void Rewind() { unmet.Store<os::kRelaxed>(dependencies); }

  const StepType& type;
  void* const job;
  // Null if it has none.
  const std::string_view* const label;
  // The steps that depend on this one, in the order in which they said so.
  StepEdge* first_edge = nullptr;
  StepEdge* last_edge = nullptr;
  const std::uint32_t index;
  // The edges that lead here, and how many of their steps have yet to succeed in this run.
  std::uint32_t dependencies = 0;
  os::Atomic<std::uint32_t> unmet;
  // The number of the run in which it succeeded, the negative of that if it failed, or 0. It is
  // atomic so that a run can be watched, and orders nothing.
  os::Atomic<int> ended_in;
};

// In the order in which they were added. A node never moves.
using StepNodes = std::deque<StepNode>;

}  // namespace jobpool::detail
