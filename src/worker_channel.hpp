// The worker channel: where free workers register, and how they are told what to do.
#pragma once

#include <os/clock.hpp>
#include <os/mutex.hpp>

#include "job_box.hpp"
#include "list.hpp"

#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// One worker's end of the channel.
struct Mailbox : Link<> {
  enum class Message : std::uint8_t {
    kNone,    // Still registered.
    kSearch,  // Look in the job queue.
    kRun,     // Run `job`.
    kStop,    // Acknowledge, and end.
  };

  explicit Mailbox(std::size_t worker_index) : index(worker_index) {}

  const std::size_t index;
  os::Parker parker;
  Message message = Message::kNone;
  os::Time free_since{};
  JobBox job;
};

// Guarded by the pool's lock. A worker has one mailbox, so the worker count bounds the channel.
// Work goes to the newest, whose caches are warm; stop goes to the oldest. The sender, not the
// worker, takes the mailbox out, so nobody is told twice.
class WorkerChannel {
 public:
  bool Empty() const { return free_.Empty(); }
  os::Time OldestFreeSince() const { return free_.Front()->free_since; }

  // On the worker: registers, and waits for a message.
  Mailbox::Message Receive(os::Mutex& mutex, Mailbox& mailbox) REQUIRES(mutex);

  // These need a registered worker.
  void SendSearch(os::Mutex& mutex) REQUIRES(mutex);
  void SendJob(os::Mutex& mutex, JobBox job) REQUIRES(mutex);
  Mailbox& SendStop(os::Mutex& mutex) REQUIRES(mutex);

  // A worker's last act, whether it was sent stop or a job ended its thread.
  void Acknowledge(Mailbox& mailbox) { acknowledged_.PushBack(mailbox); }
  Mailbox* TakeAcknowledgement() { return acknowledged_.PopFront(); }

 private:
  void Send(os::Mutex& mutex, Mailbox& mailbox, Mailbox::Message message) REQUIRES(mutex);

  List<Mailbox> free_;
  List<Mailbox> acknowledged_;
};

}  // namespace jobpool::detail
