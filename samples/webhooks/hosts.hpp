#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <jobpool/lane.hpp>
#include <jobpool/pool.hpp>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace webhooks {

struct HostLimits {
  std::size_t hosts = 10'000;
  std::size_t memory_mib = 256;
  // A new lane begins with a whole burst, so with more than 1 a forgotten host could pass its rate.
  jobpool::LaneOptions lane{
      .workers = 4, .queue_capacity = 10'000, .rate = {.per_second = 100, .burst = 1}};
};

// A longer Retry-After is not waited for.
inline constexpr std::chrono::hours kLongestPause{1};

struct Host : std::enable_shared_from_this<Host> {
  using Time = std::chrono::steady_clock::time_point;

  Host(jobpool::Pool& pool, const jobpool::LaneOptions& options) : lane(pool, options) {}

  std::atomic<Time> last_start{};
  std::mutex mutex;  // covers each change to the next two, and to the lane's pause
  std::atomic<Time> paused_until{};
  std::atomic<Time> closed_until{};  // Its events are set aside until then.
  jobpool::Lane lane;  // last, because its destructor waits for the jobs that use the rest
};

// A lane for each host, within a bound on their number and on the memory of their events.
class Hosts {
 public:
  Hosts(jobpool::Pool& pool, HostLimits limits);
  ~Hosts() { alarms_.Cancel(); }

  // The host of that name, or null if there are too many. Only one thread may call this, and the
  // next call may destroy a host that has no events.
  Host* Find(const std::string& name);

  // A host may hold as much memory as is still free, so those that are stuck leave some for others.
  // What it holds is the cost of its lane's jobs. No fixed `cost_capacity` could say that.
  bool HasRoom(const Host& host, std::size_t bytes) const;

  // Waits until no host holds memory, and another host can be found.
  void WaitForRoom();

  // Starts no request to the host for that long. No worker waits meanwhile.
  void LeaveAlone(Host& host, std::chrono::seconds time);

 private:
  void ForgetIdle();

  jobpool::Pool& pool_;
  const HostLimits limits_;
  std::unordered_map<std::string, std::shared_ptr<Host>> hosts_;
  // It ends the pauses. In `pool_`, a pause with no event behind it would delay the exit.
  jobpool::Pool alarms_{
      {.workers = 1, .min_workers = 0, .queue_capacity = jobpool::kUnlimited, .name = "pauses"}};
};

}  // namespace webhooks
