// Reads labels, one to a line and in hex. Runs a chain of steps with those, of which the second
// fails, and prints its Dot().
#include <cstddef>
#include <iostream>
#include <jobpool/graph.hpp>
#include <stdexcept>
#include <string>

int main() {
  jobpool::Graph graph;
  jobpool::Step last;
  std::string line;
  for (int index = 0; std::getline(std::cin, line); ++index) {
    std::string label;
    for (std::size_t at = 0; at < line.size(); at += 2) {
      label += static_cast<char>(std::stoi(line.substr(at, 2), nullptr, 16));
    }
    const auto job = [index] {
      if (index == 1) throw std::runtime_error("failed");
    };
    const jobpool::Step step = graph.Add(job, label);
    last = index == 0 ? step : step.After(last);
  }
  try {
    jobpool::Pool pool(1);
    graph.Run(pool);
  } catch (const std::runtime_error&) {
    // The picture shows it.
  }
  std::cout << graph.Dot();
}
