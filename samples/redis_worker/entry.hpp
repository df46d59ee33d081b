#pragma once

#include <string>
#include <utility>
#include <vector>

namespace redis_worker {

// One job, as the stream holds it.
struct Entry {
  std::string id;
  std::vector<std::pair<std::string, std::string>> fields;  // name and value
};

}  // namespace redis_worker
