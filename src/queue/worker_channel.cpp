#include "queue/worker_channel.hpp"

#include "base/check.hpp"

#include <utility>

namespace jobpool::detail {

Mailbox::Message WorkerChannel::Receive(os::Mutex& mutex, Mailbox& mailbox) {
  free_.PushBack(mailbox);
  while (mailbox.message == Mailbox::Message::kNone) mutex.Wait(mailbox.parker);
  return std::exchange(mailbox.message, Mailbox::Message::kNone);
}

void WorkerChannel::Send(os::Mutex& mutex, Mailbox& mailbox, Mailbox::Message message) {
  JOBPOOL_CHECK(mailbox.message == Mailbox::Message::kNone);
  free_.Remove(mailbox);
  mailbox.message = message;
  mutex.Wake(mailbox.parker);
}

}  // namespace jobpool::detail
