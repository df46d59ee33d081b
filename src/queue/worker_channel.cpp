#include "queue/worker_channel.hpp"

#include "base/check.hpp"

#include <utility>

namespace jobpool::detail {

void WorkerChannel::BeginSearch(Mailbox& mailbox) {
  mailbox.message = Mailbox::Message::kSearch;
  searching_.PushBack(mailbox);
}

Mailbox::Message WorkerChannel::Receive(os::Mutex& mutex, Mailbox& mailbox) {
  while (mailbox.message == Mailbox::Message::kNone) mutex.Wait(mailbox.parker);
  if (mailbox.message == Mailbox::Message::kSearch) searching_.Remove(mailbox);
  return std::exchange(mailbox.message, Mailbox::Message::kNone);
}

Mailbox& WorkerChannel::Lend() {
  List<Mailbox>& list = free_.Empty() ? searching_ : free_;
  Mailbox& mailbox = *list.Back();
  list.Remove(mailbox);
  mailbox.message = Mailbox::Message::kNone;
  return mailbox;
}

void WorkerChannel::Send(os::Mutex& mutex, Mailbox& mailbox, Mailbox::Message message) {
  JOBPOOL_CHECK(mailbox.message == Mailbox::Message::kNone);
  free_.Remove(mailbox);
  mailbox.message = message;
  if (message == Mailbox::Message::kSearch) searching_.PushBack(mailbox);
  mutex.Wake(mailbox.parker);
}

}  // namespace jobpool::detail
