// How many CPUs the process may use.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace jobpool::os {

// The least of the calling thread's affinity mask and CgroupCpuLimit; at least 1.
std::size_t CpuCount();

// The tightest CPU quota, rounded up, on the process's cgroup (v1 or v2) or on an ancestor.
// `root` is put before every path that it reads.
std::optional<std::size_t> CgroupCpuLimit(const std::string& root = "");

}  // namespace jobpool::os
