#include "worker_channel.hpp"

#include <utility>

namespace jobpool::detail {

Mailbox::Message WorkerChannel::Receive(os::Mutex& mutex, Mailbox& mailbox) {
  free_.PushBack(mailbox);
  while (mailbox.message == Mailbox::Message::kNone) mutex.Wait(mailbox.parker);
  return std::exchange(mailbox.message, Mailbox::Message::kNone);
}

void WorkerChannel::SendSearch(os::Mutex& mutex) {
  Send(mutex, *free_.Back(), Mailbox::Message::kSearch);
}

void WorkerChannel::SendJob(os::Mutex& mutex, JobBox job) {
  free_.Back()->job = std::move(job);
  Send(mutex, *free_.Back(), Mailbox::Message::kRun);
}

Mailbox& WorkerChannel::SendStop(os::Mutex& mutex) {
  Mailbox& oldest = *free_.Front();
  Send(mutex, oldest, Mailbox::Message::kStop);
  return oldest;
}

void WorkerChannel::Send(os::Mutex& mutex, Mailbox& mailbox, Mailbox::Message message) {
  free_.Remove(mailbox);
  mailbox.message = message;
  mutex.Wake(mailbox.parker);
}

}  // namespace jobpool::detail
