#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "entry.hpp"
#include "redis.hpp"

namespace redis_worker {

struct GroupOptions {
  std::string host = "127.0.0.1";
  int port = 6379;
  std::string stream = "jobs";
  std::string group = "workers";
  std::string consumer;
  // A pending entry that nobody has renewed for this long belongs to a dead consumer.
  std::chrono::milliseconds reclaim_after{30'000};
};

// One consumer's connection to a consumer group. Every call may throw RedisError. A server older
// than Redis 7 is a plain std::runtime_error, because trying again would not help.
class Group {
 public:
  // Makes the stream and the group if they are missing.
  explicit Group(GroupOptions options);

  // Up to `count` entries: those of dead consumers first, else new ones, waiting up to `wait`.
  std::vector<Entry> Fetch(std::size_t count, std::chrono::milliseconds wait);

  // Keeps the other consumers from reclaiming these entries for another `reclaim_after`.
  void Renew(const std::vector<std::string>& ids);

  void Acknowledge(const std::vector<std::string>& ids);

  // Copies the entry to the stream STREAM:failed, after the fields failed_id and error.
  void RecordFailure(const Entry& entry, const std::string& error);

 private:
  void Create();
  Reply AutoClaim(const std::string& cursor, std::size_t count);
  std::vector<Entry> Reclaim(std::size_t count);

  GroupOptions options_;
  Redis redis_;
  std::string reclaim_cursor_;
  std::chrono::steady_clock::time_point next_reclaim_{};
};

}  // namespace redis_worker
