#include "hosts.hpp"

#include <algorithm>
#include <utility>

namespace webhooks {

Hosts::Hosts(jobpool::Pool& pool, HostLimits limits) : pool_(pool), limits_(std::move(limits)) {}

Host* Hosts::Find(const std::string& name) {
  if (const auto found = hosts_.find(name); found != hosts_.end()) return found->second.get();
  if (hosts_.size() == limits_.hosts) ForgetIdle();
  if (hosts_.size() == limits_.hosts) return nullptr;
  jobpool::LaneOptions options = limits_.lane;
  options.name = name;
  return hosts_.emplace(name, std::make_shared<Host>(pool_, options)).first->second.get();
}

// A new lane may start a job at once, so an old one is kept until its rate and its pause would
// allow that too.
void Hosts::ForgetIdle() {
  const auto now = std::chrono::steady_clock::now();
  const double rate = limits_.lane.rate.per_second;
  std::erase_if(hosts_, [&](const auto& entry) {
    const Host& host = *entry.second;
    if (host.lane.Stats().cost != 0 || now < host.paused_until.load()) return false;
    const std::chrono::duration<double> quiet = now - host.last_start.load();
    return rate == 0 || quiet.count() * rate >= 1;
  });
}

bool Hosts::HasRoom(const Host& host, std::size_t bytes) const {
  return host.lane.Stats().cost + bytes + pool_.Stats().cost <= limits_.memory_mib << 20;
}

void Hosts::WaitForRoom() {
  pool_.WaitIdle();
  ForgetIdle();
  if (hosts_.size() < limits_.hosts) return;
  // Only their rates and pauses keep them. An empty job starts when both allow.
  const auto first = std::ranges::min_element(
      hosts_, {}, [](const auto& entry) { return entry.second->paused_until.load(); });
  first->second->lane.Push([] {});
  pool_.WaitIdle();
  hosts_.erase(first);
}

void Hosts::LeaveAlone(Host& host, std::chrono::seconds time) {
  if (time.count() <= 0) return;
  const Host::Time until = std::chrono::steady_clock::now() +
                           std::min<std::chrono::seconds>(time, std::chrono::years(1));
  const std::lock_guard lock(host.mutex);
  if (time > kLongestPause) {
    host.closed_until = std::max(host.closed_until.load(), until);
    return;
  }
  if (until <= host.paused_until.load()) return;
  const auto resume = [weak = host.weak_from_this(), until] {
    const std::shared_ptr<Host> paused = weak.lock();
    if (!paused) return;
    const std::lock_guard same_lock(paused->mutex);
    if (paused->paused_until.load() == until) paused->lane.Resume();
  };
  alarms_.Push(resume, {.start_after = until});
  host.paused_until = until;
  host.lane.Pause();
}

}  // namespace webhooks
