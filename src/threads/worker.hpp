// A worker: one thread that takes jobs while there are any, and otherwise registers in the channel.
#pragma once

#include <os/thread.hpp>

#include "engine/engine.hpp"
#include "queue/worker_channel.hpp"

#include <cstddef>

namespace jobpool::detail {

class Worker {
 public:
  // Starts the thread, or throws. The caller has called Engine::BeginWorkerStart.
  Worker(Engine& engine, std::size_t index);
  // Joins the thread, which must have acknowledged stop.
  ~Worker() { thread_.Join(); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

 private:
  void Main();
  void Start() REQUIRES(engine_.mutex());
  void Serve() REQUIRES(engine_.mutex());
  void Stop() REQUIRES(engine_.mutex());

  Engine& engine_;
  Mailbox mailbox_;
  os::Thread thread_;
};

}  // namespace jobpool::detail
