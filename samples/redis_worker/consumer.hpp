#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <jobpool/jobpool.hpp>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "entry.hpp"
#include "group.hpp"

namespace redis_worker {

// Feeds a pool from a consumer group. Only the thread in Run talks to Redis and prints; the workers
// hand it their outcomes.
class Consumer {
 public:
  // Returns a line to print, or throws.
  using Handler = std::function<std::string(const Entry&)>;

  // Throws as Group does: a server that is wrong from the start is not waited for.
  Consumer(GroupOptions options, std::size_t workers, std::size_t queue_capacity, Handler handler);

  // Works until `should_stop`, reconnecting as needed, then finishes the jobs that it holds. Throws
  // if it cannot acknowledge those, cannot print, or reconnects to a server that is too old; their
  // entries stay pending.
  void Run(const std::function<bool()>& should_stop);

 private:
  struct Outcome {
    Entry entry;
    bool failed = false;
    std::string text{};            // the handler's line, or its error
    bool lost_connection = false;  // while its failure was being recorded
  };

  void Step(bool draining);
  void Start(Entry entry);
  void RunOnWorker(Entry entry);
  void CollectOutcomes();
  void RecordFailures();
  void AcknowledgeOutcomes();
  void RenewHeld();
  void Disconnect(const RedisError& error);

  const GroupOptions options_;
  const Handler handler_;
  std::optional<Group> group_;
  std::string last_error_;  // empty while all is well

  std::set<std::string> held_;  // fetched, and not yet acknowledged
  std::vector<Outcome> unacknowledged_;
  std::chrono::steady_clock::time_point next_renewal_{};

  std::mutex mutex_;  // covers finished_
  std::condition_variable job_finished_;
  std::vector<Outcome> finished_;

  jobpool::Pool pool_;  // last, so that its jobs end before what they use is destroyed
};

}  // namespace redis_worker
