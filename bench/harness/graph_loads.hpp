// The loads on graphs and on recursive tasks, written once for every library.
//
// A library's adapter for graphs is made from the Load. It names the types Graph and Step, and has
// Add(graph, job), Connect(earlier, later) and Run(graph).
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "harness/graph_shapes.hpp"
#include "harness/load.hpp"
#include "harness/measure.hpp"

namespace bench {

// A step has one word of its own beside the slot, which every library holds without allocating.
struct GraphJob {
  void operator()() const {
    if (spin != 0) Spin(spin);
    ++*slot;
  }

  std::uint32_t* slot;
  std::size_t spin;
};

// Each pass builds a new graph and runs it once. "ns" is the time of that run for each step, and
// "build_ns" that of building. "step_bytes" is how far the first pass raised the process's peak.
template <class Library>
Figures TimeGraph(const Load& load, const GraphShape& shape) {
  Library library(load);
  std::vector<typename Library::Step> steps(shape.steps);
  Slots slots(shape.steps);
  Clock::duration building{};
  std::size_t built = 0;
  const auto pass = [&] {
    slots.All().assign(shape.steps, 0);
    typename Library::Graph graph;
    building += Time([&] {
      auto next = shape.dependencies.begin();
      for (std::size_t step = 0; step < shape.steps; ++step) {
        steps[step] = Library::Add(graph, GraphJob{slots.At(step), load.work.spin});
        for (; next != shape.dependencies.end() && next->later == step; ++next) {
          Library::Connect(steps[next->earlier], steps[step]);
        }
      }
    });
    built += shape.steps;
    const Clock::duration running = Time([&] { library.Run(graph); });
    slots.Check();
    return running;
  };

  Settle();
  const double kib_before = ProcStatus("VmRSS");
  pass();
  const double kib = ProcStatus("VmHWM") - kib_before;
  building = {};
  built = 0;
  Figures figures = PerJob(MeanOfPasses(load, pass), shape.steps);
  figures["build_ns"] = PerJob(building, built).at("ns");
  figures["steps"] = static_cast<double>(shape.steps);
  figures["dependencies"] = static_cast<double>(shape.dependencies.size());
  figures["step_bytes"] = kib * 1024 / figures["steps"];
  return figures;
}

template <class Library>
Runners GraphRunners() {
  return {{Method::kGraphChain,
           [](const Load& load) { return TimeGraph<Library>(load, ChainShape(load.jobs)); }},
          {Method::kGraphWavefront,
           [](const Load& load) { return TimeGraph<Library>(load, WavefrontShape(load.jobs)); }},
          {Method::kGraphOfPackages,
           [](const Load& load) { return TimeGraph<Library>(load, PackageShape()); }}};
}

// Adds the whole process's peak memory to what `kRun` measures.
template <Figures (*kRun)(const Load&)>
Figures WithPeakMemory(const Load& load) {
  Figures figures = kRun(load);
  figures["peak_kib"] = ProcStatus("VmHWM");
  return figures;
}

}  // namespace bench
