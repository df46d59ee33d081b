#include "harness/graph_shapes.hpp"

#include <cmath>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

// The fields of one paragraph of the status file, by name.
using Package = std::map<std::string, std::string>;

std::vector<Package> InstalledPackages(const std::filesystem::path& status) {
  std::ifstream file(status);
  std::vector<Package> packages(1);
  for (std::string line; std::getline(file, line);) {
    if (line.empty()) packages.emplace_back();
    const std::size_t colon = line.find(": ");
    if (colon != std::string::npos) packages.back()[line.substr(0, colon)] = line.substr(colon + 2);
  }
  std::erase_if(packages, [](Package& one) { return !one["Status"].ends_with(" installed"); });
  if (packages.empty()) throw std::runtime_error("no packages in " + status.string());
  return packages;
}

std::vector<std::string> SplitAt(char separator, const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> parts;
  for (std::string part; std::getline(stream >> std::ws, part, separator);) parts.push_back(part);
  return parts;
}

// Of "libc6:any (>= 2.34)", this is "libc6".
std::string PackageIn(const std::string& relation) {
  return relation.substr(0, relation.find_first_of(" :("));
}

// Numbers the packages depth first, each after those that it needs.
class PackageOrder {
 public:
  explicit PackageOrder(std::vector<Package> packages)
      : packages_(std::move(packages)), visits_(packages_.size()) {
    for (const char* const field : {"Package", "Provides"}) {
      for (std::size_t i = 0; i < packages_.size(); ++i) {
        for (const std::string& name : SplitAt(',', packages_[i][field])) {
          by_name_.emplace(PackageIn(name), i);
        }
      }
    }
    for (std::size_t i = 0; i < packages_.size(); ++i) StepOf(i);
  }

  const GraphShape& shape() const { return shape_; }

 private:
  struct Visit {
    bool has_begun = false;
    std::optional<std::uint32_t> step;
  };

  // Returns nothing for a package that is waiting for its own dependencies.
  std::optional<std::uint32_t> StepOf(std::size_t package) {
    Visit& visit = visits_[package];
    if (visit.has_begun) return visit.step;
    visit.has_begun = true;
    std::set<std::uint32_t> needs;
    for (const char* const field : {"Pre-Depends", "Depends"}) {
      for (const std::string& choice : SplitAt(',', packages_[package][field])) {
        if (const auto step = StepOfChoice(choice)) needs.insert(*step);
      }
    }
    visit.step = static_cast<std::uint32_t>(shape_.steps++);
    for (const std::uint32_t need : needs) shape_.dependencies.push_back({need, *visit.step});
    return visit.step;
  }

  std::optional<std::uint32_t> StepOfChoice(const std::string& choice) {
    for (const std::string& alternative : SplitAt('|', choice)) {
      const auto found = by_name_.find(PackageIn(alternative));
      if (found != by_name_.end()) return StepOf(found->second);
    }
    return std::nullopt;
  }

  std::vector<Package> packages_;
  std::vector<Visit> visits_;
  std::map<std::string, std::size_t> by_name_;
  GraphShape shape_;
};

}  // namespace

GraphShape ChainShape(std::size_t steps) {
  GraphShape shape{steps, {}};
  shape.dependencies.reserve(steps);
  for (std::uint32_t step = 1; step < steps; ++step) shape.dependencies.push_back({step - 1, step});
  return shape;
}

GraphShape WavefrontShape(std::size_t steps) {
  const auto side = static_cast<std::uint32_t>(std::sqrt(static_cast<double>(steps)));
  GraphShape shape{std::size_t{side} * side, {}};
  shape.dependencies.reserve(2 * shape.steps);
  for (std::uint32_t step = 0; step < shape.steps; ++step) {
    if (step >= side) shape.dependencies.push_back({step - side, step});
    if (step % side != 0) shape.dependencies.push_back({step - 1, step});
  }
  return shape;
}

GraphShape PackageShape(const std::filesystem::path& status) {
  return PackageOrder(InstalledPackages(status)).shape();
}

}  // namespace bench
