// A worker: one thread that takes jobs while there are any, and otherwise registers in the channel.
#pragma once

#include <os/thread.hpp>

#include "core.hpp"
#include "inside.hpp"
#include "worker_channel.hpp"

#include <cstddef>

namespace jobpool::detail {

class Worker {
 public:
  // Starts the thread, or throws. The caller has called Crew::BeginStart.
  Worker(Core& core, std::size_t index);
  // Joins the thread, which must have acknowledged.
  ~Worker() { thread_.Join(); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

 private:
  void Main();
  void Begin() REQUIRES(core_.mutex);
  void Serve() REQUIRES(core_.mutex);
  bool Search() REQUIRES(core_.mutex);
  Mailbox::Message Rest() REQUIRES(core_.mutex);
  void Acknowledge() REQUIRES(core_.mutex);

  Core& core_;
  Inside inside_;
  Mailbox mailbox_;
  os::Thread thread_;
};

}  // namespace jobpool::detail
