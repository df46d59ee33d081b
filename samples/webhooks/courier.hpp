#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <jobpool/jobpool.hpp>
#include <string>

#include "client.hpp"
#include "event.hpp"
#include "hosts.hpp"
#include "undelivered.hpp"

namespace webhooks {

struct CourierOptions {
  std::size_t workers = 256;
  HostLimits limits{};
  bool wait_for_room = false;
  int timeout_ms = 10'000;
  int attempts = 5;
  int retry_ms = 500;
};

// Takes events, and either delivers each or hands it to `undelivered`.
class Courier {
 public:
  Courier(CourierOptions options, Undelivered& undelivered);
  ~Courier() { pool_.Release(); }  // Its jobs use the hosts.

  // Only one thread may call this. It blocks only with `wait_for_room`.
  void Send(Event event);

  void SetAside(const Event& event, const std::string& reason);

  // Waits until every event has ended. Release would not do, because it ends the retries.
  void WaitIdle() { pool_.WaitIdle(); }

  // Carries on for at most that long, then gives up on the rest and on any that are sent later.
  void Drain(std::chrono::milliseconds time);

  std::uint64_t delivered() const { return delivered_; }
  std::uint64_t set_aside() const { return set_aside_; }

  // What is under way, for the status line.
  std::string Activity() const;

 private:
  class Delivery;

  void Push(Host& host, Event event);
  void SetAsideForRoom(const Event& event, const std::string& reason);

  const CourierOptions options_;
  Undelivered& undelivered_;
  std::atomic<std::uint64_t> delivered_ = 0;
  std::atomic<std::uint64_t> set_aside_ = 0;
  bool has_lacked_room_ = false;
  jobpool::WorkerLocal<Client> clients_;
  jobpool::Pool pool_;
  Hosts hosts_;
};

inline constexpr const char* kStopped = "not sent before the shutdown";

}  // namespace webhooks
