#pragma once

#include <hiredis.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace redis_worker {

// The server cannot be reached, or refused a command.
class RedisError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A string or an array. Any other reply, nil included, is empty.
struct Reply {
  std::string text;
  std::vector<Reply> items;
};

// One connection, for one thread.
class Redis {
 public:
  // Throws RedisError.
  Redis(const std::string& host, int port);

  // Each word is sent as it is, whatever bytes it holds. Throws RedisError.
  Reply Command(const std::vector<std::string>& words);

 private:
  std::unique_ptr<redisContext, decltype(&redisFree)> context_;
};

}  // namespace redis_worker
