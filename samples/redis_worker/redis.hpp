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

// The server answered a command with an error.
class Refusal : public RedisError {
 public:
  Refusal(const std::string& command, const std::string& reason)
      : RedisError("Redis refused " + command + ": " + reason), reason_(reason) {}

  // The server's own words, which start with a code such as OOM.
  const std::string& reason() const { return reason_; }

 private:
  std::string reason_;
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
