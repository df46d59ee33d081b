// The process's threads, as the kernel lists them.
//
// A thread stays listed for a moment after it has been joined, so PollUntil a count falls. A
// sanitizer adds a thread of its own at the first thread start, so prefer counting by name.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

namespace jobpool::test {

struct ThreadInfo {
  std::string name;
  std::filesystem::path folder;  // /proc/self/task/TID
};

// The threads whose names start with `prefix`, sorted by name.
inline std::vector<ThreadInfo> ListThreads(std::string_view prefix = {}) {
  std::vector<ThreadInfo> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream comm(task.path() / "comm");
    std::string name;
    if (std::getline(comm, name) && name.starts_with(prefix)) {
      threads.push_back({name, task.path()});
    }
  }
  std::ranges::sort(threads, {}, &ThreadInfo::name);
  return threads;
}

inline std::size_t CountThreads(std::string_view prefix = {}) { return ListThreads(prefix).size(); }

}  // namespace jobpool::test
