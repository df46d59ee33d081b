// A pool's options, checked.
#pragma once

#include <jobpool/options.hpp>
#include <os/clock.hpp>
#include <os/thread.hpp>

#include <cstddef>
#include <optional>
#include <string>

namespace jobpool::detail {

// Throws the std::invalid_argument for an option: "FIELD is VALUE, but RULE".
[[noreturn]] void Reject(const char* field, const std::string& value, const std::string& rule);
inline void CheckAtLeastOne(const char* field, std::size_t value) {
  if (value == 0) Reject(field, "0", "must be at least 1");
}

inline void CheckNotNegative(const char* field, os::Duration value) {
  if (value.count() < 0)
    Reject(field, std::to_string(value.count()) + " ns", "must not be negative");
}
// The options that a pool and a lane have in common.
template <class PoolOrLane>
requires requires(PoolOrLane options) { options.target_wait; }
void CheckLimits(const PoolOrLane& options) {
  CheckAtLeastOne("cost_capacity", options.cost_capacity);
  CheckAtLeastOne("max_per_key", options.max_per_key);
  CheckNotNegative("target_wait", options.target_wait);
}

struct Config {
  // Throws std::invalid_argument, naming the field.
  explicit Config(const Options& options);

  // Throws in the same way for a worker limit, from the constructor or from Tune.
  void CheckWorkers(std::size_t count) const;

  bool IdleWorkersRetire() const { return min_workers && idle_timeout != os::Duration::max(); }

  std::size_t cpus;
  // A power of two. See Engine::ShardOf.
  std::size_t shards;
  bool times_jobs;
  bool has_context;
  // One of the two above is true, or the pool's own lane needs Extras. So one test tells the pushes
  // and the workers of any other pool that there is nothing to note.
  bool notes_jobs;
  bool callers_help;
  bool prompt_expiry;
  std::size_t max_waiting;
  std::optional<std::size_t> min_workers;
  os::Duration idle_timeout;
  std::string name;
  os::ThreadOptions threads;
};

}  // namespace jobpool::detail
