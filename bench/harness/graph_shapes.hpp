// The graphs that the loads build. No pool appears here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

namespace bench {

// Steps are numbered from 0, and each depends only on lower ones.
struct GraphShape {
  struct Dependency {
    std::uint32_t earlier;
    std::uint32_t later;
  };

  std::size_t steps = 0;
  // They are sorted by `later`.
  std::vector<Dependency> dependencies;
};

GraphShape ChainShape(std::size_t steps);

// The largest square of at most `steps`. Each depends on the one above it and the one to its left.
GraphShape WavefrontShape(std::size_t steps);

// The packages in dpkg's status file, with their Depends and Pre-Depends. Of alternatives it takes
// the first that is installed or provided, and it leaves out each dependency that closes a cycle.
GraphShape PackageShape(const std::filesystem::path& status = "/var/lib/dpkg/status");

}  // namespace bench
